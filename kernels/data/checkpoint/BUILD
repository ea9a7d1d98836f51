load("//kernels/data:deps.bzl", "GRAPH_DEPS")
load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_data"])

hr_library(
    name = "sources",
    srcs = [
        "source.cc",
        "source_record.cc",
    ],
    hdrs = [
        "source.h",
        "source_record.h",
    ],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//framework/io:file_system",
        "//framework/io:patterns",
        "//framework/platform:thread_pool",
        "@xxhash",
    ],
)

hr_library(
    name = "noted_files",
    srcs = [
        "file_names.cc",
        "noted_files.cc",
    ],
    hdrs = [
        "file_names.h",
        "noted_files.h",
    ],
    deps = GRAPH_DEPS + [
        ":sources",
        "//framework/platform:thread_pool",
    ],
)

hr_library(
    name = "description",
    srcs = ["description.cc"],
    hdrs = ["description.h"],
    deps = GRAPH_DEPS + [
        ":noted_files",
        "//framework:warnings",
        "//framework/proto:checkpoint_proto",
        "//grappler:options",
        "//kernels/data:hash_utils",
        "//kernels/data:rewrite_config",
        "//kernels/data/runtime:mixtures",
        "//kernels/data/sharding:elastic",
    ],
)

hr_library(
    name = "format_1_draws",
    srcs = ["format_1_draws.cc"],
    hdrs = ["format_1_draws.h"],
    deps = GRAPH_DEPS,
)

hr_library(
    name = "migration",
    srcs = [
        "format_1.cc",
        "format_1_keys.cc",
    ],
    hdrs = [
        "format_1.h",
        "format_1_keys.h",
    ],
    deps = GRAPH_DEPS + [
        ":description",
        ":format",
        ":format_1_draws",
        "//grappler:options",
        "//kernels/data:hash_utils",
        "//kernels/data:rewrite_config",
        "//kernels/data/runtime:keys",
        "//kernels/data/sharding:elastic",
    ],
)

hr_library(
    name = "takeover",
    srcs = ["takeover.cc"],
    hdrs = ["takeover.h"],
    deps = GRAPH_DEPS + [
        ":format",
        "//kernels/data/runtime:keys",
        "//kernels/data/sharding:elastic",
    ],
)

hr_library(
    name = "format",
    srcs = ["checkpoint.cc"],
    hdrs = ["checkpoint.h"],
    deps = GRAPH_DEPS + [
        ":noted_files",
        "//framework/proto:checkpoint_proto",
        "//framework/proto:tensor_coding",
        "//kernels/data/runtime:mixtures",
        "//kernels/data/sharding:ops",
        "@xxhash",
    ],
)

hr_library(
    name = "resume",
    srcs = ["resume.cc"],
    hdrs = ["resume.h"],
    deps = GRAPH_DEPS + [
        ":branches",
        ":description",
        ":format",
        ":migration",
        ":takeover",
        "//framework:warnings",
        "//kernels/data/runtime:keys",
        "//kernels/data/runtime:pipeline",
    ],
)

hr_test(
    name = "resume_test",
    srcs = ["resume_test.cc"],
    deps = [
        ":resume",
        "//kernels/data:dataset_testing",
    ],
)

hr_registering_library(
    name = "format_1_layout",
    srcs = ["format_1_layout.cc"],
    hdrs = ["format_1_layout.h"],
    deps = GRAPH_DEPS,
)

hr_library(
    name = "branches",
    srcs = ["branches.cc"],
    hdrs = ["branches.h"],
    deps = GRAPH_DEPS + [
        ":description",
        ":format",
        ":noted_files",
        "//kernels/data/runtime:keys",
        "//kernels/data/runtime:mixtures",
        "//kernels/data/runtime:stages",
        "//kernels/data/sharding:ops",
    ],
)
