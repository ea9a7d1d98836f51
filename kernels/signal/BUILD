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

SOUND_SRCS = [
    "sound.cc",
    "sound_decoders.cc",
    "wav_file.cc",
]

SOUND_HDRS = [
    "sound.h",
    "sound_decoders.h",
    "sound_file.h",
    "wav_file.h",
]

SOUND_DEPS = [
    "//framework:base",
    "//framework:limits",
    "//framework:op",
    "//framework:tensor",
    "//kernels:byte_view",
]

# Sound files to samples.
alias(
    name = "sound_files",
    actual = select({
        "//third_party:no_sound_codecs": ":plain_sound_files",
        "//conditions:default": ":all_sound_files",
    }),
)

hr_library(
    name = "all_sound_files",
    srcs = SOUND_SRCS + [
        "flac_decoder.cc",
        "mp3_decoder.cc",
        "ogg_decoder.cc",
        "sound_file_libsndfile.cc",
    ],
    hdrs = SOUND_HDRS,
    implementation_deps = ["//third_party:sound_codecs"],
    target_compatible_with = select({
        "//third_party:no_sound_codecs": ["@platforms//:incompatible"],
        "//conditions:default": [],
    }),
    visibility = ["//visibility:private"],
    deps = SOUND_DEPS,
)

hr_library(
    name = "plain_sound_files",
    srcs = SOUND_SRCS + ["no_codecs.cc"],
    hdrs = SOUND_HDRS,
    visibility = ["//visibility:private"],
    deps = SOUND_DEPS,
)

[hr_test(
    name = library + "_test",
    srcs = ["sound_file_test.cc"],
    deps = [
        library,
        "//framework/testing:op_testing",
    ],
) for library in [
    "all_sound_files",
    "plain_sound_files",
]]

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
