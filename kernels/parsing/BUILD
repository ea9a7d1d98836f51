load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "text",
    hdrs = ["text.h"],
)

hr_library(
    name = "short_varints",
    srcs = ["short_varints.cc"],
    hdrs = ["short_varints.h"],
    # Highway includes the source once for each instruction set.
    textual_hdrs = ["short_varints.cc"],
    deps = ["//kernels:simd"],
)

hr_library(
    name = "wire",
    srcs = ["wire.cc"],
    hdrs = ["wire.h"],
    implementation_deps = [":short_varints"],
)

hr_library(
    name = "csv_fields",
    srcs = ["csv_fields.cc"],
    hdrs = ["csv_fields.h"],
    implementation_deps = ["//kernels:simd"],
    deps = [
        ":text",
        "//framework:base",
        "//framework:tensor",
    ],
)

hr_registering_library(
    name = "parsing",
    srcs = [
        "decode_csv_op.cc",
        "decode_raw_ops.cc",
        "example_parser.cc",
        "feature_finder.cc",
        "feature_list_parser.cc",
        "file_ops.cc",
        "parse_example_op.cc",
        "parse_sequence_example_op.cc",
        "serialized_tensor_ops.cc",
        "value_list.cc",
    ],
    hdrs = [
        "example_parser.h",
        "feature_finder.h",
        "feature_list_parser.h",
        "value_list.h",
    ],
    implementation_deps = [
        "//framework:limits",
        "//framework:warnings",
        "//framework/platform:waiting",
    ],
    deps = [
        ":batching_rules",
        ":csv_fields",
        ":text",
        ":wire",
        "//framework:dataset",
        "//framework:op",
        "//framework/io:file_system",
        "//framework/io:patterns",
        "//framework/proto:tensor_coding",
    ],
)

hr_test(
    name = "parsing_test",
    srcs = ["parsing_test.cc"],
    deps = [
        ":csv_fields",
        ":parsing",
        ":text",
        ":wire",
        "//framework/testing:op_testing",
        "//kernels:simd",
        "//kernels/data:dataset_testing",
    ],
)

hr_library(
    name = "batching_rules",
    srcs = ["batching_rules.cc"],
    hdrs = ["batching_rules.h"],
    deps = ["//framework/batching"],
)
