load("//tools:build_defs.bzl", "COPTS", "TEST_COPTS")
load(":pch.bzl", "precompiled_header")

package(default_visibility = ["//:__subpackages__"])

# GCC is told to include this file, and takes the one beside it that ends in .gch.
[genrule(
    name = name + "_name",
    outs = [name + ".all"],
    cmd = "touch $@",
    tags = ["manual"],
) for name in [
    "library",
    "test",
]]

precompiled_header(
    name = "library",
    srcs = ["library.h"],
    copts = COPTS,
    tags = ["manual"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_protobuf//:protobuf",
    ],
)

precompiled_header(
    name = "test",
    testonly = True,
    srcs = [
        # do not sort
        "test.h",
        "library.h",
    ],
    copts = TEST_COPTS,
    tags = ["manual"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_googletest//:gtest",
        "@com_google_protobuf//:protobuf",
    ],
)
