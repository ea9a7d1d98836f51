// Fourier transforms along the last axis.

#include <algorithm>
#include <complex>
#include <type_traits>
#include <variant>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/signal/fourier.h"
#include "headrace/kernels/signal/frame_fourier.h"

namespace headrace::spectral {
namespace {

enum class Kind { kForward, kInverse, kFromReal, kToReal };

int64_t BinsOfReal(int64_t length) {
  return length <= 0 ? length : length / 2 + 1;
}

absl::Status ComplexShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRankAtLeast(0, 1).status());
  return UnchangedShape(c);
}

template <Kind kKind>
absl::Status RealShape(InferenceContext& c) {
  const DataType real = c.attr("Treal").type();
  const DataType complex = c.attr("Tcomplex").type();
  if (2 * DataTypeSize(real) != DataTypeSize(complex)) {
    return AsTypeError(
        InvalidArgument("the parts of a ", complex, " are not ", real));
  }
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRankAtLeast(0, 1));
  if (!c.input(1).IsCompatibleWith({1})) {
    return InvalidArgument("'fft_length' must have shape [1], not ",
                           c.input(1));
  }
  if (c.input_int(1).value_or(0) < 0) {
    return InvalidArgument("'fft_length' must not be negative, got ",
                           *c.input_int(1));
  }
  const int64_t length = c.input_int(1).value_or(kUnknownDim);
  shape.set_dim(-1, kKind == Kind::kToReal ? length : BinsOfReal(length));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// Keeps the plan of the last call, since the next will likely have its length.
class LastPlan final : public KernelScratch {
 public:
  template <typename Plan>
  Plan& Get(int length) {
    Plan* plan = std::get_if<Plan>(&plan_);
    if (plan != nullptr && plan->length() == length) return *plan;
    return plan_.emplace<Plan>(length);
  }

 private:
  std::variant<std::monostate, Fourier<float>, Fourier<double>, FrameFourier>
      plan_;
};

// A row of the input is cut to what the transform needs, or padded with zeros.
template <Kind kKind, typename T>
absl::Status TransformRows(KernelContext& ctx, int64_t length, Tensor& out) {
  using In = std::conditional_t<kKind == Kind::kFromReal, T, std::complex<T>>;
  using Out = std::conditional_t<kKind == Kind::kToReal, T, std::complex<T>>;
  if (length > Fourier<T>::kMaxLength) {
    return InvalidArgument("a transform may have at most ",
                           Fourier<T>::kMaxLength, " points, not ", length);
  }
  Fourier<T>& fourier = ctx.scratch<LastPlan>().Get<Fourier<T>>(length);
  const Tensor& input = ctx.input(0);
  const int64_t needed = kKind == Kind::kToReal ? BinsOfReal(length) : length;
  HR_ASSIGN_OR_RETURN(Tensor padded, Zeros(input.dtype(), {needed}));
  for (int64_t row = 0; row < out.size() / out.dim(-1); ++row) {
    HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
    const In* from = input.flat<In>().data() + row * input.dim(-1);
    if (input.dim(-1) < needed) {
      std::copy_n(from, input.dim(-1), padded.mutable_flat<In>().begin());
      from = padded.flat<In>().data();
    }
    Out* to = &out.mutable_flat<Out>()[row * out.dim(-1)];
    if constexpr (kKind == Kind::kForward || kKind == Kind::kFromReal) {
      fourier.Forward(from, to);
    } else {
      fourier.Inverse(from, to);
    }
  }
  return absl::OkStatus();
}

absl::Status TransformFrames(KernelContext& ctx, int length, Tensor& out) {
  constexpr int64_t kRowsPerStep = 1024;
  FrameFourier& fourier = ctx.scratch<LastPlan>().Get<FrameFourier>(length);
  const int64_t width = ctx.input(0).dim(-1);
  const int64_t rows = out.size() / out.dim(-1);
  for (int64_t row = 0; row < rows; row += kRowsPerStep) {
    HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
    fourier.Forward(ctx.input(0).flat<float>().data() + row * width,
                    std::min(kRowsPerStep, rows - row), width,
                    &out.mutable_flat<Complex64>()[row * out.dim(-1)]);
  }
  return absl::OkStatus();
}

template <Kind kKind>
absl::Status Transform(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  if (out->size() == 0) return absl::OkStatus();
  const int64_t length =
      kKind == Kind::kFromReal ? IndexAt(ctx.input(1), 0) : out->dim(-1);
  // The choice must not depend on the number of rows, or their bits would.
  if (ctx.input(0).dtype() == DataType::kFloat32 &&
      FrameFourier::Supports(length)) {
    return TransformFrames(ctx, length, *out);
  }
  return IsIn(out->dtype(), TypesOf(DataType::kFloat32, DataType::kComplex64))
             ? TransformRows<kKind, float>(ctx, length, *out)
             : TransformRows<kKind, double>(ctx, length, *out);
}

HR_REGISTER_OP("FFT(input: Tcomplex) -> (output: Tcomplex)")
    .Attr("Tcomplex: complex = complex64")
    .Shape(ComplexShape)
    .Traits(kWorthCaching)
    .Compute(Transform<Kind::kForward>);
HR_REGISTER_OP("IFFT(input: Tcomplex) -> (output: Tcomplex)")
    .Attr("Tcomplex: complex = complex64")
    .Shape(ComplexShape)
    .Traits(kWorthCaching)
    .Compute(Transform<Kind::kInverse>);
HR_REGISTER_OP("RFFT(input: Treal, fft_length: int32) -> (output: Tcomplex)")
    .Attr("Treal: {float32, float64} = float32")
    .Attr("Tcomplex: complex = complex64")
    .Shape(RealShape<Kind::kFromReal>)
    .Traits(kWorthCaching)
    .Compute(Transform<Kind::kFromReal>);
HR_REGISTER_OP("IRFFT(input: Tcomplex, fft_length: int32) -> (output: Treal)")
    .Attr("Treal: {float32, float64} = float32")
    .Attr("Tcomplex: complex = complex64")
    .Shape(RealShape<Kind::kToReal>)
    .Traits(kWorthCaching)
    .Compute(Transform<Kind::kToReal>);

}  // namespace
}  // namespace headrace::spectral
