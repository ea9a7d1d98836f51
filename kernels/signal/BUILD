load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "fourier",
    srcs = ["fourier.cc"],
    hdrs = ["fourier.h"],
    deps = [
        ":vector_fourier",
        "@eigen",
    ],
)

hr_library(
    name = "vector_fourier",
    srcs = [
        "butterflies.cc",
        "frame_fourier.cc",
        "split_fourier.cc",
    ],
    hdrs = [
        "butterflies.h",
        "butterflies-inl.h",
        "frame_fourier.h",
        "split_fourier.h",
    ],
    # Highway includes these once for each instruction set.
    textual_hdrs = [
        "frame_fourier.cc",
        "split_fourier.cc",
    ],
    deps = [
        "//framework:elementwise_loop",
        "//kernels:simd",
    ],
)

hr_library(
    name = "resampler",
    srcs = ["resampler.cc"],
    hdrs = ["resampler.h"],
    textual_hdrs = ["resampler.cc"],
    deps = ["//kernels:simd"],
)

# Sound files to samples.
hr_library(
    name = "sound_files",
    srcs = [
        "flac_decoder.cc",
        "mp3_decoder.cc",
        "ogg_decoder.cc",
        "sound.cc",
        "sound_decoders.cc",
        "sound_file.cc",
        "wav_file.cc",
    ],
    hdrs = [
        "sound.h",
        "sound_decoders.h",
        "sound_file.h",
        "wav_file.h",
    ],
    implementation_deps = [
        "//framework:limits",
        "@flac",
        "@mpg123",
        "@ogg",
    ],
    deps = [
        "//framework:base",
        "//framework:op",
        "//framework:tensor",
        "//kernels:byte_view",
        "@libsndfile//:sndfile",
    ],
)

hr_registering_library(
    name = "signal",
    srcs = [
        "audio_ops.cc",
        "fft_ops.cc",
        "frame_op.cc",
        "wav_ops.cc",
    ],
    deps = [
        ":fourier",
        ":resampler",
        ":sound_files",
        ":vector_fourier",
        "//framework:op",
    ],
)

hr_test(
    name = "signal_ops_test",
    srcs = ["signal_ops_test.cc"],
    linkopts = ["-pthread"],
    deps = [
        ":fourier",
        ":signal",
        ":vector_fourier",
        "//framework/testing:op_testing",
        "//kernels:simd",
    ],
)
