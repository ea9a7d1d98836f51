load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "hashes",
    srcs = ["hashes.cc"],
    hdrs = ["hashes.h"],
)

hr_library(
    name = "unicode",
    srcs = ["unicode.cc"],
    hdrs = ["unicode.h"],
    deps = [
        "//framework:base",
        "@utf8proc",
    ],
)

hr_library(
    name = "tokens",
    srcs = ["tokens.cc"],
    hdrs = ["tokens.h"],
    deps = [
        "//framework:op",
        "//framework/batching",
    ],
)

hr_registering_library(
    name = "strings",
    srcs = [
        "conversion_ops.cc",
        "encoding_ops.cc",
        "hash_ops.cc",
        "join_ops.cc",
        "normalize_ops.cc",
        "regex_ops.cc",
        "split_ops.cc",
        "text_ops.cc",
        "tokenizer_ops.cc",
        "unicode_ops.cc",
    ],
    hdrs = ["elementwise.h"],
    implementation_deps = ["//framework:limits"],
    deps = [
        ":hashes",
        ":tokens",
        ":unicode",
        "//framework:op",
        "//framework/batching",
        "//framework/io:streams",
        "//kernels/lookup:table",
        "//kernels/parsing:text",
        "//kernels/ragged",
        "@com_googlesource_code_re2//:re2",
    ],
)

hr_test(
    name = "strings_test",
    srcs = ["strings_test.cc"],
    deps = [
        ":strings",
        "//framework/testing:op_testing",
        "//kernels/lookup:table",
    ],
)
