// What the elementwise ops share. Each op and dtype contributes one loop over
// contiguous arrays; broadcasting and allocation are compiled once, here.

#ifndef HEADRACE_KERNELS_MATH_ELEMENTWISE_H_
#define HEADRACE_KERNELS_MATH_ELEMENTWISE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/statusor.h"
#include "headrace/framework/compiler/elementwise_loop.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/for_this_cpu.h"

namespace headrace::math {

inline constexpr TypeSet kInexactTypes = kFloatTypes | kComplexTypes;
inline constexpr TypeSet kWideFloatTypes = kFloatTypes & ~kHalfTypes;

// In both kinds of loop, `out` is either one of the inputs or apart from them.
using UnaryLoop = void (*)(const void* x, void* out, int64_t size);
// Returns false if an element of `y` is outside the function's domain.
using BinaryLoop = bool (*)(const void* x, const void* y, void* out,
                            int64_t size);

// A function of two arguments, for one dtype.
struct BinaryFunction {
  BinaryLoop loop = nullptr;
  // An optional shortcut for two scalars.
  bool (*on_scalars)(const Tensor& x, const Tensor& y, Tensor& out) = nullptr;
  // Why these returned false.
  std::string_view error = "";
  bool is_costly = false;  // As in ElementwiseLoop.
};

// Fills `out`, whose shape the operands broadcast to. It may be one of them.
// Returns false as soon as `loop` does.
bool Broadcast(BinaryLoop loop, const Tensor& x, const Tensor& y, Tensor& out);

Kernel UnaryKernel(UnaryLoop loop);
Kernel BinaryKernel(BinaryFunction function);

// Declares the attribute T, traits, shape and kernel of an elementwise op.
using UnaryFinder = absl::StatusOr<UnaryLoop> (*)(DataType);
using BinaryFinder = absl::StatusOr<BinaryFunction> (*)(DataType);
void DefineUnary(OpBuilder& op, TypeSet types, UnaryFinder find,
                 bool is_costly = false);
void DefineBinary(OpBuilder& op, TypeSet types, BinaryFinder find);

// The loop of a node that can be fused.
std::optional<ElementwiseLoop> FindBinaryLoop(const Node& node,
                                              BinaryFinder find);

// The declaration of an attribute T that allows `types`.
std::string TypeAttr(TypeSet types);

// The rest makes loops from a function object F on ComputeType<T>. It may have:
//
//   static constexpr UnaryLoop or BinaryLoop kFloatLoop   replaces float's loop
//   static bool Accepts(T y), with kError                 limits integer `y`
//   static constexpr bool kCostly                         calls a library

template <typename F>
inline constexpr bool kIsCostly = requires { requires F::kCostly; };

template <typename F, typename T>
inline constexpr bool kVectorizes =
    !kIsCostly<F> && IsIn(kDataTypeOf<T>, kVectorTypes);

template <typename F, typename T, typename Body>
HR_LOOP void ForEachElement(int64_t size, Body body) {
  if constexpr (kVectorizes<F, T>) {
    ForEachIndex(size, body);
  } else {
    for (int64_t i = 0; i < size; ++i) body(i);
  }
}

// A 16-bit float is computed in float, and then stored as it came.
template <typename T, typename Result>
using Stored =
    std::conditional_t<std::is_same_v<Result, ComputeType<T>>, T, Result>;

template <typename F, typename T>
HR_LOOP void MapUnary(const void* x, void* out, int64_t size) {
  using Out = Stored<T, std::invoke_result_t<F, ComputeType<T>>>;
  ForEachElement<F, T>(size, [=](int64_t i) {
    const ComputeType<T> value = static_cast<const T*>(x)[i];
    static_cast<Out*>(out)[i] = Out(F()(value));
  });
}

template <typename F, typename T>
using BinaryResult =
    Stored<T, std::invoke_result_t<F, ComputeType<T>, ComputeType<T>>>;

template <typename F, typename T>
HR_LOOP bool MapBinary(const void* x, const void* y, void* out, int64_t size) {
  using Out = BinaryResult<F, T>;
  if constexpr (std::is_integral_v<T> && requires { F::kError; }) {
    T refused = 0;
    for (int64_t i = 0; i < size; ++i) {
      refused |= !F::Accepts(static_cast<const T*>(y)[i]);
    }
    if (refused != 0) return false;
  }
  ForEachElement<F, T>(size, [=](int64_t i) {
    const ComputeType<T>& a = static_cast<const T*>(x)[i];
    const ComputeType<T>& b = static_cast<const T*>(y)[i];
    static_cast<Out*>(out)[i] = Out(F()(a, b));
  });
  return true;
}

template <typename F, typename T>
bool MapScalars(const Tensor& x, const Tensor& y, Tensor& out) {
  BinaryResult<F, T> result;
  if (!MapBinary<F, T>(x.data(), y.data(), &result, 1)) return false;
  out.SetScalar(result);
  return true;
}

template <typename Loop, typename F, typename T>
Loop LoopOf() {
  if constexpr (std::is_same_v<T, float> && requires { F::kFloatLoop; }) {
    return F::kFloatLoop;
  } else if constexpr (std::is_same_v<Loop, UnaryLoop>) {
    return ForThisCpu<&MapUnary<F, T>, kVectorizes<F, T>>();
  } else {
    return ForThisCpu<&MapBinary<F, T>, kVectorizes<F, T>>();
  }
}

template <typename F, TypeSet kTypes>
absl::StatusOr<UnaryLoop> FindUnary(DataType dtype) {
  UnaryLoop loop = nullptr;
  HR_RETURN_IF_ERROR(Dispatch<kTypes>(dtype, [&]<typename T>() {
    loop = LoopOf<UnaryLoop, F, T>();
    return absl::OkStatus();
  }));
  return loop;
}

template <typename F, TypeSet kTypes>
absl::StatusOr<BinaryFunction> FindBinary(DataType dtype) {
  constexpr TypeSet kCommonScalars =
      kIndexTypes | TypesOf(DataType::kFloat32, DataType::kBool);
  BinaryFunction function = {.is_costly = kIsCostly<F>};
  if constexpr (requires { F::kError; }) function.error = F::kError;
  HR_RETURN_IF_ERROR(Dispatch<kTypes>(dtype, [&]<typename T>() {
    function.loop = LoopOf<BinaryLoop, F, T>();
    if constexpr (IsIn(kDataTypeOf<T>, kCommonScalars)) {
      function.on_scalars = MapScalars<F, T>;
    }
    return absl::OkStatus();
  }));
  return function;
}

// For OpBuilder::With.
template <typename F, TypeSet kTypes>
void Unary(OpBuilder& op) {
  DefineUnary(op, kTypes, FindUnary<F, kTypes>, kIsCostly<F>);
}
template <typename F, TypeSet kTypes>
void Binary(OpBuilder& op) {
  DefineBinary(op, kTypes, FindBinary<F, kTypes>);
}

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_ELEMENTWISE_H_
