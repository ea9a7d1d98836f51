"""The rules that every package uses, so that flags and include paths are set in one place."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools/pch:arguments.bzl", "pch_arguments")

COPTS = [
    "-Wall",
    "-Wno-sign-compare",
    # A loop that may be vectorized need not be for every type.
    "-Wno-pass-failed",
    # An element gets the same bits in a vector lane as in the scalar tail of a loop.
    "-ffp-contract=off",
    "-fno-math-errno",
] + select({
    Label("//:clang"): [],
    # GCC, which Bazel does not know by that name if it has a prefix. It objects to moving the unused
    # bytes of an inlined vector or a small tensor.
    "//conditions:default": ["-Wno-maybe-uninitialized"],
})

# A test's own code is not optimized: that would triple its build time.
TEST_COPTS = COPTS + ["-O0", "-U_FORTIFY_SOURCE"]

# Abseil is as basic here as the standard library, so targets do not list its parts.
_ABSEIL = ["@com_google_absl//absl/" + target for target in [
    "algorithm:container",
    "base",
    "base:config",
    "base:core_headers",
    "base:no_destructor",
    "cleanup",
    "container:fixed_array",
    "container:flat_hash_map",
    "container:flat_hash_set",
    "container:inlined_vector",
    "container:node_hash_map",
    "functional:any_invocable",
    "functional:function_ref",
    "hash",
    "log:absl_check",
    "log:absl_log",
    "memory",
    "status",
    "status:statusor",
    "strings",
    "strings:cord",
    "strings:str_format",
    "types:span",
]]

def _library(name, pch, copts, deps = [], **kwargs):
    cc_library(
        name = name,
        deps = deps + _ABSEIL,
        include_prefix = "headrace",
        linkstatic = True,
        strip_include_prefix = "/",
        **(pch_arguments(pch, copts) | kwargs)
    )

def hr_library(name, copts = [], **kwargs):
    """A cc_library whose headers are included as "headrace/<path>"."""
    _library(name, "library", COPTS + copts, **kwargs)

def hr_registering_library(name, **kwargs):
    """A library that registers ops or passes, and so is linked though nothing names it."""
    hr_library(name = name, alwayslink = True, **kwargs)

def hr_test_library(name, deps = [], **kwargs):
    """Code for tests, which may use GoogleTest."""
    _library(name, "test", TEST_COPTS, deps = deps + ["@com_google_googletest//:gtest"], testonly = True, **kwargs)

def hr_binary(name, srcs, deps = [], testonly = False, **kwargs):
    hr_registering_library(name = name + "_lib", srcs = srcs, deps = deps, testonly = testonly)
    cc_binary(name = name, deps = [name + "_lib"], testonly = testonly, **kwargs)

def hr_test(name, srcs, hdrs = [], deps = [], size = "medium", **kwargs):
    """A GoogleTest program."""
    hr_test_library(name = name + "_lib", srcs = srcs, hdrs = hdrs, deps = deps, alwayslink = True)
    cc_test(name = name, size = size, deps = [name + "_lib", "@com_google_googletest//:gtest_main"], **kwargs)

def hr_benchmark(name, deps = [], **kwargs):
    hr_binary(
        name = name,
        testonly = True,
        deps = deps + ["@com_github_google_benchmark//:benchmark", "@com_github_google_benchmark//:benchmark_main"],
        **kwargs
    )

def _protoc_impl(ctx):
    outputs = [
        ctx.actions.declare_file("headrace/" + _path(src).removesuffix(".proto") + suffix)
        for src in ctx.files.srcs
        for suffix in (".pb.cc", ".pb.h")
    ]
    root = ctx.label.workspace_root or "."
    out = "/".join([part for part in (ctx.bin_dir.path, ctx.label.workspace_root, ctx.label.package) if part])
    ctx.actions.run(
        executable = ctx.executable._protoc,
        arguments = ["--proto_path=headrace=" + root, "--cpp_out=" + out] +
                    ["headrace/" + _path(src) for src in ctx.files.srcs],
        inputs = ctx.files.srcs,
        outputs = outputs,
        mnemonic = "Protoc",
    )
    return [DefaultInfo(files = depset(outputs))]

def _path(file):
    return file.owner.package + "/" + file.owner.name

_protoc = rule(
    _protoc_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = [".proto"]),
        "_protoc": attr.label(
            default = "@com_google_protobuf//:protoc",
            allow_files = True,
            executable = True,
            cfg = "exec",
        ),
    },
)

def hr_proto_library(name, srcs, **kwargs):
    """C++ code for .proto files that import only each other."""
    _protoc(name = name + "_generated", srcs = srcs)
    cc_library(
        name = name,
        srcs = [name + "_generated"],
        hdrs = [name + "_generated"],
        linkstatic = True,
        # `includes` would make these system headers, whose changes a build with precompiled ones does not see.
        strip_include_prefix = ".",
        deps = ["@com_google_protobuf//:protobuf"],
        **kwargs
    )
