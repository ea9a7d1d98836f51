load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_python//python:defs.bzl", "py_binary")

cc_library(
    name = "plugin",
    srcs = ["plugin.cc"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@headrace",
    ],
    alwayslink = True,
)

cc_binary(
    name = "main",
    srcs = ["main.cc"],
    deps = [
        ":plugin",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@headrace",
    ],
)

cc_binary(
    name = "core_main",
    srcs = ["core_main.cc"],
    deps = ["@headrace//:core"],
)

py_binary(
    name = "python_main",
    srcs = ["python_main.py"],
    deps = ["@headrace//python:headrace"],
)
