load("//tools:build_defs.bzl", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_registering_library(
    name = "control",
    srcs = [
        "batching_rules.cc",
        "check_ops.cc",
        "functional_ops.cc",
        "list_ops.cc",
        "nested_call.cc",
        "tensor_list.cc",
    ],
    hdrs = [
        "batching_rules.h",
        "nested_call.h",
        "tensor_list.h",
    ],
    deps = [
        "//framework:base",
        "//framework:op",
        "//framework:tensor",
        "//framework/batching",
    ],
)

hr_test(
    name = "control_test",
    srcs = ["control_test.cc"],
    deps = [
        ":control",
        "//framework:op",
        "//framework/testing:op_testing",
    ],
)
