load("//tools:build_defs.bzl", "hr_library", "hr_test")

package(default_visibility = ["//framework:__pkg__"])

# For stages that hold what they have read, and read it again after a restore.
hr_library(
    name = "backlog",
    srcs = ["backlog.cc"],
    hdrs = [
        "backlog.h",
        "marker.h",
        "run_input.h",
    ],
    visibility = ["//:above_core"],
    deps = ["//framework:dataset"],
)

# The parts of //framework:ordered_queue. None has a thread or a lock.
hr_library(
    name = "queue",
    srcs = [
        "memory_share.cc",
        "parcel_line.cc",
        "parcel_sizer.cc",
        "read_ahead.cc",
    ],
    hdrs = [
        "level.h",
        "memory_share.h",
        "parcel_line.h",
        "parcel_sizer.h",
        "read_ahead.h",
        "slack.h",
    ],
    deps = [
        ":backlog",
        "//framework/model",
        "//framework/platform:thread_pool",
    ],
)

hr_test(
    name = "queue_test",
    srcs = [
        "memory_share_test.cc",
        "parcel_line_test.cc",
        "parcel_sizer_test.cc",
        "queue_test.cc",
        "read_ahead_test.cc",
    ],
    deps = [
        ":queue",
        "//framework:ordered_queue",
        "//framework/testing:op_testing",
    ],
)
