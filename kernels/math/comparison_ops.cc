// Comparisons, and logic on bools and on bits.

#include <algorithm>
#include <functional>
#include <string_view>

#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/math/arithmetic.h"
#include "headrace/kernels/math/elementwise.h"

namespace headrace::math {
namespace {

constexpr TypeSet kBoolType = TypesOf(DataType::kBool);

HR_REGISTER_OP("Less(x: T, y: T) -> (z: bool)")
    .With(Binary<std::less<>, kRealTypes>);
HR_REGISTER_OP("LessEqual(x: T, y: T) -> (z: bool)")
    .With(Binary<std::less_equal<>, kRealTypes>);
HR_REGISTER_OP("Greater(x: T, y: T) -> (z: bool)")
    .With(Binary<std::greater<>, kRealTypes>);
HR_REGISTER_OP("GreaterEqual(x: T, y: T) -> (z: bool)")
    .With(Binary<std::greater_equal<>, kRealTypes>);

// Without `incompatible_shape_error`, tensors whose shapes do not broadcast are
// simply unequal, and the result is a scalar.
absl::Status EqualityShape(InferenceContext& c) {
  if (c.attr("incompatible_shape_error").b()) return BroadcastShape(c);
  const TensorShape& x = c.input(0);
  const TensorShape& y = c.input(1);
  const absl::StatusOr<TensorShape> shape = BroadcastShapes(x, y);
  bool certain = true;
  for (int axis = -std::min(x.rank(), y.rank()); axis < 0; ++axis) {
    const auto [smaller, larger] = std::minmax({x.dim(axis), y.dim(axis)});
    certain &= smaller != kUnknownDim || larger == 1;
  }
  c.set_output(
      0, certain ? shape.value_or(TensorShape()) : TensorShape::Unknown());
  return absl::OkStatus();
}

bool BroadcastsOrFails(const Node& node) {
  return node.attr("incompatible_shape_error").b() ||
         node.input(0).shape().is_scalar() || node.input(1).shape().is_scalar();
}

template <typename Compare>
void Equality(OpBuilder& op) {
  constexpr TypeSet kTypes = kPlainTypes | TypesOf(DataType::kString);
  RegisterLoop(op.def().name, [](const Node& node) {
    return BroadcastsOrFails(node)
               ? FindBinaryLoop(node, FindBinary<Compare, kTypes>)
               : std::nullopt;
  });
  op.Attr(TypeAttr(kTypes))
      .Attr("incompatible_shape_error: bool = true")
      .Traits(kElementwise)
      .Shape(EqualityShape)
      .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
        HR_ASSIGN_OR_RETURN(const BinaryFunction function,
                            FindBinary<Compare, kTypes>(node.input(0).dtype()));
        Kernel kernel = BinaryKernel(function);
        if (BroadcastsOrFails(node)) return kernel;
        return [kernel = std::move(kernel)](KernelContext& ctx) {
          if (BroadcastShapes(ctx.input(0).shape(), ctx.input(1).shape())
                  .ok()) {
            return kernel(ctx);
          }
          ctx.output(0).SetScalar(Compare()(false, true));
          return absl::OkStatus();
        };
      });
}

HR_REGISTER_OP("Equal(x: T, y: T) -> (z: bool)")
    .With(Equality<std::equal_to<>>);
HR_REGISTER_OP("NotEqual(x: T, y: T) -> (z: bool)")
    .With(Equality<std::not_equal_to<>>);

HR_REGISTER_OP("LogicalAnd(x: bool, y: bool) -> (z: bool)")
    .With(Binary<std::logical_and<>, kBoolType>);
HR_REGISTER_OP("LogicalOr(x: bool, y: bool) -> (z: bool)")
    .With(Binary<std::logical_or<>, kBoolType>);
HR_REGISTER_OP("LogicalNot(x: bool) -> (y: bool)")
    .With(Unary<std::logical_not<>, kBoolType>);

// Undoes C++'s promotion of narrow integers.
template <typename Operator>
struct Bitwise {
  template <typename T>
  T operator()(T x, auto... y) const {
    return Operator()(x, y...);
  }
};

// A count outside the type's width is clamped to it.
template <typename T>
int ShiftCount(T y) {
  return std::clamp<T>(y, 0, 8 * sizeof(T) - 1);
}

struct ShiftLeft {
  template <typename T>
  T operator()(T x, T y) const {
    return Wrapping(x) << ShiftCount(y);
  }
};

struct ShiftRight {
  template <typename T>
  T operator()(T x, T y) const {
    return x >> ShiftCount(y);
  }
};

HR_REGISTER_OP("BitwiseAnd(x: T, y: T) -> (z: T)")
    .With(Binary<Bitwise<std::bit_and<>>, kIntegerTypes>);
HR_REGISTER_OP("BitwiseOr(x: T, y: T) -> (z: T)")
    .With(Binary<Bitwise<std::bit_or<>>, kIntegerTypes>);
HR_REGISTER_OP("BitwiseXor(x: T, y: T) -> (z: T)")
    .With(Binary<Bitwise<std::bit_xor<>>, kIntegerTypes>);
HR_REGISTER_OP("Invert(x: T) -> (y: T)")
    .With(Unary<Bitwise<std::bit_not<>>, kIntegerTypes>);
HR_REGISTER_OP("LeftShift(x: T, y: T) -> (z: T)")
    .With(Binary<ShiftLeft, kIntegerTypes>);
HR_REGISTER_OP("RightShift(x: T, y: T) -> (z: T)")
    .With(Binary<ShiftRight, kIntegerTypes>);

}  // namespace
}  // namespace headrace::math
