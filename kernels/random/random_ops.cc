// The random ops. Each distribution is written once, as a function of a stream,
// and is registered for each way that an op may get its stream.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>
#include <type_traits>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/random/samplers.h"
#include "headrace/kernels/random/uniform_loops.h"

namespace headrace::sampling {
namespace {

// Sets the output of a random op.
using Sampler = absl::Status (*)(KernelContext& ctx, RandomStream stream);
using ShapeRule = absl::Status (*)(InferenceContext& c);

// An op that draws from its seed attributes and the element's position.
auto Stateful(ShapeRule shape, Sampler sample) {
  return [=](OpBuilder& op) {
    op.Attr("seed: int = 0")
        .Attr("seed2: int = 0")
        .Traits(kRandom)
        .Shape(shape)
        .Factory([sample](const Node& node) -> absl::StatusOr<Kernel> {
          const Seeds seeds = {node.attr("seed").i(), node.attr("seed2").i()};
          return [sample, seeds](KernelContext& ctx) {
            return sample(ctx, ctx.Random(seeds));
          };
        });
  };
}

absl::Status CheckPair(const TensorShape& seed) {
  if (seed.IsCompatibleWith({2})) return absl::OkStatus();
  return InvalidArgument("'seed' must have shape [2], not ", seed);
}

absl::StatusOr<uint64_t> KeyOfSeed(const Tensor& seed) {
  HR_RETURN_IF_ERROR(CheckPair(seed.shape()));
  return MixKeys(IndexAt(seed, 0), IndexAt(seed, 1));
}

// An op that is a function of its input `seed`.
auto Seeded(ShapeRule shape, Sampler sample) {
  return [=](OpBuilder& op) {
    op.Attr("Tseed: index = int64")
        .Shape([shape](InferenceContext& c) {
          HR_RETURN_IF_ERROR(
              CheckPair(c.input(c.node().input_range("seed").begin)));
          return shape(c);
        })
        .Factory([sample](const Node& node) -> absl::StatusOr<Kernel> {
          const int seed = node.input_range("seed").begin;
          return [sample, seed](KernelContext& ctx) -> absl::Status {
            HR_ASSIGN_OR_RETURN(const uint64_t key, KeyOfSeed(ctx.input(seed)));
            return sample(ctx, RandomStream(key));
          };
        });
  };
}

// An op that is a function of inputs 1 and 2, a key and a counter. Given those
// of StatelessRandomGetKeyCounter, it draws as its Seeded form does. There is
// one generator, whichever the input `alg` names.
auto Keyed(ShapeRule shape, Sampler sample) {
  return [=](OpBuilder& op) {
    op.Shape(shape).Factory([sample](const Node&) -> absl::StatusOr<Kernel> {
      return [sample](KernelContext& ctx) -> absl::Status {
        HR_ASSIGN_OR_RETURN(uint64_t key, ctx.ScalarInput<uint64_t>(1));
        uint64_t counter = 0;
        for (const uint64_t word : ctx.input(2).flat<uint64_t>()) {
          if (counter != 0 || word != 0) counter = MixKeys(counter, word);
        }
        return sample(ctx, RandomStream(key ^ counter));
      };
    });
  };
}

HR_REGISTER_OP(
    "StatelessRandomGetKeyCounter(seed: Tseed) -> (key: uint64, counter: "
    "uint64)")
    .Attr("Tseed: index = int64")
    .Shape([](InferenceContext& c) {
      c.set_output(0, {1});
      c.set_output(1, {2});
      return CheckPair(c.input(0));
    })
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const uint64_t key, KeyOfSeed(ctx.input(0)));
      ctx.set_output(0, Tensor::Vector<uint64_t>({key}));
      ctx.set_output(1, Tensor::Vector<uint64_t>({0, 0}));
      return absl::OkStatus();
    });

// Distributions without parameters.

absl::Status GivenShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.input_as_shape(0));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// AllocateInferred for GivenShape, with a shortcut for the usual single draw.
absl::StatusOr<Tensor*> AllocateGiven(KernelContext& ctx) {
  const Tensor& sizes = ctx.input(0);
  if (sizes.rank() == 1 && sizes.size() == 0) return ctx.Allocate(0, {});
  return ctx.AllocateInferred();
}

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

// Fewer draws than this are not worth a call to a vector loop.
constexpr int64_t kManyDraws = 16;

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
  return Dispatch<kFloatTypes>(out->dtype(), [&]<typename T>() {
    for (T& value : out->mutable_flat<T>()) {
      value = T(TruncatedNormal(stream, -2, 2));
    }
    return absl::OkStatus();
  });
}

// Integers in a range, whose ends are the last two inputs.

absl::Status RangeShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(c.num_inputs() - 2, 0).status());
  HR_RETURN_IF_ERROR(c.WithRank(c.num_inputs() - 1, 0).status());
  return GivenShape(c);
}

absl::Status SampleRange(KernelContext& ctx, RandomStream stream) {
  const Tensor& minval = ctx.input(ctx.num_inputs() - 2);
  const Tensor& maxval = ctx.input(ctx.num_inputs() - 1);
  if (minval.rank() != 0 || maxval.rank() != 0) {
    return ctx.InferShapes().status();
  }
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  return Dispatch<kIntegerTypes>(out->dtype(), [&]<typename T>() {
    const T low = minval.scalar<T>();
    const T high = maxval.scalar<T>();
    if (low >= high && out->size() != 0) {
      return InvalidArgument("minval must be less than maxval, got ", +low,
                             " and ", +high);
    }
    const uint64_t first = low;
    const uint64_t count = static_cast<uint64_t>(high) - first;
    if (sizeof(T) == sizeof(uint32_t) && out->size() >= kManyDraws) {
      FillRange(stream, first, count,
                {reinterpret_cast<uint32_t*>(out->mutable_data()),
                 static_cast<size_t>(out->size())});
      return absl::OkStatus();
    }
    for (T& value : out->mutable_flat<T>()) {
      value = first + stream.NextBelow(count);
    }
    return absl::OkStatus();
  });
}

// Distributions whose parameters are the last kCount inputs.

// The given shape counts the draws for each value of the one parameter.
absl::Status DrawsPerParameterShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape draws, c.input_as_shape(0));
  c.set_output(0, draws.Concatenate(c.input(1)));
  return absl::OkStatus();
}

// The given shape is the result's, and the parameters broadcast to it.
template <int kCount>
absl::Status BroadcastParametersShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.input_as_shape(0));
  for (int i = c.num_inputs() - kCount; i < c.num_inputs(); ++i) {
    const absl::StatusOr<TensorShape> joint =
        BroadcastShapes(shape, c.input(i));
    if (!joint.ok() || !joint->IsCompatibleWith(shape)) {
      return InvalidArgument("a parameter of shape ", c.input(i),
                             " does not broadcast to ", shape);
    }
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// The element of a float64 tensor that broadcasts to element `index` of `out`.
double BroadcastAt(const Tensor& parameter, const Tensor& out, int64_t index) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (int axis = -1; axis >= -parameter.rank(); --axis) {
    offset += index % parameter.dim(axis) * stride;
    stride *= parameter.dim(axis);
    index /= out.dim(axis);
  }
  return parameter.flat<double>()[offset];
}

// Each element has a stream of its own, so that it does not depend on the
// parameters of the others.
template <int kCount, auto kDraw>
absl::Status SampleEach(KernelContext& ctx, RandomStream stream) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  std::array<Tensor, kCount> parameters;
  for (int i = 0; i < kCount; ++i) {
    HR_ASSIGN_OR_RETURN(parameters[i],
                        math::Cast(ctx.input(ctx.num_inputs() - kCount + i),
                                   DataType::kFloat64));
  }
  return math::ComputeAs(DataType::kFloat64, *out, [&](Tensor& result) {
    for (int64_t i = 0; i < result.size(); ++i) {
      RandomStream own(stream.At(i));
      result.mutable_flat<double>()[i] = std::apply(
          [&](const auto&... each) {
            return kDraw(own, BroadcastAt(each, result, i)...);
          },
          parameters);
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

// Classes, with probabilities given by rows of logits.

absl::Status CategoricalShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape logits, c.WithRank(0, 2));
  HR_RETURN_IF_ERROR(c.WithRank(1, 0).status());
  if (c.input_int(1).value_or(0) < 0) {
    return InvalidArgument("num_samples must not be negative, got ",
                           *c.input_int(1));
  }
  c.set_output(0, {logits.dim(0), c.input_int(1).value_or(kUnknownDim)});
  return absl::OkStatus();
}

// Turns logits into running sums of weights. What is not finite weighs nothing.
void AccumulateWeights(absl::Span<const double> logits,
                       absl::Span<double> sums) {
  double largest = std::numeric_limits<double>::lowest();
  for (const double logit : logits) {
    if (std::isfinite(logit)) largest = std::max(largest, logit);
  }
  double sum = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    if (std::isfinite(logits[i])) sum += std::exp(logits[i] - largest);
    sums[i] = sum;
  }
}

absl::Status SampleCategorical(KernelContext& ctx, RandomStream stream) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  HR_ASSIGN_OR_RETURN(const Tensor logits,
                      math::Cast(ctx.input(0), DataType::kFloat64));
  const int64_t classes = logits.dim(1);
  if (classes == 0) return InvalidArgument("there must be at least one class");
  return math::ComputeAs(
      DataType::kInt64, *out, [&](Tensor& result) -> absl::Status {
        HR_ASSIGN_OR_RETURN(Tensor scratch,
                            Tensor::Allocate(DataType::kFloat64, {classes}));
        const absl::Span<double> sums = scratch.mutable_flat<double>();
        int64_t* next = result.mutable_flat<int64_t>().data();
        for (int64_t row = 0; row < result.dim(0); ++row) {
          AccumulateWeights(
              logits.flat<double>().subspan(row * classes, classes), sums);
          for (int64_t i = 0; i < result.dim(1); ++i) {
            const double point = stream.NextDouble() * sums.back();
            *next++ = std::upper_bound(sums.begin(), sums.end(), point) -
                      sums.begin();
          }
        }
        return absl::OkStatus();
      });
}

// Fisher and Yates's shuffle, inside out so that it also copies.
absl::Status Shuffle(KernelContext& ctx, RandomStream stream) {
  const Tensor& value = ctx.input(0);
  if (value.rank() == 0 || value.size() == 0) {
    ctx.set_output(0, value);
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, value.shape()));
  const int64_t width = value.size() / value.dim(0);
  for (int64_t i = 0; i < value.dim(0); ++i) {
    const int64_t j = stream.NextBelow(i + 1);
    if (j != i) CopyElements(*out, j * width, *out, i * width, width);
    CopyElements(value, i * width, *out, j * width, width);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("RandomUniform(shape: T) -> (output: dtype)")
    .Attr("T: index")
    .Attr("dtype: floating")
    .With(Stateful(GivenShape, SampleUniform));
HR_REGISTER_OP(
    "StatelessRandomUniform(shape: T, seed: Tseed) -> (output: dtype)")
    .Attr("T: index = int32")
    .Attr("dtype: floating = float32")
    .With(Seeded(GivenShape, SampleUniform));
HR_REGISTER_OP(
    "StatelessRandomUniformV2(shape: Tshape, key: uint64, counter: uint64, "
    "alg: int32) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: floating = float32")
    .With(Keyed(GivenShape, SampleUniform));

HR_REGISTER_OP("RandomStandardNormal(shape: T) -> (output: dtype)")
    .Attr("T: index")
    .Attr("dtype: floating")
    .With(Stateful(GivenShape, SampleNormal));
HR_REGISTER_OP(
    "StatelessRandomNormal(shape: T, seed: Tseed) -> (output: dtype)")
    .Attr("T: index = int32")
    .Attr("dtype: floating = float32")
    .With(Seeded(GivenShape, SampleNormal));
HR_REGISTER_OP(
    "StatelessRandomNormalV2(shape: Tshape, key: uint64, counter: uint64, alg: "
    "int32) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: floating = float32")
    .With(Keyed(GivenShape, SampleNormal));

HR_REGISTER_OP("TruncatedNormal(shape: T) -> (output: dtype)")
    .Attr("T: index")
    .Attr("dtype: floating")
    .With(Stateful(GivenShape, SampleTruncatedNormal));
HR_REGISTER_OP(
    "StatelessTruncatedNormal(shape: T, seed: Tseed) -> (output: dtype)")
    .Attr("T: index = int32")
    .Attr("dtype: floating = float32")
    .With(Seeded(GivenShape, SampleTruncatedNormal));
HR_REGISTER_OP(
    "StatelessTruncatedNormalV2(shape: Tshape, key: uint64, counter: uint64, "
    "alg: int32) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: floating = float32")
    .With(Keyed(GivenShape, SampleTruncatedNormal));

HR_REGISTER_OP(
    "RandomUniformInt(shape: T, minval: Tout, maxval: Tout) -> (output: Tout)")
    .Attr("T: index")
    .Attr("Tout: index")
    .With(Stateful(RangeShape, SampleRange));
HR_REGISTER_OP(
    "StatelessRandomUniformInt(shape: T, seed: Tseed, minval: dtype, maxval: "
    "dtype) -> (output: dtype)")
    .Attr("T: index")
    .Attr("dtype: integer")
    .With(Seeded(RangeShape, SampleRange));
HR_REGISTER_OP(
    "StatelessRandomUniformIntV2(shape: Tshape, key: uint64, counter: uint64, "
    "alg: int32, minval: dtype, maxval: dtype) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: integer")
    .With(Keyed(RangeShape, SampleRange));
HR_REGISTER_OP(
    "StatelessRandomUniformFullInt(shape: T, seed: Tseed) -> (output: dtype)")
    .Attr("T: index = int32")
    .Attr("dtype: integer = uint64")
    .With(Seeded(GivenShape, SampleBits));
HR_REGISTER_OP(
    "StatelessRandomUniformFullIntV2(shape: Tshape, key: uint64, counter: "
    "uint64, alg: int32) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: integer = uint64")
    .With(Keyed(GivenShape, SampleBits));

HR_REGISTER_OP("RandomGamma(shape: S, alpha: T) -> (output: T)")
    .Attr("S: index")
    .Attr("T: floating")
    .With(Stateful(DrawsPerParameterShape, SampleEach<1, Gamma>));
HR_REGISTER_OP(
    "StatelessRandomGammaV2(shape: T, seed: Tseed, alpha: dtype) -> (output: "
    "dtype)")
    .Attr("T: index")
    .Attr("dtype: floating")
    .With(Seeded(BroadcastParametersShape<1>, SampleEach<1, Gamma>));
HR_REGISTER_OP(
    "StatelessRandomGammaV3(shape: shape_dtype, key: uint64, counter: uint64, "
    "alg: int32, alpha: dtype) -> (output: dtype)")
    .Attr("shape_dtype: index = int32")
    .Attr("dtype: floating")
    .With(Keyed(BroadcastParametersShape<1>, SampleEach<1, Gamma>));

HR_REGISTER_OP("RandomPoissonV2(shape: S, rate: R) -> (output: dtype)")
    .Attr("S: index")
    .Attr("R: {floating, index} = float64")
    .Attr("dtype: {floating, index} = int64")
    .With(Stateful(DrawsPerParameterShape, SampleEach<1, Poisson>));
HR_REGISTER_OP(
    "StatelessRandomPoisson(shape: T, seed: Tseed, lam: Rtype) -> (output: "
    "dtype)")
    .Attr("T: index")
    .Attr("Rtype: {floating, index}")
    .Attr("dtype: {floating, index}")
    .With(Seeded(BroadcastParametersShape<1>, SampleEach<1, Poisson>));
HR_REGISTER_OP(
    "StatelessRandomBinomial(shape: S, seed: Tseed, counts: T, probs: T) -> "
    "(output: dtype)")
    .Attr("S: index")
    .Attr("T: {floating, index} = float64")
    .Attr("dtype: {floating, index} = int64")
    .With(Seeded(BroadcastParametersShape<2>, SampleEach<2, Binomial>));
HR_REGISTER_OP(
    "StatelessParameterizedTruncatedNormal(shape: S, seed: Tseed, means: "
    "dtype, stddevs: dtype, minvals: dtype, maxvals: dtype) -> (output: dtype)")
    .Attr("S: index")
    .Attr("dtype: floating")
    .With(Seeded(BroadcastParametersShape<4>, SampleEach<4, BoundedNormal>));

HR_REGISTER_OP(
    "Multinomial(logits: T, num_samples: int32) -> (output: output_dtype)")
    .Attr("T: real")
    .Attr("output_dtype: index = int64")
    .With(Stateful(CategoricalShape, SampleCategorical));
HR_REGISTER_OP(
    "StatelessMultinomial(logits: T, num_samples: int32, seed: Tseed) -> "
    "(output: output_dtype)")
    .Attr("T: real")
    .Attr("output_dtype: index = int64")
    .With(Seeded(CategoricalShape, SampleCategorical));

HR_REGISTER_OP("RandomShuffle(value: T) -> (output: T)")
    .With(Stateful(UnchangedShape, Shuffle));
HR_REGISTER_OP(
    "StatelessShuffle(value: T, key: uint64, counter: uint64, alg: int32) -> "
    "(output: T)")
    .With(Keyed(UnchangedShape, Shuffle));

}  // namespace
}  // namespace headrace::sampling
