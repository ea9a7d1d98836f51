load("//tools:build_defs.bzl", "hr_library", "hr_proto_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_data"])

hr_proto_library(
    name = "manifest_proto",
    srcs = ["manifest.proto"],
)

hr_library(
    name = "format",
    srcs = [
        "element_coding.cc",
        "stored_file.cc",
        "writer.cc",
    ],
    hdrs = [
        "element_coding.h",
        "layout.h",
        "stored_file.h",
        "writer.h",
    ],
    deps = [
        ":manifest_proto",
        "//framework:base",
        "//framework:dataset",
        "//framework:tensor",
        "//framework/io:deflate",
        "//framework/io:file_system",
        "//framework/io:remote_read_ahead",
        "@xxhash",
    ],
)

hr_registering_library(
    name = "stored",
    srcs = [
        "cache_file.cc",
        "file_cache_dataset.cc",
        "file_handle.cc",
        "save_and_load_ops.cc",
    ],
    hdrs = [
        "cache_file.h",
        "file_cache_dataset.h",
        "file_handle.h",
    ],
    deps = [
        ":format",
        ":manifest_proto",
        "//framework:base",
        "//framework:dataset",
        "//framework:limits",
        "//framework:op",
        "//framework/io:file_system",
        "//framework/platform:thread_pool",
        "//framework/platform:waiting",
        "//grappler",
        "//kernels/data:hash_utils",
        "//kernels/data:op_util",
        "//kernels/data/checkpoint:sources",
    ],
)

hr_test(
    name = "stored_test",
    srcs = [
        "faults_test.cc",
        "stored_test.cc",
    ],
    hdrs = ["stored_testing.h"],
    deps = [
        ":format",
        "//framework/io:remote_read_ahead",
        "//framework/testing:faulty_file_system",
        "//kernels/data:dataset_testing",
        "//kernels/data/readers:formats",
    ],
)
