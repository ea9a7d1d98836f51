load("//tools:build_defs.bzl", "hr_library", "hr_proto_library")

package(default_visibility = ["//:above_framework"])

hr_proto_library(
    name = "graph_proto",
    srcs = ["graph.proto"],
)

hr_proto_library(
    name = "dataset_options_proto",
    srcs = ["dataset_options.proto"],
)

hr_proto_library(
    name = "checkpoint_proto",
    srcs = ["checkpoint.proto"],
)

hr_proto_library(
    name = "model_proto",
    srcs = ["model.proto"],
)

hr_library(
    name = "tensor_coding",
    srcs = ["tensor_coding.cc"],
    hdrs = ["tensor_coding.h"],
    implementation_deps = ["//framework:limits"],
    deps = [
        ":graph_proto",
        "//framework:base",
        "//framework:tensor",
        "@com_google_protobuf//:protobuf",
    ],
)

hr_library(
    name = "graph_def",
    srcs = [
        "export.cc",
        "import.cc",
        "split_fused_ops.cc",
        "upgrade.cc",
    ],
    hdrs = [
        "graph_def.h",
        "upgrade.h",
    ],
    implementation_deps = ["//framework:limits"],
    deps = [
        ":graph_proto",
        ":tensor_coding",
        "//framework:base",
        "//framework:dataset",
        "//framework:op",
        "//framework/text",
        "@com_google_protobuf//:protobuf",
    ],
)
