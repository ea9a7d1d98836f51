"""The rule for Python tests."""

load("@rules_python//python:defs.bzl", "py_test")

def hr_py_test(name, srcs, data = [], size = "medium"):
    """Runs pytest on `srcs` with the headrace package importable."""
    main = Label("//tools:run_pytest.py")
    py_test(
        name = name,
        size = size,
        srcs = [main],
        main = main,
        args = ["$(rootpath %s)" % src for src in srcs],
        data = srcs + data,
        env = {"PYTHONDONTWRITEBYTECODE": "1"},
        legacy_create_init = False,
        tags = ["python"],
        deps = [Label("//python:headrace")],
    )
