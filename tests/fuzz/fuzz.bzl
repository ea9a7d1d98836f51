"""The rule for a fuzz target."""

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools:build_defs.bzl", "hr_library")

def fuzz_target(name, deps):
    """The library `name`, for replaying, and the program `name_fuzzer`, for --config=fuzz."""
    hr_library(name = name, srcs = [name + ".cc"], deps = deps + [":harness"], testonly = True)
    cc_binary(
        name = name + "_fuzzer",
        testonly = True,
        srcs = ["fuzzer_main.cc"],
        linkopts = ["-fsanitize=fuzzer"],
        local_defines = ["HR_FUZZ_TARGET=Fuzz" + name.title().replace("_", "")],
        tags = ["manual"],
        deps = [name, ":harness"],
    )
