// Sparse tensors: to dense ones, reordered, reshaped, and packed in variants.

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/ragged/packed_tensors.h"
#include "headrace/kernels/sparse/batching_rules.h"

namespace headrace {
namespace {

using Ints = absl::Span<const int64_t>;

absl::Status CheckParts(const TensorShape& indices, const TensorShape& values,
                        const TensorShape& dense_shape) {
  if (!values.IsCompatibleWith({kUnknownDim}) ||
      !dense_shape.IsCompatibleWith({kUnknownDim}) ||
      !indices.IsCompatibleWith({values.dim(0), dense_shape.dim(0)})) {
    return InvalidArgument(
        "a sparse tensor's indices, values and dense shape must have shapes "
        "[N,R], [N] and [R], not ",
        indices, ", ", values, " and ", dense_shape);
  }
  return absl::OkStatus();
}

absl::Status CheckInputs(InferenceContext& c) {
  return CheckParts(c.input(0), c.input(1), c.input(2));
}

// Row `i` of a matrix of indices.
Ints IndexOf(const Tensor& indices, int64_t i) {
  return indices.flat<int64_t>().subspan(i * indices.dim(1), indices.dim(1));
}

template <typename Index>
absl::Status BadIndex(int64_t i, absl::Span<const Index> index,
                      std::string_view problem) {
  return InvalidArgument("indices[", i, "] = [", absl::StrJoin(index, ","),
                         "] ", problem);
}

// The row-major position of `index`, or -1 if it is outside `dims`, whose
// product must not overflow.
template <typename Index>
int64_t PositionOf(const Index* index, Ints dims) {
  uint64_t position = 0;
  for (int64_t size : dims) {
    if (*index < 0 || *index >= size) return -1;
    position = position * size + *index++;
  }
  return position;
}

template <typename Index, typename T>
absl::Status Scatter(const Tensor& indices, int64_t count, const Tensor& values,
                     bool validate, Tensor& dense) {
  const Ints dims = dense.shape().dims();
  const Index* index = indices.flat<Index>().data();
  const T* from = values.bits<T>().data();
  const int64_t step = values.rank() == 0 ? 0 : 1;
  T* to = dense.mutable_bits<T>().data();
  int64_t previous = -1;
  for (int64_t i = 0; i < count; ++i, index += dims.size()) {
    const int64_t position = PositionOf(index, dims);
    if (position < 0 || (validate && position <= previous)) {
      return BadIndex(
          i, absl::MakeConstSpan(index, dims.size()),
          position < 0 ? absl::StrCat("is outside the shape ", dense.shape())
          : position == previous
              ? "is repeated"
              : "is out of order; tf.sparse.reorder sorts the indices");
    }
    to[position] = from[i * step];
    previous = position;
  }
  return absl::OkStatus();
}

absl::Status ToDense(KernelContext& ctx, bool validate) {
  const Tensor& indices = ctx.input(0);
  const Tensor& sizes = ctx.input(1);
  const Tensor& values = ctx.input(2);
  const int64_t count = indices.rank() > 0 ? indices.dim(0) : 1;
  const int64_t rank = indices.rank() > 1 ? indices.dim(1) : 1;
  if (indices.rank() > 2 || sizes.rank() != 1 || sizes.size() != rank ||
      values.rank() > 1 || (values.rank() == 1 && values.size() != count)) {
    return InvalidArgument("indices of shape ", indices.shape(),
                           " do not go with values of shape ", values.shape(),
                           " and the dense shape ", SummarizeValues(sizes));
  }
  if (ctx.input(3).rank() != 0) return ctx.InferShapes().status();
  HR_ASSIGN_OR_RETURN(Tensor * dense,
                      ctx.Allocate(0, TensorShape(IndexVector(sizes))));
  // As many distinct indices as elements leave none to fill.
  if (!validate || count != dense->size()) {
    FillElements(ctx.input(3), *dense, 0, dense->size());
  }
  return DispatchBySize(values.dtype(), [&]<typename T>() {
    return indices.dtype() == DataType::kInt64
               ? Scatter<int64_t, T>(indices, count, values, validate, *dense)
               : Scatter<int32_t, T>(indices, count, values, validate, *dense);
  });
}

const bool kLoadable =
    StorableValue::Register(PackedSparse::kTypeName, LoadPacked<PackedSparse>);

HR_REGISTER_OP(
    "SparseToDense(sparse_indices: Tindices, output_shape: Tindices,"
    " sparse_values: T, default_value: T) -> (dense: T)")
    .Attr("validate_indices: bool = true")
    .Attr("Tindices: index")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(TensorShape shape, c.input_as_shape(1));
      c.set_output(0, std::move(shape));
      return c.WithRank(3, 0).status();
    })
    .Batching(batching::SparseToDense)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [validate = node.attr("validate_indices").b()](
                 KernelContext& ctx) { return ToDense(ctx, validate); };
    });

absl::Status Reorder(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const Tensor& indices = ctx.input(0);
  std::vector<int64_t> order(indices.dim(0));
  std::iota(order.begin(), order.end(), 0);
  const auto before = [&](int64_t a, int64_t b) {
    return IndexOf(indices, a) < IndexOf(indices, b);
  };
  if (std::is_sorted(order.begin(), order.end(), before)) {
    ctx.set_output(0, indices);
    ctx.set_output(1, ctx.input(1));
    return absl::OkStatus();
  }
  std::stable_sort(order.begin(), order.end(), before);
  HR_RETURN_IF_ERROR(ctx.AllocateInferred().status());
  const int64_t rank = indices.dim(1);
  for (size_t i = 0; i < order.size(); ++i) {
    CopyElements(indices, order[i] * rank, ctx.output(0), i * rank, rank);
    CopyElements(ctx.input(1), order[i], ctx.output(1), i, 1);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "SparseReorder(input_indices: int64, input_values: T, input_shape: int64)"
    " -> (output_indices: int64, output_values: T)")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_RETURN_IF_ERROR(CheckInputs(c));
      c.set_output(0, {c.input(0).dim(0), c.input(0).dim(1)});
      c.set_output(1, {c.input(1).dim(0)});
      return absl::OkStatus();
    })
    .Compute(Reorder);

// Replaces the -1 in `wanted`, if there is one, so that both shapes have as
// many elements.
absl::StatusOr<TensorShape> ResolveShape(const TensorShape& from,
                                         TensorShape wanted) {
  const auto is_negative = [](int64_t size) { return size < 0; };
  const int64_t total =
      std::ranges::any_of(from.dims(), is_negative) ? -1 : from.num_elements();
  TensorShape resolved = wanted;
  const int open = std::ranges::find(wanted.dims(), -1) - wanted.dims().begin();
  if (open < wanted.rank()) resolved.set_dim(open, 1);
  if (total >= 0 && std::ranges::none_of(resolved.dims(), is_negative)) {
    if (open < wanted.rank() && resolved.num_elements() > 0) {
      resolved.set_dim(open, total / resolved.num_elements());
    }
    if (resolved.num_elements() == total) return resolved;
  }
  return InvalidArgument("cannot reshape a sparse tensor of shape ", from,
                         " to ", wanted);
}

absl::Status ReshapeShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(CheckParts(c.input(0), {kUnknownDim}, c.input(1)));
  HR_ASSIGN_OR_RETURN(const TensorShape rank, c.WithRank(2, 1));
  c.set_output(0, {c.input(0).dim(0), rank.dim(0)});
  c.set_output(1, rank);
  PartialInts sizes = c.input_ints(2).value_or(PartialInts());
  if (c.input_constant(1) != nullptr && c.input_constant(2) != nullptr) {
    HR_ASSIGN_OR_RETURN(
        const TensorShape resolved,
        ResolveShape(TensorShape(c.input_constant(1)->flat<int64_t>()),
                     TensorShape(c.input_constant(2)->flat<int64_t>())));
    sizes.assign(resolved.dims().begin(), resolved.dims().end());
  }
  for (std::optional<int64_t>& size : sizes) {
    if (size < 0) size.reset();
  }
  c.set_output_ints(1, std::move(sizes));
  return absl::OkStatus();
}

absl::Status Reshape(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.AllocateInferred().status());
  const Tensor& indices = ctx.input(0);
  const TensorShape from(ctx.input(1).flat<int64_t>());
  HR_ASSIGN_OR_RETURN(
      const TensorShape to,
      ResolveShape(from, TensorShape(ctx.input(2).flat<int64_t>())));
  std::ranges::copy(to.dims(), ctx.output(1).mutable_flat<int64_t>().begin());
  if (ctx.output(0).size() == 0) return absl::OkStatus();
  int64_t* out = ctx.output(0).mutable_flat<int64_t>().data();
  for (int64_t i = 0; i < indices.dim(0); ++i, out += to.rank()) {
    int64_t position = PositionOf(IndexOf(indices, i).data(), from.dims());
    if (position < 0) {
      return BadIndex(i, IndexOf(indices, i),
                      absl::StrCat("is outside the shape ", from));
    }
    for (int axis = to.rank() - 1; axis >= 0; --axis) {
      out[axis] = position % to.dim(axis);
      position /= to.dim(axis);
    }
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64)"
    " -> (output_indices: int64, output_shape: int64)")
    .Shape(ReshapeShape)
    .Compute(Reshape);

Variant Pack(Tensor indices, Tensor values, Tensor dense_shape) {
  PackedTensors::Tensors parts(3);
  parts[0] = std::move(indices);
  parts[1] = std::move(values);
  parts[2] = std::move(dense_shape);
  return std::make_shared<PackedSparse>(std::move(parts));
}

// Where TensorFlow's ops have a last dimension of three variants for the parts
// of a sparse tensor, these three have one variant.
HR_REGISTER_OP(
    "SerializeSparse(sparse_indices: int64, sparse_values: T,"
    " sparse_shape: int64) -> (serialized_sparse: out_type)")
    .Attr("out_type: {variant}")
    .Shape([](InferenceContext& c) {
      c.set_output(0, {});
      return CheckInputs(c);
    })
    .Compute([](KernelContext& ctx) {
      ctx.output(0).SetScalar(Pack(ctx.input(0), ctx.input(1), ctx.input(2)));
      return absl::OkStatus();
    });

absl::Status SerializeManyShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(CheckInputs(c));
  HR_ASSIGN_OR_RETURN(const TensorShape dense, c.input_as_shape(2));
  if (dense.is_scalar()) return InvalidArgument("a scalar has no rows");
  c.set_output(0, {dense.dim(0)});
  return absl::OkStatus();
}

absl::Status SerializeMany(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * rows, ctx.AllocateInferred());
  const Tensor& indices = ctx.input(0);
  const int64_t rank = indices.dim(1) - 1;
  HR_ASSIGN_OR_RETURN(
      Tensor inner, Tensor::Allocate(DataType::kInt64, {indices.dim(0), rank}));
  for (int64_t i = 0, previous = 0; i < indices.dim(0); ++i) {
    const Ints index = IndexOf(indices, i);
    if (index[0] < previous || index[0] >= rows->size()) {
      return BadIndex(i, index, "is out of order or outside the shape");
    }
    previous = index[0];
    CopyElements(indices, i * (rank + 1) + 1, inner, i * rank, rank);
  }
  const Tensor row_shape = ctx.input(2).Rows(1, rank + 1);
  for (int64_t row = 0, end = 0; row < rows->size(); ++row) {
    const int64_t begin = end;
    while (end < indices.dim(0) && IndexOf(indices, end)[0] == row) ++end;
    rows->mutable_flat<Variant>()[row] =
        Pack(inner.Rows(begin, end), ctx.input(1).Rows(begin, end), row_shape);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "SerializeManySparse(sparse_indices: int64, sparse_values: T,"
    " sparse_shape: int64) -> (serialized_sparse: out_type)")
    .Attr("out_type: {variant}")
    .Shape(SerializeManyShape)
    .Compute(SerializeMany);

using Parts = absl::Span<const Tensor>;

absl::StatusOr<Parts> UnpackChecked(const Variant& variant, DataType dtype) {
  HR_ASSIGN_OR_RETURN(const Parts parts, Unpack<PackedSparse>(variant));
  if (parts.size() != 3 || parts[0].dtype() != DataType::kInt64 ||
      parts[1].dtype() != dtype || parts[2].dtype() != DataType::kInt64) {
    return InvalidArgument("the variant is no sparse tensor of dtype ", dtype);
  }
  HR_RETURN_IF_ERROR(
      CheckParts(parts[0].shape(), parts[1].shape(), parts[2].shape()));
  return parts;
}

// The dimensions of the batch come first, and then the largest of each item's.
absl::Status Stack(KernelContext& ctx, DataType dtype) {
  const Tensor& batch = ctx.input(0);
  const Ints outer = batch.shape().dims();
  TensorShape::Dims dims(outer.begin(), outer.end());
  std::vector<Parts> items;
  int64_t count = 0;
  for (const Variant& variant : batch.flat<Variant>()) {
    HR_ASSIGN_OR_RETURN(const Parts item, UnpackChecked(variant, dtype));
    if (items.empty()) dims.resize(outer.size() + item[2].size());
    if (dims.size() != outer.size() + item[2].size()) {
      return InvalidArgument("cannot stack sparse tensors of ranks ",
                             items[0][2].size(), " and ", item[2].size());
    }
    int64_t* largest = dims.data() + outer.size();
    for (int64_t size : item[2].flat<int64_t>()) {
      *largest = std::max(*largest, size);
      ++largest;
    }
    count += item[1].size();
    items.push_back(item);
  }
  if (const int rank = ctx.attr("shape").shape().rank();
      items.empty() && rank > batch.rank()) {
    dims.resize(rank);
  }
  HR_ASSIGN_OR_RETURN(absl::Span<int64_t> indices,
                      ctx.Allocate<int64_t>(0, {count, std::ssize(dims)}));
  HR_ASSIGN_OR_RETURN(Tensor * values, ctx.Allocate(1, {count}));
  int64_t* out = indices.data();
  TensorShape::Dims place(outer.size(), 0);
  int64_t offset = 0;
  for (Parts item : items) {
    for (int64_t i = 0; i < item[1].size(); ++i) {
      for (int64_t entry : place) *out++ = entry;
      for (int64_t entry : IndexOf(item[0], i)) *out++ = entry;
    }
    CopyElements(item[1], 0, *values, offset, item[1].size());
    offset += item[1].size();
    for (int axis = batch.rank() - 1; axis >= 0; --axis) {
      if (++place[axis] < outer[axis]) break;
      place[axis] = 0;
    }
  }
  ctx.set_output(2, Tensor::Vector<int64_t>(dims));
  return absl::OkStatus();
}

absl::Status Deserialize(KernelContext& ctx, const TensorShape& wanted) {
  const DataType dtype = ctx.node().output(1).spec.dtype;
  if (ctx.input(0).rank() > 0) {
    HR_RETURN_IF_ERROR(Stack(ctx, dtype));
  } else {
    HR_ASSIGN_OR_RETURN(const Parts parts,
                        UnpackChecked(ctx.input(0).scalar<Variant>(), dtype));
    for (int i = 0; i < 3; ++i) ctx.set_output(i, parts[i]);
  }
  if (!wanted.has_rank()) return absl::OkStatus();
  const Ints found = ctx.output(2).flat<int64_t>();
  if (!std::ranges::equal(found, wanted.dims(), [](int64_t size, int64_t want) {
        return want == kUnknownDim || size == want;
      })) {
    return InvalidArgument("the sparse tensor has shape ", TensorShape(found),
                           ", not ", wanted);
  }
  return absl::OkStatus();
}

absl::Status DeserializeShape(InferenceContext& c) {
  const TensorShape& shape = c.attr("shape").shape();
  c.set_output(0, {kUnknownDim, shape.rank()});
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {shape.rank()});
  if (!shape.has_rank()) return absl::OkStatus();
  PartialInts sizes;
  for (int64_t size : shape.dims()) {
    sizes.push_back(size < 0 ? std::nullopt : std::optional(size));
  }
  c.set_output_ints(2, std::move(sizes));
  return absl::OkStatus();
}

// `shape` is an addition to TensorFlow's op: what is known of the result's.
HR_REGISTER_OP(
    "DeserializeSparse(serialized_sparse: Tserialized) ->"
    " (sparse_indices: int64, sparse_values: dtype, sparse_shape: int64)")
    .Attr("Tserialized: {variant}")
    .Attr("shape: shape = unknown")
    .Shape(DeserializeShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [wanted = node.attr("shape").shape()](KernelContext& ctx) {
        return Deserialize(ctx, wanted);
      };
    });

}  // namespace
}  // namespace headrace
