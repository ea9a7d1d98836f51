"""while_loop, and the means to trace any loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace._framework import context, dtypes, nest, structure
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec, TypeSpec, type_spec_from_value
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape
from headrace._framework.tracing import FunctionTrace, name_of
from headrace._ops.control.conversion import call_converted
from headrace._ops.control.tensor_array import TensorArraySpec
from headrace._ops.control.values import as_graph_value, as_graph_values, with_shape


class Loop(FunctionTrace):
    """The body of a loop. Its variables are a flat list of tensors, composites and Nones."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.specs: list[TypeSpec] = []

    def add_variables(self, specs: Sequence[TypeSpec]) -> list[Any]:
        """Returns their values at the start of a turn. More may be added after some of the body is traced."""
        self.specs += specs
        return list(self.add_parameters(list(specs)))

    def encode_results(self, results: Sequence[Any]) -> list[Tensor]:
        with self.recording():
            return structure.encode(self.specs, list(results))

    def run(self, initial: Sequence[Any], condition: Callable[[list[Any]], Any], results: Sequence[Any]) -> list[Any]:
        """Replaces the variables by `results` while `condition` holds of them, and returns their last values."""
        encoded = self.encode_results(results)
        test = FunctionTrace("condition")
        variables = test.add_parameters(self.specs)
        with test.recording():
            holds = convert_to_tensor(condition(variables))
            if holds.shape.rank != 0:
                holds = apply("Squeeze", holds)
        # What either function captures becomes a variable that the body hands on.
        cond = test.close([holds], self.close(encoded).captures)
        body = self.close(encoded + cond.captures, cond.captures)
        inputs = structure.encode(self.specs, list(initial)) + cond.captures
        outputs = apply("While", inputs, cond=cond.function, body=body.function)
        return list(structure.decode(self.specs, outputs[: len(encoded)]))


def with_invariant(spec: TypeSpec, invariant: Any) -> TypeSpec:
    """The spec of a variable that starts as `spec`, given a shape or a spec that holds throughout."""
    if isinstance(invariant, TypeSpec):
        wider = invariant
    elif isinstance(getattr(spec, "shape", None), TensorShape):
        wider = with_shape(spec, invariant)
    else:
        return spec
    if not spec.is_subtype_of(wider):
        raise ValueError(f"The shape invariant {invariant} does not cover the variable's first value, {spec}")
    return wider


def check_turn(name: str, before: TypeSpec, value: Any, may_widen: bool = False) -> tuple[Any, TypeSpec]:
    """Converts a variable's value at the end of a turn. Returns that, and the spec that it needs."""
    value = as_graph_value(value, before.dtype if isinstance(before, TensorSpec) else None)
    after = type_spec_from_value(value)
    if (both := before._relax(after)) is None:
        raise TypeError(f"{name} is {before} before the loop, but {after} after a turn")
    # A shape that has merely become less well known may be the same, so it is no mistake.
    if not (both == before or may_widen or before.is_compatible_with(after) or isinstance(before, TensorArraySpec)):
        raise ValueError(
            f"{name} is {before} before the loop, but {after} after a turn. To let its shape change, give "
            "shape_invariants to tf.while_loop, or to tf.autograph.experimental.set_loop_options at the top of a "
            "Python loop."
        )
    return value, both


def _next_variables(variables: Any, result: Any) -> list[Any]:
    """The leaves of what a body returned, which may be bare if there is one variable."""
    if len(variables) == 1 and not (type(result) in (list, tuple) and len(result) == 1):
        result = [result]
    try:
        nest.general.assert_same_structure(variables, result, check_types=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The body of a loop must return the structure of its variables. {error}") from None
    return nest.general.flatten(result)


def _run_traced(cond: Callable[..., Any], body: Callable[..., Any], variables: Any, specs: list[TypeSpec]) -> Any:
    def pack(leaves: Sequence[Any]) -> Any:
        return nest.general.pack_sequence_as(variables, leaves)

    while True:
        loop = Loop(name_of(body))
        with loop.recording():
            results = _next_variables(variables, call_converted(body, *pack(loop.add_variables(specs))))
            checked = [check_turn(f"Loop variable {i}", *pair) for i, pair in enumerate(zip(specs, results))]
        if (needed := [spec for _, spec in checked]) == specs:
            break
        specs = needed
        loop.rewind()
    results = [value for value, _ in checked]
    return pack(loop.run(nest.general.flatten(variables), lambda now: call_converted(cond, *pack(now)), results))


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Replaces `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)` holds, and returns them.

    A variable keeps its static shape unless `shape_invariants` gives it a wider one. Turns run one
    after another, so `parallel_iterations`, `back_prop` and `swap_memory` have no meaning here.
    """
    if not callable(cond) or not callable(body):
        raise TypeError(f"cond and body must be callable, not {cond!r} and {body!r}")
    if not isinstance(loop_vars, (list, tuple)):
        raise TypeError(f"loop_vars must be a list or a tuple, not {type(loop_vars).__name__}")
    if not loop_vars:
        raise ValueError("A loop needs at least one variable")
    variables = as_graph_values(loop_vars)

    if maximum_iterations is not None:
        limit = convert_to_tensor(maximum_iterations, dtype_hint=dtypes.int32)
        if limit.shape.rank not in (0, None):
            raise ValueError(f"maximum_iterations must be a scalar, but has shape {limit.shape}")

        def counted(turn: Tensor, now: Any) -> Any:
            leaves = _next_variables(now, call_converted(body, *now))
            return turn + 1, nest.general.pack_sequence_as(now, leaves)

        return while_loop(
            lambda turn, now: apply("LogicalAnd", turn < limit, call_converted(cond, *now)),
            counted,
            (convert_to_tensor(0, limit.dtype), variables),
            None if shape_invariants is None else (TensorShape([]), shape_invariants),
        )[1]

    if context.executing_eagerly():
        while cond(*variables):
            leaves = _next_variables(variables, body(*variables))
            variables = nest.general.pack_sequence_as(variables, map(as_graph_value, leaves))
        return variables

    specs = list(map(type_spec_from_value, nest.general.flatten(variables)))
    if shape_invariants is not None:
        if len(variables) == 1 and not nest.general.is_nested(shape_invariants):
            shape_invariants = [shape_invariants]
        specs = list(map(with_invariant, specs, nest.general.flatten_up_to(variables, shape_invariants)))
    return _run_traced(cond, body, variables, specs)
