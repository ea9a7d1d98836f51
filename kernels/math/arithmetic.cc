// Sums, products, quotients and extrema of two or more tensors.

#include "headrace/kernels/math/arithmetic.h"

#include <cmath>
#include <string_view>

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/math/batching_rules.h"

namespace headrace::math {
namespace {

constexpr TypeSet kAddableTypes = kNumberTypes | TypesOf(DataType::kString);

struct Division {
  static constexpr std::string_view kError = "integer division by zero";
  static bool Accepts(auto y) { return y != 0; }
};

// The smallest integer over -1 overflows, and traps on x86.
template <typename T>
bool IsMinusOne(T y) {
  return std::is_signed_v<T> && y == T(-1);
}

// Rounds toward zero. No vector unit divides integers, but a float with eight
// bits to spare gives the exact quotient.
template <std::integral T>
T Quotient(T x, T y) {
  if (IsMinusOne(y)) return Negate()(x);
  using Float = std::conditional_t<sizeof(T) <= 2, float, double>;
  return sizeof(T) == 8
             ? x / y
             : static_cast<T>(static_cast<Float>(x) / static_cast<Float>(y));
}

template <std::integral T>
T Remainder(T x, T y) {
  return Subtract()(x, Multiply()(Quotient(x, y), y));
}

struct Divide : Division {
  static constexpr BinaryLoop kFloatLoop = DivideFloats;
  template <typename T>
  T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      return Quotient(x, y);
    } else {
      return x / y;
    }
  }
};

struct TruncateDivide : Division {
  template <std::integral T>
  T operator()(T x, T y) const {
    return Quotient(x, y);
  }
  template <std::floating_point T>
  T operator()(T x, T y) const {
    return std::trunc(x / y);
  }
};

// Has the sign of `x`.
struct TruncateModulo : Division {
  template <std::integral T>
  T operator()(T x, T y) const {
    return Remainder(x, y);
  }
  template <std::floating_point T>
  T operator()(T x, T y) const {
    return std::fmod(x, y);
  }
};

struct FloorDivide : Division {
  template <std::integral T>
  T operator()(T x, T y) const {
    return Quotient(x, y) - (Remainder(x, y) != 0 && (x < 0) != (y < 0));
  }
  template <std::floating_point T>
  T operator()(T x, T y) const {
    return std::floor(x / y);
  }
};

// Has the sign of `y`.
struct FloorModulo : Division {
  template <typename T>
  T operator()(T x, T y) const {
    const T rest = TruncateModulo()(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
  }
};

HR_REGISTER_OP("Add(x: T, y: T) -> (z: T)").With(Binary<Add, kAddableTypes>);
HR_REGISTER_OP("AddV2(x: T, y: T) -> (z: T)").With(Binary<Add, kAddableTypes>);
HR_REGISTER_OP("Sub(x: T, y: T) -> (z: T)")
    .With(Binary<Subtract, kNumberTypes>);
HR_REGISTER_OP("Mul(x: T, y: T) -> (z: T)")
    .With(Binary<Multiply, kNumberTypes>);
HR_REGISTER_OP("Div(x: T, y: T) -> (z: T)").With(Binary<Divide, kNumberTypes>);
HR_REGISTER_OP("RealDiv(x: T, y: T) -> (z: T)")
    .With(Binary<Divide, kNumberTypes>);
HR_REGISTER_OP("TruncateDiv(x: T, y: T) -> (z: T)")
    .With(Binary<TruncateDivide, kRealTypes>);
HR_REGISTER_OP("TruncateMod(x: T, y: T) -> (z: T)")
    .With(Binary<TruncateModulo, kRealTypes>);
HR_REGISTER_OP("Mod(x: T, y: T) -> (z: T)")
    .With(Binary<TruncateModulo, kRealTypes>);
HR_REGISTER_OP("FloorDiv(x: T, y: T) -> (z: T)")
    .With(Binary<FloorDivide, kRealTypes>);
HR_REGISTER_OP("FloorMod(x: T, y: T) -> (z: T)")
    .With(Binary<FloorModulo, kRealTypes>);
HR_REGISTER_OP("Minimum(x: T, y: T) -> (z: T)")
    .With(Binary<Minimum, kRealTypes>);
HR_REGISTER_OP("Maximum(x: T, y: T) -> (z: T)")
    .With(Binary<Maximum, kRealTypes>);

absl::Status AddNShape(InferenceContext& c) {
  if (c.num_inputs() == 0) return InvalidArgument("there is nothing to add");
  TensorShape shape = TensorShape::Unknown();
  for (int i = 0; i < c.num_inputs(); ++i) {
    HR_ASSIGN_OR_RETURN(shape, shape.Merge(c.input(i)));
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status AddN(KernelContext& ctx) {
  if (ctx.num_inputs() == 1) {
    ctx.set_output(0, ctx.input(0));
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(Tensor * sum, ctx.AllocateInferred());
  HR_ASSIGN_OR_RETURN(const BinaryLoop add,
                      FindFoldLoop(Fold::kSum, sum->dtype()));
  for (int i = 1; i < ctx.num_inputs(); ++i) {
    Broadcast(add, i == 1 ? ctx.input(0) : *sum, ctx.input(i), *sum);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("AddN(inputs: N*T) -> (sum: T)")
    .Attr("T: number")
    .Shape(AddNShape)
    .Batching(batching::AllStacked)
    .Compute(AddN);

absl::Status ClipByValueShape(InferenceContext& c) {
  for (int i : {1, 2}) {
    if (c.input(i).rank() > 0 && !c.input(i).IsCompatibleWith(c.input(0))) {
      return InvalidArgument("a limit must be a scalar or have shape ",
                             c.input(0), ", not ", c.input(i));
    }
  }
  return UnchangedShape(c);
}

absl::Status ClipByValue(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  HR_ASSIGN_OR_RETURN(const BinaryLoop minimum,
                      FindFoldLoop(Fold::kMinimum, out->dtype()));
  HR_ASSIGN_OR_RETURN(const BinaryLoop maximum,
                      FindFoldLoop(Fold::kMaximum, out->dtype()));
  Broadcast(minimum, ctx.input(0), ctx.input(2), *out);
  Broadcast(maximum, *out, ctx.input(1), *out);
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> (output: T)")
    .Attr("T: real")
    .Shape(ClipByValueShape)
    .Batching(batching::Clip)
    .Compute(ClipByValue);

}  // namespace

String Add::operator()(const String& x, const String& y) const {
  return String(absl::StrCat(std::string_view(x), std::string_view(y)));
}

absl::StatusOr<BinaryLoop> FindFoldLoop(Fold fold, DataType dtype) {
  // In the order of Fold.
  constexpr BinaryFinder kFinders[] = {
      FindBinary<Add, kAddableTypes>, FindBinary<Multiply, kNumberTypes>,
      FindBinary<Minimum, kRealTypes>, FindBinary<Maximum, kRealTypes>};
  HR_ASSIGN_OR_RETURN(const BinaryFunction function,
                      kFinders[static_cast<int>(fold)](dtype));
  return function.loop;
}

}  // namespace headrace::math
