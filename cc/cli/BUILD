load("//tools:build_defs.bzl", "hr_binary", "hr_library")

hr_library(
    name = "cli",
    srcs = ["cli.cc"],
    hdrs = ["cli.h"],
    visibility = ["//python/bindings:__pkg__"],
    deps = [
        "//framework:dataset",
        "//framework:tensor",
        "//framework:thread_pool",
        "//framework/proto:graph_def",
        "//framework/text",
        "//grappler:options",
        "//grappler/optimizers/data:meta_optimizer",
        "//kernels",
        "//kernels/data:explain",
        "//kernels/data:hash_utils",
        "//kernels/data:pipeline",
        "//kernels/data:rewrite_config",
        "@com_googlesource_code_re2//:re2",
    ],
)

hr_binary(
    name = "headrace",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [":cli"],
)
