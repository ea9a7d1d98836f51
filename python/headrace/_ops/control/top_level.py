"""The names of this family that stand directly in the package."""

from headrace._ops.control.branches import case, cond, switch_case
from headrace._ops.control.callbacks import numpy_function, py_function
from headrace._ops.control.checks import Assert, assert_equal, assert_greater, assert_less, assert_rank
from headrace._ops.control.function import (
    control_dependencies,
    device,
    function,
    group,
    init_scope,
    inside_function,
    is_symbolic_tensor,
    name_scope,
    no_op,
    tuple_ as tuple,
)
from headrace._ops.control.loops import while_loop
from headrace._ops.control.printing import print_ as print
from headrace._ops.control.row_loops import foldl, foldr, map_fn, scan, vectorized_map
from headrace._ops.control.tensor_array import TensorArray, TensorArraySpec
from headrace._ops.control.variables import Module, Variable, VariableAggregation, VariableSynchronization

__all__ = [
    "Assert",
    "Module",
    "TensorArray",
    "TensorArraySpec",
    "Variable",
    "VariableAggregation",
    "VariableSynchronization",
    "assert_equal",
    "assert_greater",
    "assert_less",
    "assert_rank",
    "case",
    "cond",
    "control_dependencies",
    "device",
    "foldl",
    "foldr",
    "function",
    "group",
    "init_scope",
    "inside_function",
    "is_symbolic_tensor",
    "map_fn",
    "name_scope",
    "no_op",
    "numpy_function",
    "print",
    "py_function",
    "scan",
    "switch_case",
    "tuple",
    "vectorized_map",
    "while_loop",
]
