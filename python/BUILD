load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_library")
load("//tools:python_defs.bzl", "hr_py_test")

cc_binary(
    name = "headrace/_core.so",
    additional_linker_inputs = ["//python/bindings:exports.lds"],
    linkopts = ["-Wl,--version-script=$(location //python/bindings:exports.lds)"],
    linkshared = True,
    tags = ["python"],
    deps = ["//python/bindings"],
)

# The Python package. A program that uses it also needs NumPy.
py_library(
    name = "headrace",
    srcs = glob(
        ["headrace/**/*.py"],
        exclude = ["**/*_test.py"],
    ),
    data = glob(
        ["headrace/**/*"],
        exclude = [
            "**/*.py",
            "**/*.so",
            "**/__pycache__/**",
            "**/testdata/**",
        ],
    ) + [":headrace/_core.so"],
    imports = ["."],
    tags = ["python"],
    visibility = ["//visibility:public"],
)

# One test for each folder that has some.
[
    hr_py_test(
        name = folder.replace("/_", "_").replace("/", "_").removeprefix("headrace_") + "_test",
        srcs = glob([folder + "/*_test.py"]),
        data = glob(
            [folder + "/testdata/**"],
            allow_empty = True,
        ),
    )
    for folder in {path.rpartition("/")[0]: None for path in glob(["headrace/**/*_test.py"])}
]
