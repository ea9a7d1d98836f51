workspace(name = "headrace")

load("//third_party:offline.bzl", "offline_stand_ins")
load("//third_party:repositories.bzl", "headrace_repositories")

offline_stand_ins()

headrace_repositories()

register_toolchains("@headrace_python//:toolchain")
