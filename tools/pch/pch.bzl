"""Precompiled headers, which take two thirds off the build time.

--define=headrace_pch=clang or =gcc turns them on, as this workspace's .bazelrc does. Code must still
include what it uses: clang-tidy and other projects compile without them.
"""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _precompiled_header_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    deps = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
            system_include_directories = depset(transitive = [deps.system_includes, deps.external_includes]),
            use_pic = True,
        ),
    )
    is_gcc = ctx.var.get("headrace_pch") == "gcc"
    output = ctx.actions.declare_file(ctx.label.name + (".all.gch" if is_gcc else ".pch"))
    compiler = cc_common.get_tool_for_action(feature_configuration = features, action_name = "c++-compile")
    header = ctx.files.srcs[0]

    # The sandbox that holds the headers is gone when the result is used. So clang embeds them, and
    # takes them all for system headers, which its users' -MMD does not report to Bazel.
    if not is_gcc:
        flags = flags + ["-Xclang", "-fmodules-embed-all-files", "-Xclang", "-fno-pch-timestamp", "-fpch-instantiate-templates"]
    ctx.actions.run_shell(
        command = '"$@" </dev/null',
        arguments = [compiler] + flags + ["-isystem", header.dirname, "-include", header.basename] +
                    ["-x", "c++-header", "/dev/null" if is_gcc else "-", "-o", output.path],
        inputs = depset(ctx.files.srcs, transitive = [deps.headers, toolchain.all_files]),
        outputs = [output],
        use_default_shell_env = True,
        mnemonic = "PrecompileHeader",
    )
    return [DefaultInfo(files = depset([output]))]

precompiled_header = rule(
    _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(doc = "Those of the targets that use it."),
        "deps": attr.label_list(providers = [CcInfo]),
        "srcs": attr.label_list(allow_files = [".h"], doc = "The header, then what it includes."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
