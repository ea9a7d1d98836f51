load("//tools:build_defs.bzl", "hr_binary")
load("//tools:python_defs.bzl", "hr_py_test")

hr_binary(
    name = "images",
    srcs = ["images.cc"],
    data = glob(["photos/*.jpg"]),
    deps = ["//:headrace"],
)

hr_binary(
    name = "packed_patches",
    srcs = ["packed_patches.cc"],
    data = glob(["photos/*.jpg"]),
    deps = ["//:headrace"],
)

hr_py_test(
    name = "images_test",
    srcs = ["images_test.py"],
    data = [
        "images.py",
        ":images",
        ":packed_patches",
    ],
)

filegroup(
    name = "photos",
    srcs = glob(["photos/*.jpg"]),
    visibility = ["//kernels/image:__pkg__"],
)
