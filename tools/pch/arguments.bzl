"""How a library uses a precompiled header. It is apart from pch.bzl, which other projects need not load."""

def pch_arguments(name, copts):
    """The arguments with which a cc_library uses the precompiled header `name`, if the build asks for that."""
    header = Label("//tools/pch:" + name)
    clang, gcc = Label("//:clang_pch"), Label("//:gcc_pch")
    return dict(
        additional_compiler_inputs = select({
            clang: [header],
            gcc: [header, Label("//tools/pch:%s_name" % name)],
            "//conditions:default": [],
        }),
        copts = copts + select({
            clang: ["-include-pch", "$(execpath %s)" % header, "-Xclang", "-fno-validate-pch"] +
                   ["-MMD", "-Wno-unused-command-line-argument"],
            gcc: ["-include", "$(execpath %s)" % Label("//tools/pch:%s_name" % name), "-Werror=invalid-pch"],
            "//conditions:default": [],
        }),
    )
