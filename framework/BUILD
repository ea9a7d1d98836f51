load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test", "hr_test_library")

package(default_visibility = ["//:above_framework"])

hr_library(
    name = "base",
    srcs = [
        "cancellation.cc",
        "errors.cc",
        "random.cc",
    ],
    hdrs = [
        "cancellation.h",
        "errors.h",
        "first_use.h",
        "mutex.h",
        "permutation.h",
        "philox.h",
        "random.h",
    ],
)

hr_library(
    name = "limits",
    srcs = ["limits.cc"],
    hdrs = ["limits.h"],
    deps = [":base"],
)

hr_library(
    name = "warnings",
    srcs = ["warnings.cc"],
    hdrs = ["warnings.h"],
    deps = [":base"],
)

hr_library(
    name = "waiting",
    srcs = ["waiting.cc"],
    hdrs = ["waiting.h"],
    deps = [":base"],
)

hr_library(
    name = "thread_pool",
    srcs = [
        "resource_limits.cc",
        "thread_pool.cc",
    ],
    hdrs = [
        "resource_limits.h",
        "thread_pool.h",
    ],
    linkopts = ["-pthread"],
    deps = [":base"],
)

hr_library(
    name = "tensor",
    srcs = [
        "block_pool.cc",
        "buffer.cc",
        "compactor.cc",
        "foreign_values.cc",
        "storable_value.cc",
        "tensor.cc",
        "tensor_shape.cc",
        "tensor_spec.cc",
        "tensor_util.cc",
        "tstring.cc",
        "types.cc",
    ],
    hdrs = [
        "block_pool.h",
        "buffer.h",
        "compactor.h",
        "foreign_values.h",
        "storable_value.h",
        "tensor.h",
        "tensor_shape.h",
        "tensor_spec.h",
        "tensor_util.h",
        "tstring.h",
        "type_dispatch.h",
        "types.h",
        "variant.h",
    ],
    deps = [
        ":base",
        "@com_google_highway//:hwy",
    ],
)

hr_library(
    name = "file_system",
    srcs = [
        "atomic_file.cc",
        "file_system.cc",
        "local_file_system.cc",
    ],
    hdrs = [
        "atomic_file.h",
        "file_system.h",
        "local_file_system.h",
    ],
    implementation_deps = [":waiting"],
    deps = [
        ":base",
        ":tensor",
        ":thread_pool",
    ],
)

hr_test_library(
    name = "faulty_file_system",
    srcs = ["faulty_file_system.cc"],
    hdrs = ["faulty_file_system.h"],
    deps = [
        ":base",
        ":file_system",
        ":thread_pool",
        ":waiting",
    ],
)

hr_library(
    name = "loop_chain",
    srcs = ["loop_chain.cc"],
    hdrs = ["loop_chain.h"],
    deps = [":tensor"],
)

# Ops, graphs and functions: all that a kernel needs.
hr_registering_library(
    name = "op",
    srcs = [
        "attr_value.cc",
        "constant_folding.cc",
        "function.cc",
        "node.cc",
        "node_attrs.cc",
        "op.cc",
        "op_def.cc",
        "op_kernel.cc",
        "origin.cc",
        "program.cc",
        "program_compiler.cc",
        "seeds.cc",
        "shape_inference.cc",
    ],
    hdrs = [
        "attr_value.h",
        "constant_folding.h",
        "function.h",
        "node.h",
        "node_attrs.h",
        "op.h",
        "op_def.h",
        "op_kernel.h",
        "origin.h",
        "program.h",
        "seeds.h",
        "shape_inference.h",
    ],
    implementation_deps = [
        ":limits",
        ":loop_chain",
    ],
    deps = [
        ":base",
        ":tensor",
    ],
)

hr_test_library(
    name = "op_testing",
    srcs = ["op_testing.cc"],
    hdrs = ["op_testing.h"],
    deps = [
        ":base",
        ":op",
        ":tensor",
    ],
)

# Datasets and iterators: all that a dataset op needs besides :op.
hr_registering_library(
    name = "dataset",
    srcs = [
        "captured_function.cc",
        "dataset.cc",
        "dataset_graph.cc",
        "dataset_op.cc",
        "iterator.cc",
        "iterator_state.cc",
        "lineage.cc",
        "ordered_queue.cc",
        "outages.cc",
        "random_access.cc",
        "read_ahead.cc",
    ],
    hdrs = [
        "captured_function.h",
        "dataset.h",
        "dataset_graph.h",
        "dataset_op.h",
        "element.h",
        "iterator.h",
        "iterator_state.h",
        "kernel_sources.h",
        "latency_stats.h",
        "lineage.h",
        "ordered_queue.h",
        "outages.h",
        "random_access.h",
        "read_ahead.h",
        "source_log.h",
    ],
    implementation_deps = [
        ":limits",
        ":waiting",
        "//framework/proto:checkpoint_proto",
    ],
    deps = [
        ":base",
        ":op",
        ":tensor",
        ":thread_pool",
        "//framework/model",
    ],
)

# One program, since each costs a link under every sanitizer.
hr_test(
    name = "framework_test",
    srcs = [
        "cancellation_test.cc",
        "compactor_test.cc",
        "file_system_test.cc",
        "function_test.cc",
        "node_test.cc",
        "op_def_test.cc",
        "random_test.cc",
        "tensor_test.cc",
    ],
    deps = [
        ":base",
        ":file_system",
        ":limits",
        ":op",
        ":op_testing",
        ":tensor",
    ],
)
