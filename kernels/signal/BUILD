load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "fourier",
    srcs = ["fourier.cc"],
    hdrs = ["fourier.h"],
    deps = ["@eigen"],
)

hr_library(
    name = "frame_fourier",
    srcs = ["frame_fourier.cc"],
    hdrs = ["frame_fourier.h"],
    # Highway includes the source once for each instruction set.
    textual_hdrs = ["frame_fourier.cc"],
    deps = ["//kernels:simd"],
)

hr_registering_library(
    name = "signal",
    srcs = [
        "fft_ops.cc",
        "frame_op.cc",
        "wav_ops.cc",
    ],
    deps = [
        ":fourier",
        ":frame_fourier",
        "//framework:op",
    ],
)

hr_test(
    name = "signal_ops_test",
    srcs = ["signal_ops_test.cc"],
    deps = [
        ":fourier",
        ":frame_fourier",
        ":signal",
        "//framework:op_testing",
        "//kernels:simd",
    ],
)
