load("//tools:build_defs.bzl", "hr_binary", "hr_library", "hr_test")

hr_library(
    name = "cli",
    srcs = [
        "cli.cc",
        "feature_census.cc",
        "inspect.cc",
        "inspect_checkpoint.cc",
        "printable.cc",
    ],
    hdrs = [
        "cli.h",
        "feature_census.h",
        "inspect.h",
        "inspect_checkpoint.h",
        "printable.h",
    ],
    visibility = ["//python/bindings:__pkg__"],
    deps = [
        "//framework:dataset",
        "//framework:limits",
        "//framework:tensor",
        "//framework/io:data_files",
        "//framework/io:file_system",
        "//framework/model:snapshot_proto",
        "//framework/model:solvers",
        "//framework/platform:thread_pool",
        "//framework/proto:graph_def",
        "//framework/report",
        "//framework/text",
        "//grappler:options",
        "//grappler/optimizers/data:meta_optimizer",
        "//kernels",
        "//kernels/data:hash_utils",
        "//kernels/data:rewrite_config",
        "//kernels/data/checkpoint:description",
        "//kernels/data/checkpoint:format",
        "//kernels/data/checkpoint:resume",
        "//kernels/data/readers:formats",
        "//kernels/data/runtime:explain",
        "//kernels/data/runtime:pipeline",
        "//kernels/parsing",
        "//kernels/parsing:wire",
        "@com_googlesource_code_re2//:re2",
        "@utf8proc",
    ],
)

hr_binary(
    name = "headrace",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [":cli"],
)

hr_test(
    name = "cli_test",
    srcs = ["cli_test.cc"],
    deps = [":cli"],
)
