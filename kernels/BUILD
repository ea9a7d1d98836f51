package(default_visibility = ["//:above_kernels"])

# Every op.
cc_library(
    name = "kernels",
    deps = [
        "//kernels/array",
        "//kernels/control",
        "//kernels/data",
        "//kernels/image",
        "//kernels/lookup",
        "//kernels/math",
        "//kernels/parsing",
        "//kernels/ragged",
        "//kernels/random",
        "//kernels/signal",
        "//kernels/sparse",
        "//kernels/strings",
    ],
)
