exports_files(["run_pytest.sh"])

sh_binary(
    name = "run_under_tsan",
    srcs = ["run_under_tsan.sh"],
    data = ["tsan_suppressions.txt"],
    visibility = ["//visibility:public"],
)
