load("//tools:build_defs.bzl", "hr_library", "hr_test")
load(":fuzz.bzl", "fuzz_target")

hr_library(
    name = "harness",
    testonly = True,
    srcs = ["harness.cc"],
    hdrs = [
        "harness.h",
        "targets.h",
    ],
    deps = [
        "//framework:dataset",
        "//framework:limits",
        "//framework/io:file_system",
        "//framework/text",
    ],
)

fuzz_target(
    name = "records",
    deps = ["//kernels/data/readers"],
)

fuzz_target(
    name = "csv",
    deps = [
        "//kernels/data/readers",
        "//kernels/parsing",
    ],
)

fuzz_target(
    name = "example",
    deps = ["//kernels/parsing"],
)

fuzz_target(
    name = "wav",
    deps = ["//kernels/signal"],
)

fuzz_target(
    name = "tensor_proto",
    deps = [
        "//framework/proto:tensor_coding",
        "//kernels/parsing",
        "//kernels/ragged",
    ],
)

fuzz_target(
    name = "graph",
    deps = [
        "//framework/proto:graph_def",
        "//kernels/array",
        "//kernels/control",
        "//kernels/data",
        "//kernels/parsing",
    ],
)

fuzz_target(
    name = "checkpoint",
    deps = [
        "//framework/proto:checkpoint_proto",
        "//framework/proto:tensor_coding",
        "//kernels/array",
        "//kernels/control",
        "//kernels/data",
        "//kernels/data/checkpoint:resume",
        "//kernels/data/runtime:pipeline",
        "@xxhash",
    ],
)

fuzz_target(
    name = "cache",
    deps = [
        "//kernels/data/stored:format",
        "//kernels/ragged",
    ],
)

fuzz_target(
    name = "record_index",
    deps = [
        "//kernels/data/readers",
        "@xxhash",
    ],
)

fuzz_target(
    name = "tar",
    deps = ["//kernels/data/readers:web_dataset"],
)

fuzz_target(
    name = "image",
    deps = ["//kernels/image:codecs"],
)

fuzz_target(
    name = "json",
    deps = [
        "//kernels/data/readers:json_lines",
        "//kernels/json",
    ],
)

fuzz_target(
    name = "tokens",
    deps = ["//kernels/data/readers:tokens"],
)

fuzz_target(
    name = "audio",
    deps = ["//kernels/signal"],
)

hr_test(
    name = "replay_test",
    srcs = ["replay_test.cc"],
    # Without the codecs, some good sound files are refused.
    args = select({
        "//third_party:no_sound_codecs": ["--gtest_filter=-*AsNamed/audio:*AsNamed/wav"],
        "//conditions:default": [],
    }),
    data = glob(["corpus/**"]),
    deps = [
        ":audio",
        ":cache",
        ":checkpoint",
        ":csv",
        ":example",
        ":graph",
        ":harness",
        ":image",
        ":json",
        ":record_index",
        ":records",
        ":tar",
        ":tensor_proto",
        ":tokens",
        ":wav",
        "//framework/io:file_system",
    ],
)
