#include "headrace/framework/shape_inference.h"

#include <algorithm>

#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

// Integers are followed because they may be sizes, and a shape has few.
constexpr int64_t kMaxPartialInts = 2 * kMaxRank;

}  // namespace

absl::Status InferenceContext::InferStatically(const Node& node,
                                               absl::Span<ValueInfo> outputs) {
  InferenceContext context(node);
  context.infos_ = outputs;
  HR_RETURN_IF_ERROR(context.Run());
  for (const ValueInfo& output : outputs) {
    if (output.spec.shape.rank() > kMaxRank) {
      return InvalidArgument("a tensor may have at most ", kMaxRank,
                             " dimensions, not ", output.spec.shape.rank());
    }
  }
  return absl::OkStatus();
}

absl::Status InferenceContext::InferFromValues(
    const Node& node, absl::Span<const Tensor* const> inputs,
    absl::Span<TensorShape> shapes) {
  InferenceContext context(node);
  context.values_ = inputs;
  context.shapes_ = shapes;
  return context.Run();
}

absl::Status InferenceContext::Run() {
  const ShapeFunction& function = node_.op().shape_function;
  return function ? function(*this) : absl::OkStatus();
}

const TensorShape& InferenceContext::input(int index) const {
  return values_.empty() ? node_.input(index).shape() : values_[index]->shape();
}

const Tensor* InferenceContext::input_constant(int index) const {
  return values_.empty() ? node_.input(index).constant() : values_[index];
}

std::optional<int64_t> InferenceContext::input_int(int index) const {
  const Tensor* value = input_constant(index);
  if (value == nullptr || value->size() != 1 ||
      !IsIn(value->dtype(), kIndexTypes)) {
    return std::nullopt;
  }
  return IndexAt(*value, 0);
}

std::optional<PartialInts> InferenceContext::input_ints(int index) const {
  const TensorShape& shape = input(index);
  const int64_t size = shape.num_elements();
  if (!IsIn(input_dtype(index), kIndexTypes) || shape.rank() > 1 || size < 0 ||
      size > kMaxPartialInts) {
    return std::nullopt;
  }
  PartialInts ints(size);
  if (const Tensor* value = input_constant(index)) {
    for (int64_t i = 0; i < size; ++i) ints[i] = IndexAt(*value, i);
    return ints;
  }
  return node_.input(index).info().ints.value_or(ints);
}

absl::StatusOr<TensorShape> InferenceContext::input_as_shape(int index) const {
  HR_ASSIGN_OR_RETURN(const TensorShape sizes, WithRank(index, 1));
  if (sizes.dim(0) > kMaxRank) {
    return InvalidArgument("a tensor may have at most ", kMaxRank,
                           " dimensions, not ", sizes.dim(0));
  }
  const std::optional<PartialInts> ints = input_ints(index);
  if (!ints) return TensorShape::Unknown();
  TensorShape shape;
  for (const std::optional<int64_t>& size : *ints) {
    if (size.value_or(0) < 0) {
      return InvalidArgument("a size must not be negative, got ", *size);
    }
    shape.AddDim(size.value_or(kUnknownDim));
  }
  return shape;
}

absl::Status InferenceContext::RankError(int index, std::string_view relation,
                                         int rank) const {
  std::string_view name;
  for (const ArgDef& arg : node_.op().inputs) {
    if (node_.input_range(arg.name).begin <= index) name = arg.name;
  }
  return InvalidArgument("'", name, "' must have rank ", relation, rank,
                         ", but has shape ", input(index));
}

absl::StatusOr<TensorShape> InferenceContext::WithRank(int index,
                                                       int rank) const {
  const TensorShape& shape = input(index);
  if (!shape.has_rank()) return TensorShape::UnknownOfRank(rank);
  if (shape.rank() != rank) return RankError(index, "", rank);
  return shape;
}

absl::StatusOr<TensorShape> InferenceContext::WithRankAtLeast(int index,
                                                              int rank) const {
  const TensorShape& shape = input(index);
  if (shape.has_rank() && shape.rank() < rank) {
    return RankError(index, "at least ", rank);
  }
  return shape;
}

absl::StatusOr<TensorShape> InferenceContext::WithRankAtMost(int index,
                                                             int rank) const {
  const TensorShape& shape = input(index);
  if (shape.rank() > rank) return RankError(index, "at most ", rank);
  return shape;
}

void InferenceContext::set_output(int index, TensorShape shape) {
  (infos_.empty() ? shapes_[index] : infos_[index].spec.shape) =
      std::move(shape);
}

void InferenceContext::set_output_spec(int index, TensorSpec spec) {
  if (!infos_.empty()) infos_[index].spec.element = std::move(spec.element);
  set_output(index, std::move(spec.shape));
}

void InferenceContext::set_output_ints(int index, PartialInts ints) {
  if (infos_.empty()) return;
  const TensorSpec& spec = infos_[index].spec;
  if (IsIn(spec.dtype, kIndexTypes) && spec.shape.rank() <= 1 &&
      spec.shape.num_elements() == static_cast<int64_t>(ints.size())) {
    infos_[index].ints = std::move(ints);
  }
}

void InferenceContext::set_output_info(int index, const ValueInfo& info) {
  if (infos_.empty()) {
    shapes_[index] = info.spec.shape;
  } else {
    infos_[index] = info;
  }
}

absl::Status UnchangedShape(InferenceContext& c) {
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, c.input(0));
  return absl::OkStatus();
}

absl::Status ScalarShape(InferenceContext& c) {
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, TensorShape());
  return absl::OkStatus();
}

absl::Status BroadcastShape(InferenceContext& c) {
  TensorShape shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    HR_ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, c.input(i)));
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, shape);
  return absl::OkStatus();
}

absl::StatusOr<TensorShape> BroadcastShapes(const TensorShape& a,
                                            const TensorShape& b) {
  if (!a.has_rank() || !b.has_rank()) return TensorShape::Unknown();
  TensorShape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    const int64_t x = a.dim(axis);
    const int64_t y = b.dim(axis);
    if (x == 1 || (x == kUnknownDim && y != 1)) {
      result.set_dim(axis, y);
    } else if (y == 1 || y == kUnknownDim || x == y) {
      result.set_dim(axis, x);
    } else {
      return InvalidArgument("shapes ", a, " and ", b, " do not broadcast");
    }
  }
  return result;
}

absl::StatusOr<int> CanonicalAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("axis ", axis, " is out of range for rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int64_t AddDims(int64_t a, int64_t b) {
  int64_t sum;
  return a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum) ? kUnknownDim
                                                              : sum;
}

int64_t MultiplyDims(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product;
  return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? kUnknownDim
                                                                  : product;
}

}  // namespace headrace
