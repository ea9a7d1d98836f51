load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_core"])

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
    implementation_deps = ["//framework/platform:system"],
    visibility = ["//:above_framework"],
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
    name = "tensor",
    srcs = [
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
        "//framework/platform:block_pool",
        "@com_google_highway//:hwy",
    ],
)

# What an elementwise op is written with.
hr_library(
    name = "elementwise_loop",
    srcs = [
        "compiler/broadcast_reader.cc",
        "compiler/elementwise_loop.cc",
    ],
    hdrs = [
        "compiler/broadcast_reader.h",
        "compiler/elementwise_loop.h",
    ],
    deps = [":tensor"],
)

# Ops, graphs and functions: all that a kernel needs. The compiler is a part of it, since a function
# holds its program and a node folds its constants.
hr_registering_library(
    name = "op",
    srcs = [
        "attr_value.cc",
        "compiler/constant_folding.cc",
        "compiler/deferral.cc",
        "compiler/fused_loop.cc",
        "compiler/loop_fusion.cc",
        "compiler/program.cc",
        "compiler/program_compiler.cc",
        "function.cc",
        "node.cc",
        "node_attrs.cc",
        "op.cc",
        "op_def.cc",
        "op_kernel.cc",
        "origin.cc",
        "seeds.cc",
        "shape_inference.cc",
        "titles.cc",
    ],
    hdrs = [
        "attr_value.h",
        "compiler/constant_folding.h",
        "compiler/deferral.h",
        "compiler/fused_loop.h",
        "compiler/loop_fusion.h",
        "compiler/program.h",
        "function.h",
        "node.h",
        "node_attrs.h",
        "op.h",
        "op_def.h",
        "op_kernel.h",
        "origin.h",
        "seeds.h",
        "shape_inference.h",
        "titles.h",
    ],
    implementation_deps = [
        ":limits",
    ],
    deps = [
        ":base",
        ":elementwise_loop",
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
        "element_run.cc",
        "iterator.cc",
        "iterator_state.cc",
        "lineage.cc",
        "op_sampler.cc",
        "outages.cc",
        "random_access.cc",
        "row_block.cc",
        "split_copy.cc",
    ],
    hdrs = [
        "captured_function.h",
        "dataset.h",
        "dataset_graph.h",
        "dataset_op.h",
        "element.h",
        "element_run.h",
        "iterator.h",
        "iterator_state.h",
        "kernel_sources.h",
        "latency_stats.h",
        "lineage.h",
        "op_sampler.h",
        "outages.h",
        "random_access.h",
        "row_block.h",
        "source_log.h",
        "split_copy.h",
    ],
    implementation_deps = [
        ":limits",
        "//framework/platform:waiting",
        "//framework/proto:checkpoint_proto",
    ],
    deps = [
        ":base",
        ":op",
        ":tensor",
        "//framework/model",
        "//framework/platform:thread_pool",
    ],
)

hr_library(
    name = "ordered_queue",
    srcs = [
        "ordered_queue.cc",
        "ordered_queue_workers.cc",
    ],
    hdrs = ["ordered_queue.h"],
    deps = [
        ":dataset",
        "//framework/queue",
        "//framework/queue:backlog",
    ],
)

# One program, since each costs a link under every sanitizer.
hr_test(
    name = "framework_test",
    srcs = [
        "cancellation_test.cc",
        "compactor_test.cc",
        "element_run_test.cc",
        "function_test.cc",
        "node_test.cc",
        "op_def_test.cc",
        "random_test.cc",
        "tensor_test.cc",
    ],
    deps = [
        ":base",
        ":dataset",
        ":limits",
        ":op",
        ":tensor",
        "//framework/testing:op_testing",
    ],
)
