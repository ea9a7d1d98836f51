"""TensorArray: a list of tensors that loops can carry."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

from headrace import _core
from headrace._framework import context, dtypes
from headrace._framework.composite import CompositeTensor
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TypeSpec
from headrace._framework.tensor import Tensor, get_static_value
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.control.values import placeholder


@dataclasses.dataclass(eq=False)
class _Items:
    """What is known of the items. All versions of an array share it, so that a loop's writes inform it."""

    shape: TensorShape


def _shape_input(shape: TensorShape) -> Tensor:
    sizes = -1 if shape.rank is None else [-1 if size is None else size for size in shape]
    return convert_to_tensor(sizes, dtypes.int32)


class TensorArraySpec(TypeSpec):
    """Describes a TensorArray."""

    def __init__(
        self,
        element_shape: Any = None,
        dtype: Any = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
        _size: int | None = None,
    ) -> None:
        self._items = _Items(TensorShape(element_shape))
        self._dtype = dtypes.as_dtype(dtype)
        self._dynamic_size = bool(dynamic_size)
        self._infer_shape = bool(infer_shape)
        self._size = None if dynamic_size else _size

    @staticmethod
    def from_value(value: TensorArray) -> TensorArraySpec:
        return value._type_spec

    @property
    def value_type(self) -> type:
        return TensorArray

    def _fields(self) -> tuple[Any, ...]:
        return self._items.shape, self._dtype, self._dynamic_size, self._infer_shape, self._size

    def _with_size(self, size: int | None) -> TensorArraySpec:
        spec = copy.copy(self)
        spec._items = self._items
        spec._size = None if self._dynamic_size else size
        return spec

    def _relax(self, other: TypeSpec) -> TypeSpec | None:
        if not isinstance(other, TensorArraySpec) or self._fields()[1:3] != other._fields()[1:3]:
            return None
        spec = self._with_size(self._size if self._size == other._size else None)
        shape = self._items.shape.most_specific_compatible_shape(other._items.shape)
        if shape != self._items.shape:
            spec._items = _Items(shape)
        return spec

    def _encode(self, value: TensorArray) -> Tensor:
        return value.flow

    def _decode(self, tensor: Tensor) -> TensorArray:
        array = TensorArray.__new__(TensorArray)
        array._spec, array._flow = self, tensor
        return array

    def _native(self) -> _core.Spec:
        return _core.Spec(dtypes.variant.as_datatype_enum, (), None)

    def _batch(self, batch_size: int | None) -> TypeSpec:
        raise TypeError("TensorArrays cannot be batched; stack() each one first")

    def _unbatch(self) -> TypeSpec:
        raise ValueError("Cannot take the rows of a TensorArray; stack() it first")


class TensorArray(CompositeTensor):
    """A list of tensors of one dtype. It is a value: a method that writes returns the new array.

    An item that was never written reads as zeros. With `infer_shape`, all items have one static shape.
    Items may be read and written any number of times, so `clear_after_read` has no meaning here;
    neither have `tensor_array_name` and `colocate_with_first_write_call`.
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None:
            raise ValueError("A TensorArray has no handle here; pass the `flow` of another")
        if (size is None) == (flow is None):
            raise ValueError("A TensorArray needs either a size or a flow")
        known = get_static_value(size)
        self._spec = TensorArraySpec(
            element_shape, dtype, bool(dynamic_size), infer_shape, None if known is None else int(known)
        )
        if flow is None:
            flow = apply("TensorListReserve", _shape_input(self.element_shape), size, element_dtype=dtype)
        self._flow: Tensor = flow

    @property
    def _type_spec(self) -> TensorArraySpec:
        return self._spec

    @property
    def dtype(self) -> dtypes.DType:
        return self._spec._dtype

    @property
    def dynamic_size(self) -> bool:
        return self._spec._dynamic_size

    @property
    def element_shape(self) -> TensorShape:
        return self._spec._items.shape

    @property
    def flow(self) -> Tensor:
        """The tensor that holds the list."""
        return self._flow

    @property
    def handle(self) -> None:
        return None

    def _admit(self, shape: TensorShape) -> None:
        if not self.element_shape.is_compatible_with(shape):
            raise ValueError(
                f"Cannot write an item of shape {shape} to a TensorArray whose items have shape "
                f"{self.element_shape}. For items of several shapes, pass infer_shape=False."
            )
        # Eagerly all sizes are known, including those that a trace would leave free to vary.
        if self._spec._infer_shape and not context.executing_eagerly():
            self._spec._items.shape = self.element_shape.merge_with(shape)

    def _read(self, op: str, *inputs: Any, **attrs: Any) -> Tensor:
        return apply(op, self._flow, *inputs, _shape_input(self.element_shape), element_dtype=self.dtype, **attrs)

    def size(self, name: str | None = None) -> Tensor:
        """The number of items, written or not."""
        known = self._spec._size
        return apply("TensorListLength", self._flow) if known is None else convert_to_tensor(known, dtypes.int32)

    def read(self, index: Any, name: str | None = None) -> Tensor:
        """Item `index`."""
        return self._read("TensorListGetItem", index)

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """The items at `indices`, stacked."""
        return self._read("TensorListGather", indices)

    def stack(self, name: str | None = None) -> Tensor:
        """All items along a new first dimension."""
        if context.executing_eagerly() and int(self.size()) == 0:
            sizes = [] if self.element_shape.rank is None else [size or 0 for size in self.element_shape]
            return apply("TensorListStack", self._flow, sizes, element_dtype=self.dtype)
        return self._read("TensorListStack", num_elements=self._spec._size)

    def concat(self, name: str | None = None) -> Tensor:
        """All items joined along their first dimension."""
        shape = self.element_shape
        if shape.rank == 0:
            raise ValueError("Scalars cannot be concatenated; use stack()")
        return apply("TensorListConcatV2", self._flow, _shape_input(shape), [], element_dtype=self.dtype)[0]

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with `value` as item `index`. Only one with `dynamic_size` grows."""
        value = convert_to_tensor(value, self.dtype)
        self._admit(value.shape)
        flow = apply("TensorListSetItem", self._flow, index, value, resize_if_index_out_of_bounds=self.dynamic_size)
        return self._spec._decode(flow)

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with the rows of `value` as the items at `indices`."""
        value = convert_to_tensor(value, self.dtype)
        self._admit(value.shape[1:])
        return self._spec._decode(apply("TensorListScatterIntoExistingList", self._flow, value, indices))

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        """The array whose items are the rows of `value`."""
        value = convert_to_tensor(value, self.dtype)
        self._admit(value.shape.with_rank_at_least(1)[1:])
        flow = apply("TensorListFromTensor", value, _shape_input(self.element_shape))
        return self._spec._with_size(value.shape[0])._decode(flow)

    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        """The array whose items are consecutive pieces of `value`, with `lengths` rows."""
        value = convert_to_tensor(value, self.dtype)
        lengths = apply("Cast", convert_to_tensor(lengths, dtype_hint=dtypes.int64), DstT=dtypes.int64)
        known = get_static_value(lengths)
        rows = int(known[0]) if known is not None and len(set(known.flat)) == 1 else None
        self._admit(TensorShape([rows]) + value.shape.with_rank_at_least(1)[1:])
        flow = apply("TensorListSplit", value, _shape_input(self.element_shape), lengths)
        return self._spec._with_size(lengths.shape[0])._decode(flow)

    def identity(self) -> TensorArray:
        """The same array."""
        return self

    def mark_used(self) -> None:
        """Does nothing: there is no warning about unused arrays to silence."""

    def close(self, name: str | None = None) -> None:
        """Does nothing: an array is freed when it is no longer needed."""


@placeholder.register(TensorArraySpec)
def _placeholder(spec: TensorArraySpec) -> Any:
    return spec._decode(TensorArray(spec._dtype, size=0).flow)
