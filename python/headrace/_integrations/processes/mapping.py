"""Dataset.map_in_processes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._data import functions
from headrace._data.dataset import Dataset
from headrace._framework import nest
from headrace._integrations.processes import calls
from headrace._ops.control.conversion import original


def map_in_processes(
    self: Dataset,
    map_func: Callable[..., Any],
    output_signature: Any,
    num_processes: int,
    seed: int | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
) -> Dataset:
    """Like `map`, for plain Python that holds the GIL. `map_func` takes and returns NumPy values.

    Each worker process has a copy of it. Before each call, the worker seeds the global generators of `random`,
    NumPy and PyTorch, and those that the function holds, from `seed` and the element's position. So the output does
    not depend on which worker ran.

    Example:
        squares = tf.data.Dataset.range(3).map_in_processes(lambda x: x * x, tf.TensorSpec([], tf.int64), 2)
        assert list(squares.as_numpy_iterator()) == [0, 1, 4]
    """
    if num_processes is None:
        raise TypeError("num_processes must be a number")
    function, spec = original(map_func), self.element_spec
    calls.dense_leaves(spec, "The dataset's element_spec")
    leaves = calls.dense_leaves(output_signature, "output_signature")

    def run(*arrays: Any) -> list[Any]:
        element = nest.data.pack_sequence_as(spec, arrays)
        result = function(*element) if type(element) is tuple else function(element)
        if isinstance(result, list) and isinstance(output_signature, tuple):
            result = tuple(result)
        return calls.to_arrays(output_signature, leaves, result)

    call = calls.traceable(run, output_signature, ("map_in_processes", function), num_processes, seed)

    def step(*arguments: Any) -> Any:
        return call(*nest.data.flatten(functions.element_of(arguments, spec)))

    return self.map(step, num_processes, deterministic, name=name)
