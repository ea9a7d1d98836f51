load("//tools:build_defs.bzl", "hr_benchmark", "hr_library", "hr_registering_library", "hr_test", "hr_test_library")

package(default_visibility = ["//:above_kernels"])

# Image files to pixels and back.
hr_library(
    name = "codecs",
    srcs = [
        "baseline_jpeg.cc",
        "bmp_decoder.cc",
        "codec.cc",
        "encoders.cc",
        "exif.cc",
        "gif_decoder.cc",
        "jpeg_decoder.cc",
        "jpeg_huffman.cc",
        "jpeg_pixels.cc",
        "orientation.cc",
        "plain_png.cc",
        "png_decoder.cc",
        "pnm_decoder.cc",
        "tiff_decoder.cc",
        "tiff_file.cc",
        "webp_decoder.cc",
    ],
    hdrs = [
        "baseline_jpeg.h",
        "channels.h",
        "codec.h",
        "encoders.h",
        "exif.h",
        "jpeg_decoder.h",
        "jpeg_errors.h",
        "jpeg_huffman.h",
        "jpeg_pixels.h",
        "orientation.h",
        "plain_png.h",
        "png_errors.h",
        "tiff_file.h",
    ],
    implementation_deps = [
        "//framework:limits",
        "//kernels:byte_view",
    ],
    # Highway includes these once for each instruction set.
    textual_hdrs = [
        "baseline_jpeg.cc",
        "jpeg_pixels.cc",
        "plain_png.cc",
    ],
    deps = [
        "//framework:base",
        "//framework/io:deflate",
        "//kernels:simd",
        "@giflib",
        "@libjpeg_turbo//:jpeg",
        "@libpng//:png",
        "@libtiff//:tiff",
        "@libwebp",
    ],
)

# The vectorized loops.
hr_library(
    name = "loops",
    srcs = [
        "colour.cc",
        "mirror.cc",
        "resample.cc",
        "warp.cc",
    ],
    hdrs = [
        "colour.h",
        "mirror.h",
        "resample.h",
        "warp.h",
    ],
    # Highway includes each source once for each instruction set.
    textual_hdrs = [
        "colour.cc",
        "mirror.cc",
        "resample.cc",
        "warp.cc",
    ],
    deps = ["//kernels:simd"],
)

hr_registering_library(
    name = "image",
    srcs = [
        "augment_ops.cc",
        "batch.cc",
        "colour_ops.cc",
        "conform.cc",
        "decode_ops.cc",
        "decode_util.cc",
        "encode_ops.cc",
        "partial_decode_ops.cc",
        "patches_op.cc",
        "resize_ops.cc",
        "sample_box_op.cc",
        "suppression_ops.cc",
        "warp_ops.cc",
    ],
    hdrs = [
        "batch.h",
        "conform.h",
        "decode_util.h",
        "draws.h",
    ],
    deps = [
        ":codecs",
        ":loops",
        "//framework:op",
        "//kernels/array:parts",
        "//kernels/math:cast",
        "//kernels/random:draws",
    ],
)

hr_test_library(
    name = "jpeg_testing",
    srcs = ["jpeg_testing.cc"],
    hdrs = ["jpeg_testing.h"],
    deps = ["@libjpeg_turbo//:jpeg"],
)

hr_test(
    name = "image_test",
    srcs = [
        "decode_ops_test.cc",
        "fast_decoders_test.cc",
        "image_ops_test.cc",
        "loops_test.cc",
    ],
    deps = [
        ":codecs",
        ":image",
        ":jpeg_testing",
        ":loops",
        "//framework/testing:op_testing",
        "//kernels:simd",
        "@libjpeg_turbo//:jpeg",
        "@libpng//:png",
    ],
)

hr_benchmark(
    name = "image_benchmark",
    srcs = ["image_benchmark.cc"],
    data = ["//examples/images:photos"],
    deps = [
        ":codecs",
        ":loops",
    ],
)
