"""What the libraries of kernels/data have in common."""

_FRAMEWORK = [
    "//framework:base",
    "//framework:dataset",
    "//framework:op",
    "//framework:tensor",
]

# For code that runs datasets.
DATASET_DEPS = _FRAMEWORK + ["//framework/model"]

# For code that reads or rewrites their graphs.
GRAPH_DEPS = _FRAMEWORK + ["//grappler"]
