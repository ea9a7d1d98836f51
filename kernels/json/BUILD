load("//tools:build_defs.bzl", "hr_registering_library")

package(default_visibility = ["//:above_kernels"])

hr_registering_library(
    name = "json",
    srcs = [
        "column_builder.cc",
        "json_parser.cc",
        "json_schema.cc",
        "parse_json_op.cc",
    ],
    hdrs = [
        "column_builder.h",
        "json_parser.h",
        "json_schema.h",
    ],
    implementation_deps = [
        "//framework/batching",
        "@simdjson",
    ],
    deps = [
        "//framework:base",
        "//framework:op",
        "//framework:tensor",
    ],
)
