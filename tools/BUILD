load("@rules_shell//shell:sh_binary.bzl", "sh_binary")
load("//tools:python_defs.bzl", "hr_py_test")

exports_files(["run_pytest.py"])

sh_binary(
    name = "run_under_tsan",
    srcs = ["run_under_tsan.sh"],
    data = ["tsan_suppressions.txt"],
    visibility = ["//:__subpackages__"],
)

hr_py_test(
    name = "compatibility_test",
    srcs = ["compatibility_test.py"],
    data = [
        "compatibility.py",
        "differences.md",
        "//:docs/compatibility.md",
    ],
)

hr_py_test(
    name = "reference_test",
    srcs = ["reference_test.py"],
    data = [
        "reference.py",
        "//:docs/cpp_reference.md",
        "//:docs/reference.md",
        "//cc:headers",
    ],
)
