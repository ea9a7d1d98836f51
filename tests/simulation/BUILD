load("//tools:build_defs.bzl", "hr_binary", "hr_library", "hr_test")

hr_library(
    name = "simulator",
    srcs = ["simulator.cc"],
    hdrs = ["simulator.h"],
    deps = [
        "//framework:base",
        "//framework/model",
        "//framework/model:solvers",
        "//framework/model:tuner",
    ],
)

hr_binary(
    name = "sweep",
    srcs = ["sweep.cc"],
    deps = [":simulator"],
)

hr_test(
    name = "tuner_test",
    srcs = ["tuner_test.cc"],
    deps = [":simulator"],
)
