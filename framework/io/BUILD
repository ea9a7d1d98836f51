load("//tools:build_defs.bzl", "hr_library", "hr_test")

package(default_visibility = ["//:above_framework"])

hr_library(
    name = "patterns",
    srcs = ["patterns.cc"],
    hdrs = ["patterns.h"],
    implementation_deps = [
        "//framework:file_system",
        "//framework:waiting",
        "//framework:warnings",
        "@com_googlesource_code_re2//:re2",
    ],
    deps = ["//framework:base"],
)

hr_library(
    name = "data_files",
    srcs = ["data_files.cc"],
    hdrs = ["data_files.h"],
    implementation_deps = [
        ":patterns",
        "//framework:file_system",
        "//framework:warnings",
        "@com_googlesource_code_re2//:re2",
    ],
    deps = ["//framework:base"],
)

hr_test(
    name = "names_test",
    srcs = ["names_test.cc"],
    deps = [
        ":data_files",
        ":patterns",
        "//framework:file_system",
        "//framework:op_testing",
    ],
)
