#include "headrace/kernels/math/cast.h"

#include <algorithm>
#include <optional>

#include "headrace/framework/compiler/broadcast_reader.h"
#include "headrace/framework/compiler/elementwise_loop.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/math/elementwise.h"
#include "headrace/kernels/math/simd_loops.h"

namespace headrace::math {
namespace {

template <typename From, typename To>
HR_LOOP void ConvertAll(const void* x, void* out, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    static_cast<To*>(out)[i] = Convert<To>(static_cast<const From*>(x)[i]);
  }
}

// The loops that are written by hand.
template <typename From, typename To>
constexpr UnaryLoop kCastLoop = nullptr;
template <>
constexpr UnaryLoop kCastLoop<uint8_t, float> = BytesToFloats;
template <>
constexpr UnaryLoop kCastLoop<float, uint8_t> = FloatsToBytes;
template <>
constexpr UnaryLoop kCastLoop<float, BFloat16> = FloatsToBFloat16s;
template <>
constexpr UnaryLoop kCastLoop<float, Float16> = FloatsToFloat16s;
template <>
constexpr UnaryLoop kCastLoop<Float16, float> = Float16sToFloats;

template <typename From, typename To>
UnaryLoop CastLoop();

// A 16-bit float is converted through float in any case.
template <typename From, typename To>
void ConvertThroughFloat(const void* x, void* out, int64_t size) {
  const UnaryLoop widen = CastLoop<From, float>(),
                  narrow = CastLoop<float, To>();
  alignas(64) float tile[kTileSize];
  for (int64_t done = 0; done < size; done += kTileSize) {
    const int64_t count = std::min(kTileSize, size - done);
    widen(static_cast<const From*>(x) + done, tile, count);
    narrow(tile, static_cast<To*>(out) + done, count);
  }
}

template <typename From, typename To>
UnaryLoop CastLoop() {
  constexpr TypeSet kBoth = TypesOf(kDataTypeOf<From>, kDataTypeOf<To>);
  // Scans and sounds come as 16-bit integers, and spectra need complex numbers.
  constexpr bool kIsCommon =
      IsIn(kDataTypeOf<From>,
           kVectorTypes | TypesOf(DataType::kInt16, DataType::kUint16)) &&
      IsIn(kDataTypeOf<To>, kVectorTypes | TypesOf(DataType::kComplex64));
  if constexpr (kCastLoop<From, To> != nullptr) {
    return kCastLoop<From, To>;
  } else if constexpr ((kBoth & kHalfTypes) != 0 &&
                       !IsIn(DataType::kFloat32, kBoth) &&
                       !std::is_same_v<From, To>) {
    return ConvertThroughFloat<From, To>;
  } else {
    return ForThisCpu<&ConvertAll<From, To>, kIsCommon>();
  }
}

absl::StatusOr<UnaryLoop> FindCastLoop(DataType from, DataType to) {
  UnaryLoop loop = nullptr;
  const absl::Status status = Dispatch<kPlainTypes>(from, [&]<typename From>() {
    return Dispatch<kPlainTypes>(to, [&]<typename To>() {
      loop = CastLoop<From, To>();
      return absl::OkStatus();
    });
  });
  if (status.ok()) return loop;
  return Unimplemented("cannot cast ", from, " to ", to,
                       "; strings.to_number and strings.as_string convert "
                       "between text and numbers");
}

absl::Status CastShape(InferenceContext& c) {
  c.set_output(0, c.input(0));
  if (std::optional<PartialInts> ints = c.input_ints(0)) {
    if (c.attr("DstT").type() == DataType::kInt32) {
      for (std::optional<int64_t>& entry : *ints) {
        if (entry) entry = static_cast<int32_t>(*entry);
      }
    }
    c.set_output_ints(0, *std::move(ints));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeCast(const Node& node) {
  const DataType from = node.attr("SrcT").type();
  const DataType to = node.attr("DstT").type();
  if (from == to) {
    return [](KernelContext& ctx) {
      ctx.set_output(0, ctx.input(0));
      return absl::OkStatus();
    };
  }
  if (node.attr("Truncate").b()) {
    return Unimplemented(
        "floats are always rounded, so Truncate must be false");
  }
  HR_ASSIGN_OR_RETURN(const UnaryLoop loop, FindCastLoop(from, to));
  return UnaryKernel(loop);
}

std::optional<ElementwiseLoop> CastLoopOf(const Node& node) {
  const DataType from = node.attr("SrcT").type();
  const DataType to = node.attr("DstT").type();
  const absl::StatusOr<UnaryLoop> loop = FindCastLoop(from, to);
  if (!loop.ok() || from == to || node.attr("Truncate").b()) return {};
  return ElementwiseLoop{.unary = *loop};
}

[[maybe_unused]] const bool kCastIsFused = RegisterLoop("Cast", CastLoopOf);

HR_REGISTER_OP("Cast(x: SrcT) -> (y: DstT)")
    .Attr("Truncate: bool = false")
    .Traits(kElementwise | kInfallible)
    .Shape(CastShape)
    .Factory(MakeCast);

}  // namespace

absl::StatusOr<Tensor> Cast(const Tensor& tensor, DataType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  HR_ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(dtype, tensor.shape()));
  HR_RETURN_IF_ERROR(CastInto(tensor, out));
  return out;
}

absl::Status CastInto(const Tensor& from, Tensor& to) {
  HR_ASSIGN_OR_RETURN(const UnaryLoop loop,
                      FindCastLoop(from.dtype(), to.dtype()));
  loop(from.data(), to.mutable_data(), from.size());
  return absl::OkStatus();
}

absl::Status ComputeAs(DataType dtype, Tensor& out,
                       absl::FunctionRef<absl::Status(Tensor&)> compute) {
  if (out.size() == 0) return absl::OkStatus();
  if (out.dtype() == dtype) return compute(out);
  HR_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(dtype, out.shape()));
  HR_RETURN_IF_ERROR(compute(result));
  return CastInto(result, out);
}

absl::Status ComputeWidened(
    KernelContext& ctx,
    absl::FunctionRef<absl::Status(const Tensor& x, Tensor& out)> compute) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  HR_ASSIGN_OR_RETURN(const Tensor x,
                      Cast(ctx.input(0), ComputeDataType(out->dtype())));
  return ComputeAs(x.dtype(), *out,
                   [&](Tensor& result) { return compute(x, result); });
}

}  // namespace headrace::math
