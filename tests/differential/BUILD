load("//tools:python_defs.bzl", "hr_py_test")

hr_py_test(
    name = "replay_test",
    srcs = ["replay_test.py"],
    data = glob([
        "cases_*.py",
        "recorded/*.json.gz",
    ]) + [
        "compare.py",
        "draw.py",
        "known_differences.py",
        "recordings.py",
        "trials.py",
    ],
)
