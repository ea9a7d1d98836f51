#include "headrace/kernels/random/philox_kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <type_traits>
#include <utility>

#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/random/kernel_util.h"
#include "headrace/kernels/random/philox_draws.h"
#include "headrace/kernels/random/philox_loops.h"
#include "headrace/kernels/random/philox_samplers.h"

namespace headrace::sampling {
namespace {

// Sets each element to `convert` of the words that are its own: two if T has 64
// bits, and else one.
template <typename T, typename Convert>
void ConvertWords(const Philox& philox, absl::Span<T> out, Convert convert) {
  constexpr size_t kWords = sizeof(T) == 8 ? 2 : 1;
  if (out.size() == 1) {
    out[0] = convert(philox.At(0).data());
    return;
  }
  constexpr size_t kChunk = 512;
  uint32_t words[kChunk * kWords];
  for (size_t first = 0; first < out.size(); first += kChunk) {
    const absl::Span<T> chunk = out.subspan(first, kChunk);
    FillWords(Skip(philox, first * kWords / 4), {words, chunk.size() * kWords});
    for (size_t i = 0; i < chunk.size(); ++i) {
      chunk[i] = convert(words + i * kWords);
    }
  }
}

template <typename T>
auto BitsOf(const uint32_t* words) {
  if constexpr (sizeof(T) == 8) {
    return Philox::Join(words[0], words[1]);
  } else {
    return words[0];
  }
}

// As many elements as a block would give form a group, which has a stretch of
// the sequence to itself.
template <typename Real>
void FillTruncatedNormal(const Philox& philox, absl::Span<Real> out) {
  constexpr uint64_t kBlocksPerElement = 64;
  for (size_t first = 0; first < out.size(); first += kPerBlock<Real>) {
    const size_t end = std::min(first + kPerBlock<Real>, out.size());
    size_t next = first;
    for (uint64_t block = first * kBlocksPerElement; next < end; ++block) {
      const auto units = UnitsOf<Real>(philox.At(block));
      for (size_t i = 0; i < units.size() && next < end; i += 2) {
        for (const Real x : BoxMuller(units[i], units[i + 1])) {
          if (std::abs(x) < 2 && next < end) out[next++] = x;
        }
      }
    }
  }
}

// Sets each element to `draw(index, parameters...)`. The elements that have the
// same parameters have consecutive indices.
template <size_t... kParameter, typename Draw>
absl::Status SampleEach(KernelContext& ctx, const Draw& draw) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  HR_ASSIGN_OR_RETURN(const Parameters parameters,
                      ReadParameters(ctx, sizeof...(kParameter)));
  return math::ComputeAs(DataType::kFloat64, *out, [&](Tensor& result) {
    const absl::Span<double> values = result.mutable_flat<double>();
    const int64_t period = ParameterPeriod(parameters, result);
    uint64_t index = 0;
    for (int64_t first = 0; first < period; ++first) {
      const double own[] = {
          BroadcastAt(parameters[kParameter], result, first)...};
      for (int64_t i = first; i < result.size(); i += period) {
        values[i] = draw(index++, own[kParameter]...);
      }
    }
    return absl::OkStatus();
  });
}

double LargestCount(DataType dtype) {
  if (dtype == DataType::kFloat16) return 65504;
  if (dtype == DataType::kInt32) return std::numeric_limits<int32_t>::max();
  if (dtype == DataType::kInt64) return 0x1p63;
  if (dtype == DataType::kFloat64) return std::numeric_limits<double>::max();
  return std::numeric_limits<float>::max();
}

template <typename T>
double RoundTo(double x) {
  return static_cast<T>(x);
}

// Fisher and Yates's shuffle, from the front.
template <typename T>
void ShuffleInPlace(const Philox& philox, absl::Span<T> items) {
  constexpr size_t kChunk = 512;
  uint32_t words[kChunk];
  for (size_t first = 0; first < items.size(); first += kChunk) {
    const size_t size = std::min(kChunk, items.size() - first);
    FillWords(Skip(philox, first / 4), {words, size});
    for (size_t i = first; i < first + size; ++i) {
      std::swap(items[i], items[i + words[i - first] % (items.size() - i)]);
    }
  }
}

}  // namespace

absl::Status SampleUniform(KernelContext& ctx, const Philox& philox) {
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  if (out->dtype() == DataType::kFloat32 && out->size() >= kManyDraws) {
    FillUnitFloats(philox, out->mutable_flat<float>());
    return absl::OkStatus();
  }
  return Dispatch<kFloatTypes>(out->dtype(), [&]<typename T>() {
    ConvertWords(philox, out->mutable_flat<T>(), [](const uint32_t* words) {
      if constexpr (std::is_same_v<T, double>) {
        return UnitDouble(words[0], words[1]);
      } else {
        return Unit<T>(words[0]);
      }
    });
    return absl::OkStatus();
  });
}

absl::Status SampleBits(KernelContext& ctx, const Philox& philox) {
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  return Dispatch<kIntegerTypes>(out->dtype(), [&]<typename T>() {
    ConvertWords(philox, out->mutable_flat<T>(),
                 [](const uint32_t* words) { return BitsOf<T>(words); });
    return absl::OkStatus();
  });
}

absl::Status SampleRange(KernelContext& ctx, const Philox& philox) {
  HR_ASSIGN_OR_RETURN(const IntegerRange range, AllocateRange(ctx));
  Tensor& out = *range.out;
  return Dispatch<kIntegerTypes>(out.dtype(), [&]<typename T>() {
    if (sizeof(T) == sizeof(uint32_t) && out.size() >= kManyDraws) {
      FillRange(philox, range.first, range.count,
                {reinterpret_cast<uint32_t*>(out.mutable_data()),
                 static_cast<size_t>(out.size())});
      return absl::OkStatus();
    }
    ConvertWords(philox, out.mutable_flat<T>(), [range](const uint32_t* words) {
      return range.first + BitsOf<T>(words) % range.count;
    });
    return absl::OkStatus();
  });
}

absl::Status SampleNormal(KernelContext& ctx, const Philox& philox) {
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  if (out->dtype() == DataType::kFloat64) {
    const absl::Span<double> values = out->mutable_flat<double>();
    for (size_t i = 0; i < values.size(); i += 2) {
      std::copy_n(NormalsOf<double>(philox.At(i / 2)).begin(),
                  std::min<size_t>(2, values.size() - i), &values[i]);
    }
    return absl::OkStatus();
  }
  return math::ComputeAs(DataType::kFloat32, *out, [&](Tensor& floats) {
    FillNormal(philox, floats.mutable_flat<float>());
    return absl::OkStatus();
  });
}

absl::Status SampleTruncatedNormal(KernelContext& ctx, const Philox& philox) {
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  if (out->dtype() == DataType::kFloat64) {
    FillTruncatedNormal(philox, out->mutable_flat<double>());
    return absl::OkStatus();
  }
  return math::ComputeAs(DataType::kFloat32, *out, [&](Tensor& floats) {
    FillTruncatedNormal(philox, floats.mutable_flat<float>());
    return absl::OkStatus();
  });
}

absl::Status SampleGamma(KernelContext& ctx, const Philox& philox) {
  return SampleEach<0>(ctx, [&](uint64_t index, double alpha) {
    return GammaAt(philox, index, alpha);
  });
}

absl::Status SamplePoisson(KernelContext& ctx, const Philox& philox) {
  const double largest = LargestCount(ctx.node().output(0).spec.dtype);
  return SampleEach<0>(ctx, [&](uint64_t index, double rate) {
    return PoissonAt(philox, index, rate, largest);
  });
}

absl::Status SampleBinomial(KernelContext& ctx, const Philox& philox) {
  const DataType dtype = ctx.input(ctx.num_inputs() - 1).dtype();
  const auto round = dtype == DataType::kFloat16   ? RoundTo<Float16>
                     : dtype == DataType::kFloat32 ? RoundTo<float>
                                                   : RoundTo<double>;
  return SampleEach<0, 1>(ctx, [&](uint64_t index, double count, double p) {
    return BinomialAt(philox, index, count, p, round);
  });
}

absl::Status SampleCategorical(KernelContext& ctx, const Philox& philox) {
  PhiloxReader reader(philox);
  return PickClasses(ctx, [&] { return reader.NextDouble(); });
}

absl::Status Shuffle(KernelContext& ctx, const Philox& philox) {
  const Tensor& value = ctx.input(0);
  if (value.rank() == 0 || value.size() == 0) {
    ctx.set_output(0, value);
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, value.shape()));
  const int64_t rows = value.dim(0);
  const int64_t width = value.size() / rows;
  HR_ASSIGN_OR_RETURN(Tensor scratch,
                      Tensor::Allocate(DataType::kInt64, {rows}));
  const absl::Span<int64_t> order = scratch.mutable_flat<int64_t>();
  std::iota(order.begin(), order.end(), 0);
  ShuffleInPlace(philox, order);
  for (int64_t i = 0; i < rows; ++i) {
    CopyElements(value, order[i] * width, *out, i * width, width);
  }
  return absl::OkStatus();
}

}  // namespace headrace::sampling
