#include "headrace/kernels/random/stream_kernels.h"

#include <cmath>
#include <limits>
#include <type_traits>

#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/array/run_copier.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/random/kernel_util.h"
#include "headrace/kernels/random/samplers.h"
#include "headrace/kernels/random/uniform_loops.h"

namespace headrace::sampling {
namespace {

// Has only as many bits as T holds, so that it cannot round up to 1.
template <typename T>
T UnitInterval(RandomStream& stream) {
  if constexpr (std::is_same_v<T, double>) {
    return stream.NextDouble();
  } else if constexpr (std::is_same_v<T, float>) {
    return stream.NextFloat();
  } else {
    constexpr int kSteps = std::is_same_v<T, Float16> ? 1 << 10 : 1 << 7;
    return T(static_cast<float>(stream.NextBelow(kSteps)) / kSteps);
  }
}

// Each element has a stream of its own, so that it does not depend on the
// parameters of the others.
template <auto kDraw, size_t... kParameter>
absl::Status SampleEach(KernelContext& ctx, RandomStream stream) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  HR_ASSIGN_OR_RETURN(const Parameters parameters,
                      ReadParameters(ctx, sizeof...(kParameter)));
  return math::ComputeAs(DataType::kFloat64, *out, [&](Tensor& result) {
    for (int64_t i = 0; i < result.size(); ++i) {
      RandomStream own(stream.At(i));
      result.mutable_flat<double>()[i] =
          kDraw(own, BroadcastAt(parameters[kParameter], result, i)...);
    }
    return absl::OkStatus();
  });
}

double BoundedNormal(RandomStream& stream, double mean, double stddev,
                     double low, double high) {
  if (!(stddev > 0)) return std::numeric_limits<double>::quiet_NaN();
  return mean + stddev * TruncatedNormal(stream, (low - mean) / stddev,
                                         (high - mean) / stddev);
}

}  // namespace

absl::Status SampleUniform(KernelContext& ctx, RandomStream stream) {
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  if (out->dtype() == DataType::kFloat32 && out->size() >= kManyDraws) {
    FillUnitFloats(stream, out->mutable_flat<float>());
    return absl::OkStatus();
  }
  return Dispatch<kFloatTypes>(out->dtype(), [&]<typename T>() {
    for (T& value : out->mutable_flat<T>()) value = UnitInterval<T>(stream);
    return absl::OkStatus();
  });
}

absl::Status SampleBits(KernelContext& ctx, RandomStream stream) {
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  return Dispatch<kIntegerTypes>(out->dtype(), [&]<typename T>() {
    for (T& value : out->mutable_flat<T>()) value = stream.Next();
    return absl::OkStatus();
  });
}

absl::Status SampleNormal(KernelContext& ctx, RandomStream stream) {
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  if (out->dtype() == DataType::kFloat64) {
    for (double& value : out->mutable_flat<double>()) {
      value = NormalPair(stream)[0];
    }
    return absl::OkStatus();
  }
  return math::ComputeAs(DataType::kFloat32, *out, [&](Tensor& floats) {
    FillNormal(stream, floats.mutable_flat<float>());
    return absl::OkStatus();
  });
}

absl::Status SampleTruncatedNormal(KernelContext& ctx, RandomStream stream) {
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  if (out->dtype() == DataType::kFloat32 && out->size() >= kManyDraws) {
    const absl::Span<float> values = out->mutable_flat<float>();
    FillNormal(stream, values);
    for (float& value : values) {
      if (std::abs(value) >= 2) value = TruncatedNormal(stream, -2, 2);
    }
    return absl::OkStatus();
  }
  return Dispatch<kFloatTypes>(out->dtype(), [&]<typename T>() {
    for (T& value : out->mutable_flat<T>()) {
      value = T(TruncatedNormal(stream, -2, 2));
    }
    return absl::OkStatus();
  });
}

absl::Status SampleRange(KernelContext& ctx, RandomStream stream) {
  HR_ASSIGN_OR_RETURN(const IntegerRange range, AllocateRange(ctx));
  Tensor& out = *range.out;
  return Dispatch<kIntegerTypes>(out.dtype(), [&]<typename T>() {
    if (sizeof(T) == sizeof(uint32_t) && out.size() >= kManyDraws) {
      FillRange(stream, range.first, range.count,
                {reinterpret_cast<uint32_t*>(out.mutable_data()),
                 static_cast<size_t>(out.size())});
      return absl::OkStatus();
    }
    for (T& value : out.mutable_flat<T>()) {
      value = range.first + stream.NextBelow(range.count);
    }
    return absl::OkStatus();
  });
}

absl::Status SampleBoundedNormal(KernelContext& ctx, RandomStream stream) {
  return SampleEach<BoundedNormal, 0, 1, 2, 3>(ctx, stream);
}

absl::Status SampleGamma(KernelContext& ctx, RandomStream stream) {
  return SampleEach<Gamma, 0>(ctx, stream);
}

absl::Status SamplePoisson(KernelContext& ctx, RandomStream stream) {
  return SampleEach<Poisson, 0>(ctx, stream);
}

absl::Status SampleBinomial(KernelContext& ctx, RandomStream stream) {
  return SampleEach<Binomial, 0, 1>(ctx, stream);
}

absl::Status SampleCategorical(KernelContext& ctx, RandomStream stream) {
  return PickClasses(ctx, [&] { return stream.NextDouble(); });
}

// Fisher and Yates's shuffle, inside out so that it also copies.
absl::Status Shuffle(KernelContext& ctx, RandomStream stream) {
  const Tensor& value = ctx.input(0);
  if (value.rank() == 0 || value.size() == 0) {
    ctx.set_output(0, value);
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, value.shape()));
  const int64_t rows = value.dim(0);
  WithRunCopier(value.dtype(), value.size() / rows, [&](auto copy) {
    const char* const from = value.data();
    char* const to = out->mutable_data();
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t j = stream.NextBelow(i + 1);
      if (j != i) copy(to + j * copy.bytes, to + i * copy.bytes);
      copy(from + i * copy.bytes, to + j * copy.bytes);
    }
  });
  return absl::OkStatus();
}

}  // namespace headrace::sampling
