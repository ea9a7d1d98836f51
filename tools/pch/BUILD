load("//tools:build_defs.bzl", "COPTS", "TEST_COPTS")
load(":pch.bzl", "precompiled_header")

package(default_visibility = ["//:__subpackages__"])

config_setting(
    name = "enabled",
    define_values = {"headrace_pch": "true"},
)

precompiled_header(
    name = "library",
    srcs = ["library.h"],
    copts = COPTS,
    tags = ["manual"],
    deps = ["@com_google_absl//absl/status"],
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
    ],
)
