load("//tools:build_defs.bzl", "hr_library", "hr_registering_library")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "fourier",
    srcs = ["fourier.cc"],
    hdrs = ["fourier.h"],
    deps = ["@eigen"],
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
        "//framework:op",
    ],
)
