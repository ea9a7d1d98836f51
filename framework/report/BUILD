load("//tools:build_defs.bzl", "hr_library")

package(default_visibility = ["//:above_framework"])

hr_library(
    name = "report",
    srcs = [
        "analysis.cc",
        "html.cc",
        "report.cc",
        "table.cc",
    ],
    hdrs = [
        "analysis.h",
        "report.h",
        "table.h",
    ],
    deps = [
        "//framework:base",
        "//framework/model",
        "//framework/model:snapshot_proto",
        "//framework/model:solvers",
        "//framework/proto:dataset_options_proto",
        "//framework/proto:model_proto",
        "@com_google_protobuf//:protobuf",
    ],
)
