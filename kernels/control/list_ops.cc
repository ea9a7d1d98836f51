// The ops behind TensorArray. An item that was never written reads as zeros.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/control/tensor_list.h"

namespace headrace {
namespace {

// An `element_shape` input is -1 for an unknown rank, or else a vector with -1
// for each unknown size.
absl::StatusOr<TensorShape> ParseShape(const Tensor& sizes) {
  if (sizes.rank() == 0 && IndexAt(sizes, 0) == -1) {
    return TensorShape::Unknown();
  }
  if (sizes.rank() == 1 && sizes.size() <= kMaxRank) {
    const TensorShape::Dims dims = IndexVector(sizes);
    if (std::ranges::all_of(dims, [](int64_t size) { return size >= -1; })) {
      return TensorShape(dims);
    }
  }
  return InvalidArgument("element_shape is no shape: ", SummarizeValues(sizes));
}

absl::StatusOr<TensorShape> StaticShape(const InferenceContext& c, int index) {
  const Tensor* sizes = c.input_constant(index);
  if (sizes == nullptr) return TensorShape::Unknown();
  return ParseShape(*sizes);
}

TensorShape WithRows(int64_t rows, const TensorShape& shape) {
  return TensorShape{rows}.Concatenate(shape);
}

// The list in input 0, of the dtype that the node names, if it names one.
absl::StatusOr<const TensorList*> InputList(const KernelContext& ctx) {
  const Tensor& handle = ctx.input(0);
  const auto* list =
      handle.size() == 1
          ? dynamic_cast<const TensorList*>(handle.scalar<Variant>().get())
          : nullptr;
  if (list == nullptr) return InvalidArgument("the input is no tensor list");
  const AttrValue* dtype = ctx.node().attrs().Find("element_dtype");
  if (dtype != nullptr && dtype->type() != list->dtype()) {
    return InvalidArgument("the list holds ", list->dtype(), ", not ",
                           dtype->type());
  }
  return list;
}

absl::StatusOr<TensorList> CopyOfInputList(const KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const TensorList* list, InputList(ctx));
  return *list;
}

absl::StatusOr<TensorList> NewList(const KernelContext& ctx, int shape_input,
                                   int64_t max_size = -1) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, ParseShape(ctx.input(shape_input)));
  return TensorList(ctx.attr("element_dtype").type(), std::move(shape),
                    max_size);
}

absl::Status OutputList(KernelContext& ctx, TensorList list) {
  ctx.output(0).SetScalar<Variant>(
      std::make_shared<TensorList>(std::move(list)));
  return absl::OkStatus();
}

absl::Status CheckIndex(const TensorList& list, int64_t index) {
  if (index >= 0 && index < list.size()) return absl::OkStatus();
  return InvalidArgument("cannot read item ", index, " of a list of ",
                         list.size());
}

// Narrows `shape` to what an item has.
absl::Status Narrow(TensorShape& shape, const TensorShape& item) {
  if (shape == item) return absl::OkStatus();
  absl::StatusOr<TensorShape> merged = shape.Merge(item);
  if (!merged.ok()) {
    return InvalidArgument("an item of the list has shape ", item, ", not ",
                           shape);
  }
  shape = *std::move(merged);
  return absl::OkStatus();
}

// What the list and the `element_shape` input say of the items' shape.
absl::StatusOr<TensorShape> DeclaredShape(const KernelContext& ctx,
                                          const TensorList& list, int index) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, ParseShape(ctx.input(index)));
  HR_RETURN_IF_ERROR(Narrow(shape, list.element_shape()));
  return shape;
}

absl::Status RequireDefined(const TensorShape& shape) {
  if (shape.is_fully_defined()) return absl::OkStatus();
  return InvalidArgument(
      "no item has been written, and their shape is not fully known: ", shape,
      ". Give the TensorArray an element_shape");
}

absl::StatusOr<Tensor> Read(const KernelContext& ctx, const TensorList& list,
                            int64_t index, int shape_input) {
  HR_RETURN_IF_ERROR(CheckIndex(list, index));
  HR_ASSIGN_OR_RETURN(TensorShape shape, DeclaredShape(ctx, list, shape_input));
  if (const Tensor* item = list.Find(index)) {
    HR_RETURN_IF_ERROR(Narrow(shape, item->shape()));
    return *item;
  }
  for (int64_t i = 0; i < list.size() && !shape.is_fully_defined(); ++i) {
    if (const Tensor* other = list.Find(i)) {
      HR_RETURN_IF_ERROR(Narrow(shape, other->shape()));
    }
  }
  HR_RETURN_IF_ERROR(RequireDefined(shape));
  return Zeros(list.dtype(), std::move(shape));
}

// Copies `item` to `out` at `offset`, or if it is null `count` zeros.
absl::Status Place(const Tensor* item, int64_t count, Tensor& out,
                   int64_t offset) {
  if (item != nullptr) {
    CopyElements(*item, 0, out, offset, count);
  } else {
    HR_ASSIGN_OR_RETURN(const Tensor zero, Zeros(out.dtype(), {}));
    FillElements(zero, out, offset, count);
  }
  return absl::OkStatus();
}

// Stacks items index_of(0) to index_of(count - 1) into output 0.
absl::Status Stack(KernelContext& ctx, const TensorList& list, int shape_input,
                   int64_t count,
                   absl::FunctionRef<int64_t(int64_t)> index_of) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, DeclaredShape(ctx, list, shape_input));
  for (int64_t i = 0; i < count; ++i) {
    HR_RETURN_IF_ERROR(CheckIndex(list, index_of(i)));
    if (const Tensor* item = list.Find(index_of(i))) {
      HR_RETURN_IF_ERROR(Narrow(shape, item->shape()));
    }
  }
  HR_RETURN_IF_ERROR(RequireDefined(shape));
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, WithRows(count, shape)));
  const int64_t stride = shape.num_elements();
  for (int64_t i = 0; i < count; ++i) {
    HR_RETURN_IF_ERROR(Place(list.Find(index_of(i)), stride, *out, i * stride));
  }
  return absl::OkStatus();
}

absl::Status RequireRows(const Tensor& tensor) {
  if (tensor.rank() > 0) return absl::OkStatus();
  return InvalidArgument("a scalar has no rows to put in a list");
}

// Writes the rows of `tensor` at `indices`, and grows the list to hold them.
absl::Status Scatter(const Tensor& tensor, const Tensor& indices,
                     TensorList& list) {
  HR_RETURN_IF_ERROR(RequireRows(tensor));
  if (indices.rank() != 1 || indices.size() != tensor.dim(0)) {
    return InvalidArgument("there are ", tensor.dim(0),
                           " rows, but the indices have shape ",
                           indices.shape());
  }
  for (int64_t row = 0; row < indices.size(); ++row) {
    const int64_t index = IndexAt(indices, row);
    if (index >= list.size()) HR_RETURN_IF_ERROR(list.Resize(index + 1));
    HR_RETURN_IF_ERROR(list.Set(index, tensor.Row(row)));
  }
  return absl::OkStatus();
}

// For an op that makes a list and takes its items' shape.
void MakesList(OpBuilder& op) {
  op.Attr("shape_type: index").Shape(ScalarShape);
}

HR_REGISTER_OP(
    "EmptyTensorList(element_shape: shape_type, max_num_elements: int32) -> "
    "(handle: variant)")
    .Attr("element_dtype: type")
    .With(MakesList)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const int64_t max_size, ctx.IntInput(1));
      HR_ASSIGN_OR_RETURN(TensorList list, NewList(ctx, 0, max_size));
      return OutputList(ctx, std::move(list));
    });

HR_REGISTER_OP(
    "TensorListReserve(element_shape: shape_type, num_elements: int32) -> "
    "(handle: variant)")
    .Attr("element_dtype: type")
    .With(MakesList)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const int64_t size, ctx.IntInput(1));
      HR_ASSIGN_OR_RETURN(TensorList list, NewList(ctx, 0));
      HR_RETURN_IF_ERROR(list.Resize(size));
      return OutputList(ctx, std::move(list));
    });

HR_REGISTER_OP(
    "TensorListFromTensor(tensor: element_dtype, element_shape: shape_type) -> "
    "(output_handle: variant)")
    .With(MakesList)
    .Compute([](KernelContext& ctx) -> absl::Status {
      const Tensor& tensor = ctx.input(0);
      HR_RETURN_IF_ERROR(RequireRows(tensor));
      HR_ASSIGN_OR_RETURN(TensorList list, NewList(ctx, 1));
      HR_RETURN_IF_ERROR(list.Resize(tensor.dim(0)));
      for (int64_t row = 0; row < list.size(); ++row) {
        if (row % 4096 == 4095) HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
        HR_RETURN_IF_ERROR(list.Set(row, tensor.Row(row)));
      }
      return OutputList(ctx, std::move(list));
    });

HR_REGISTER_OP(
    "TensorListScatterV2(tensor: element_dtype, indices: int32, "
    "element_shape: shape_type, num_elements: int32) -> "
    "(output_handle: variant)")
    .With(MakesList)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const int64_t size, ctx.IntInput(3));
      HR_ASSIGN_OR_RETURN(TensorList list, NewList(ctx, 2, size));
      if (size != -1) HR_RETURN_IF_ERROR(list.Resize(size));
      HR_RETURN_IF_ERROR(Scatter(ctx.input(0), ctx.input(1), list));
      return OutputList(ctx, std::move(list));
    });

absl::Status Split(KernelContext& ctx) {
  const Tensor& tensor = ctx.input(0);
  const absl::Span<const int64_t> lengths = ctx.input(2).flat<int64_t>();
  HR_RETURN_IF_ERROR(RequireRows(tensor));
  HR_ASSIGN_OR_RETURN(TensorList list, NewList(ctx, 1));
  HR_RETURN_IF_ERROR(list.Resize(lengths.size()));
  int64_t begin = 0;
  int64_t index = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || length > tensor.dim(0) - begin) break;
    HR_RETURN_IF_ERROR(list.Set(index++, tensor.Rows(begin, begin + length)));
    begin += length;
  }
  if (index != list.size() || begin != tensor.dim(0)) {
    return InvalidArgument("cannot split ", tensor.dim(0),
                           " rows into lengths ",
                           SummarizeValues(ctx.input(2)));
  }
  return OutputList(ctx, std::move(list));
}

HR_REGISTER_OP(
    "TensorListSplit(tensor: element_dtype, element_shape: shape_type, "
    "lengths: int64) -> (output_handle: variant)")
    .With(MakesList)
    .Compute(Split);

HR_REGISTER_OP(
    "TensorListSetItem(input_handle: variant, index: int32, "
    "item: element_dtype) -> (output_handle: variant)")
    .Attr("resize_if_index_out_of_bounds: bool = false")
    .Shape(ScalarShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [grows = node.attr("resize_if_index_out_of_bounds").b()](
                 KernelContext& ctx) -> absl::Status {
        HR_ASSIGN_OR_RETURN(TensorList list, CopyOfInputList(ctx));
        HR_ASSIGN_OR_RETURN(const int64_t index, ctx.IntInput(1));
        if (grows && index >= list.size()) {
          HR_RETURN_IF_ERROR(list.Resize(index + 1));
        }
        HR_RETURN_IF_ERROR(list.Set(index, ctx.input(2)));
        return OutputList(ctx, std::move(list));
      };
    });

HR_REGISTER_OP(
    "TensorListPushBack(input_handle: variant, tensor: element_dtype) -> "
    "(output_handle: variant)")
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(TensorList list, CopyOfInputList(ctx));
      HR_RETURN_IF_ERROR(list.Resize(list.size() + 1));
      HR_RETURN_IF_ERROR(list.Set(list.size() - 1, ctx.input(1)));
      return OutputList(ctx, std::move(list));
    });

HR_REGISTER_OP(
    "TensorListScatterIntoExistingList(input_handle: variant, "
    "tensor: element_dtype, indices: int32) -> (output_handle: variant)")
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(TensorList list, CopyOfInputList(ctx));
      HR_RETURN_IF_ERROR(Scatter(ctx.input(1), ctx.input(2), list));
      return OutputList(ctx, std::move(list));
    });

HR_REGISTER_OP(
    "TensorListResize(input_handle: variant, size: int32) -> "
    "(output_handle: variant)")
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(TensorList list, CopyOfInputList(ctx));
      HR_ASSIGN_OR_RETURN(const int64_t size, ctx.IntInput(1));
      HR_RETURN_IF_ERROR(list.Resize(size));
      return OutputList(ctx, std::move(list));
    });

HR_REGISTER_OP("TensorListLength(input_handle: variant) -> (length: int32)")
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorList* list, InputList(ctx));
      ctx.output(0).SetScalar(static_cast<int32_t>(list->size()));
      return absl::OkStatus();
    });

HR_REGISTER_OP(
    "TensorListElementShape(input_handle: variant) -> "
    "(element_shape: shape_type)")
    .Attr("shape_type: index")
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorList* list, InputList(ctx));
      const TensorShape& shape = list->element_shape();
      const DataType dtype = ctx.attr("shape_type").type();
      HR_ASSIGN_OR_RETURN(ctx.output(0),
                          shape.has_rank()
                              ? IndexTensor(dtype, {shape.rank()}, shape.dims())
                              : IndexTensor(dtype, {}, {-1}));
      return absl::OkStatus();
    });

HR_REGISTER_OP(
    "TensorListGetItem(input_handle: variant, index: int32, "
    "element_shape: Tshape) -> (item: element_dtype)")
    .Attr("Tshape: index = int32")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(TensorShape shape, StaticShape(c, 2));
      c.set_output(0, std::move(shape));
      return absl::OkStatus();
    })
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorList* list, InputList(ctx));
      HR_ASSIGN_OR_RETURN(const int64_t index, ctx.IntInput(1));
      HR_ASSIGN_OR_RETURN(ctx.output(0), Read(ctx, *list, index, 2));
      return absl::OkStatus();
    });

HR_REGISTER_OP(
    "TensorListPopBack(input_handle: variant, element_shape: int32) -> "
    "(output_handle: variant, tensor: element_dtype)")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(TensorShape shape, StaticShape(c, 1));
      c.set_output(0, TensorShape());
      c.set_output(1, std::move(shape));
      return absl::OkStatus();
    })
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(TensorList list, CopyOfInputList(ctx));
      HR_ASSIGN_OR_RETURN(ctx.output(1), Read(ctx, list, list.size() - 1, 1));
      HR_RETURN_IF_ERROR(list.Resize(list.size() - 1));
      return OutputList(ctx, std::move(list));
    });

HR_REGISTER_OP(
    "TensorListStack(input_handle: variant, element_shape: int32) -> "
    "(tensor: element_dtype)")
    .Attr("num_elements: int = -1")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorShape shape, StaticShape(c, 1));
      c.set_output(
          0,
          WithRows(std::max(c.attr("num_elements").i(), kUnknownDim), shape));
      return absl::OkStatus();
    })
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorList* list, InputList(ctx));
      const int64_t wanted = ctx.attr("num_elements").i();
      if (wanted >= 0 && wanted != list->size()) {
        return InvalidArgument("the list has ", list->size(), " items, not ",
                               wanted);
      }
      return Stack(ctx, *list, 1, list->size(), [](int64_t i) { return i; });
    });

HR_REGISTER_OP(
    "TensorListGather(input_handle: variant, indices: int32, "
    "element_shape: int32) -> (values: element_dtype)")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorShape indices, c.WithRank(1, 1));
      HR_ASSIGN_OR_RETURN(const TensorShape shape, StaticShape(c, 2));
      c.set_output(0, WithRows(indices.dim(0), shape));
      return absl::OkStatus();
    })
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorList* list, InputList(ctx));
      HR_RETURN_IF_ERROR(ctx.InferShapes().status());
      const absl::Span<const int32_t> indices = ctx.input(1).flat<int32_t>();
      return Stack(ctx, *list, 2, indices.size(),
                   [&](int64_t i) { return indices[i]; });
    });

// The number of rows of an item that is unset.
absl::StatusOr<int64_t> UnsetRows(int64_t declared, const Tensor& leading_dims,
                                  int64_t index) {
  if (declared >= 0) return declared;
  if (index < leading_dims.size() && IndexAt(leading_dims, index) >= 0) {
    return IndexAt(leading_dims, index);
  }
  return InvalidArgument("item ", index,
                         " has not been written, and its length is not known");
}

absl::Status Concat(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const TensorList* list, InputList(ctx));
  HR_ASSIGN_OR_RETURN(TensorShape shape, DeclaredShape(ctx, *list, 1));
  if (shape.is_scalar()) return InvalidArgument("cannot concatenate scalars");
  const int64_t declared_rows = shape.dim(0);
  HR_ASSIGN_OR_RETURN(const absl::Span<int64_t> lengths,
                      ctx.Allocate<int64_t>(1, {list->size()}));
  int64_t rows = 0;
  for (int64_t i = 0; i < list->size(); ++i) {
    if (const Tensor* item = list->Find(i)) {
      if (item->rank() == 0) return InvalidArgument("item ", i, " is a scalar");
      shape.set_dim(0, kUnknownDim);
      HR_RETURN_IF_ERROR(Narrow(shape, item->shape()));
      lengths[i] = item->dim(0);
    } else {
      HR_ASSIGN_OR_RETURN(lengths[i],
                          UnsetRows(declared_rows, ctx.input(2), i));
    }
    rows = AddDims(rows, lengths[i]);
  }
  if (rows < 0) return InvalidArgument("the result has too many rows");
  shape.set_dim(0, rows);
  HR_RETURN_IF_ERROR(RequireDefined(shape));
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, shape));
  const int64_t row_size = rows == 0 ? 0 : out->size() / rows;
  int64_t offset = 0;
  for (int64_t i = 0; i < list->size(); ++i) {
    const int64_t count = lengths[i] * row_size;
    HR_RETURN_IF_ERROR(Place(list->Find(i), count, *out, offset));
    offset += count;
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "TensorListConcatV2(input_handle: variant, element_shape: shape_type, "
    "leading_dims: int64) -> (tensor: element_dtype, lengths: int64)")
    .Attr("shape_type: index")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(TensorShape shape, StaticShape(c, 1));
      if (shape.is_scalar())
        return InvalidArgument("cannot concatenate scalars");
      shape.set_dim(0, kUnknownDim);
      c.set_output(0, std::move(shape));
      c.set_output(1, {kUnknownDim});
      return absl::OkStatus();
    })
    .Compute(Concat);

}  // namespace
}  // namespace headrace
