load("//tools:build_defs.bzl", "hr_test")
load("//tools:python_defs.bzl", "hr_py_test")

hr_test(
    name = "graphs_test",
    srcs = [
        "graph_forms_test.cc",
        "random_pipelines.cc",
        "resume_property_test.cc",
        "rewrite_property_test.cc",
    ],
    hdrs = ["random_pipelines.h"],
    data = ["testdata/graph_format_1.pb"],
    deps = [
        "//framework/proto:dataset_options_proto",
        "//framework/proto:graph_def",
        "//framework/text",
        "//grappler/optimizers/data:meta_optimizer",
        "//kernels/data:dataset_testing",
        "//kernels/data:hash_utils",
        "//kernels/data/checkpoint:resume",
        "//kernels/data/runtime:explain",
    ],
)

hr_py_test(
    name = "bad_input_test",
    srcs = [
        "bad_input_test.py",
        "inspect_test.py",
        "limits_test.py",
    ],
)

hr_py_test(
    name = "process_test",
    srcs = [
        "collector_test.py",
        "memory_test.py",
        "process_test.py",
    ],
)

hr_py_test(
    name = "kills_test",
    srcs = ["kills_test.py"],
)

hr_py_test(
    name = "format_1_test",
    srcs = [
        "format_1_callbacks_test.py",
        "format_1_fusions_test.py",
        "format_1_readers_test.py",
        "format_1_test.py",
    ],
    data = glob(["testdata/format_1/**"]) + [
        "testdata/format_1_callbacks.json",
        "testdata/format_1_fusions.json",
        "testdata/format_1_readers.json",
    ],
)

hr_py_test(
    name = "property_test",
    srcs = [
        "mixtures_property_test.py",
        "orders_property_test.py",
        "ranks_property_test.py",
        "resume_property_test.py",
    ],
    data = ["random_datasets.py"],
)

hr_py_test(
    name = "files_test",
    srcs = ["files_test.py"],
)

hr_py_test(
    name = "changes_test",
    srcs = [
        "changes_test.py",
        "format_2_mixtures_test.py",
        "format_2_test.py",
        "outages_test.py",
    ],
    data = [
        "testdata/format_2.json",
        "testdata/format_2_mixtures.json",
    ],
)

hr_py_test(
    name = "fast_paths_test",
    srcs = [
        "auto_cache_test.py",
        "deferral_test.py",
        "large_shapes_test.py",
    ],
)
