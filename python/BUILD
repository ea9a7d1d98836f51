load("//tools:build_defs.bzl", "hr_py_test")

cc_binary(
    name = "headrace/_core.so",
    additional_linker_inputs = ["//python/bindings:exports.lds"],
    linkopts = ["-Wl,--version-script=$(location //python/bindings:exports.lds)"],
    linkshared = True,
    tags = ["python"],
    deps = ["//python/bindings"],
)

# The Python package.
filegroup(
    name = "headrace",
    srcs = glob(
        ["headrace/**/*"],
        exclude = [
            "**/*_test.py",
            "**/*.so",
            "**/__pycache__/**",
            "**/testdata/**",
        ],
    ) + [":headrace/_core.so"],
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
