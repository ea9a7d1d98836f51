// The random ops: their signatures, their shapes, and the three ways in which
// one may get its generator.

#include <cstdint>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/seeds.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/random/philox_kernels.h"
#include "headrace/kernels/random/seeds.h"
#include "headrace/kernels/random/stream_kernels.h"

namespace headrace::sampling {
namespace {

using ShapeRule = absl::Status (*)(InferenceContext& c);
using StreamKernel = absl::Status (*)(KernelContext& ctx, RandomStream stream);

// What the stateless ops of one distribution share.
struct Distribution {
  ShapeRule shape;
  absl::Status (*sample)(KernelContext& ctx, const Philox& philox);
  StreamKernel sample_format_1;
};

uint64_t KindOf(const Node& node) {
  uint64_t kind = DrawKind(node.op().name);
  for (const int64_t own : IntsOfAttr(node, kKindAttr))
    kind = MixKeys(kind, own);
  return kind;
}

// An op that draws from its seed attributes and the element's position.
auto Stateful(ShapeRule shape, StreamKernel sample) {
  return [=](OpBuilder& op) {
    op.Attr("seed: int = 0")
        .Attr("seed2: int = 0")
        .Traits(kRandom)
        .Shape(shape)
        .Factory([sample](const Node& node) -> absl::StatusOr<Kernel> {
          const Seeds seeds = {node.attr("seed").i(), node.attr("seed2").i()};
          return [sample, seeds, kind = KindOf(node)](KernelContext& ctx) {
            return sample(ctx, ctx.Random(seeds, kind));
          };
        });
  };
}

// An op that is a function of its input `seed`.
auto Seeded(Distribution distribution) {
  return [=](OpBuilder& op) {
    op.Attr("Tseed: index = int64")
        .Traits(kDrawsFromSeed)
        .Shape([distribution](InferenceContext& c) {
          HR_RETURN_IF_ERROR(
              CheckSeedShape(c.input(c.node().input_range("seed").begin)));
          return distribution.shape(c);
        })
        .Factory([distribution](const Node& node) -> absl::StatusOr<Kernel> {
          return [distribution, index = node.input_range("seed").begin,
                  format_1 = HasFormat1(node)](KernelContext& ctx) {
            const Tensor& seed = ctx.input(index);
            HR_RETURN_IF_ERROR(CheckSeed(seed));
            return format_1 ? distribution.sample_format_1(
                                  ctx, RandomStream(Format1Key(seed)))
                            : distribution.sample(ctx, PhiloxOf(seed));
          };
        });
  };
}

// From the inputs `key`, `counter` and `alg`.
absl::StatusOr<Philox> KeyedPhilox(const KernelContext& ctx) {
  constexpr int32_t kPhilox = 1, kThreeFry = 2, kAutoSelect = 3;
  HR_ASSIGN_OR_RETURN(const int32_t alg, ctx.ScalarInput<int32_t>(3));
  if (alg == kThreeFry) {
    return Unimplemented("alg 2 (ThreeFry) is not supported; use 1 (Philox)");
  }
  if (alg != kPhilox && alg != kAutoSelect) {
    return InvalidArgument("alg must be 1 (Philox) or 3 (automatic), not ",
                           alg);
  }
  HR_ASSIGN_OR_RETURN(const uint64_t key, ctx.ScalarInput<uint64_t>(1));
  const Tensor& counter = ctx.input(2);
  if (counter.rank() != 1 || counter.size() < 2) {
    return InvalidArgument(
        "'counter' must be a vector of at least 2 numbers, but has shape ",
        counter.shape());
  }
  return Philox{key, counter.flat<uint64_t>()[0], counter.flat<uint64_t>()[1]};
}

absl::StatusOr<RandomStream> KeyedFormat1Stream(const KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const uint64_t key, ctx.ScalarInput<uint64_t>(1));
  uint64_t counter = 0;
  for (const uint64_t word : ctx.input(2).flat<uint64_t>()) {
    if (counter != 0 || word != 0) counter = MixKeys(counter, word);
  }
  return RandomStream(key ^ counter);
}

// An op that is a function of inputs 1 and 2, a key and a counter. Given those
// of StatelessRandomGetKeyCounter, it draws as its Seeded form does.
auto Keyed(Distribution distribution) {
  return [=](OpBuilder& op) {
    op.Traits(kDrawsFromSeed)
        .Shape(distribution.shape)
        .Factory([distribution](const Node& node) -> absl::StatusOr<Kernel> {
          if (HasFormat1(node)) {
            return [distribution](KernelContext& ctx) -> absl::Status {
              HR_ASSIGN_OR_RETURN(const RandomStream stream,
                                  KeyedFormat1Stream(ctx));
              return distribution.sample_format_1(ctx, stream);
            };
          }
          return [distribution](KernelContext& ctx) -> absl::Status {
            HR_ASSIGN_OR_RETURN(const Philox philox, KeyedPhilox(ctx));
            return distribution.sample(ctx, philox);
          };
        });
  };
}

absl::StatusOr<Kernel> MakeGetKeyCounter(const Node& node) {
  return [format_1 = HasFormat1(node)](KernelContext& ctx) {
    const Tensor& seed = ctx.input(0);
    HR_RETURN_IF_ERROR(CheckSeed(seed));
    const Philox start = format_1 ? Philox{Format1Key(seed)} : PhiloxOf(seed);
    ctx.set_output(0, Tensor::Vector<uint64_t>({start.key}));
    ctx.set_output(
        1, Tensor::Vector<uint64_t>({start.counter_low, start.counter_high}));
    return absl::OkStatus();
  };
}

HR_REGISTER_OP(
    "StatelessRandomGetKeyCounter(seed: Tseed) -> (key: uint64, counter: "
    "uint64)")
    .Attr("Tseed: index = int64")
    .Traits(kDrawsFromSeed)
    .Shape([](InferenceContext& c) {
      c.set_output(0, {1});
      c.set_output(1, {2});
      return CheckSeedShape(c.input(0));
    })
    .Factory(MakeGetKeyCounter);

// Distributions without parameters.

absl::Status GivenShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.input_as_shape(0));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// Integers in a range, whose ends are the last two inputs.

absl::Status RangeShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(c.num_inputs() - 2, 0).status());
  HR_RETURN_IF_ERROR(c.WithRank(c.num_inputs() - 1, 0).status());
  return GivenShape(c);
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

constexpr Distribution kUniform = {GivenShape, SampleUniform, SampleUniform};
constexpr Distribution kBits = {GivenShape, SampleBits, SampleBits};
constexpr Distribution kRange = {RangeShape, SampleRange, SampleRange};
constexpr Distribution kNormal = {GivenShape, SampleNormal, SampleNormal};
constexpr Distribution kTruncatedNormal = {GivenShape, SampleTruncatedNormal,
                                           SampleTruncatedNormal};
constexpr Distribution kBoundedNormal = {
    BroadcastParametersShape<4>, SampleBoundedNormal, SampleBoundedNormal};
constexpr Distribution kGamma = {BroadcastParametersShape<1>, SampleGamma,
                                 SampleGamma};
constexpr Distribution kPoisson = {BroadcastParametersShape<1>, SamplePoisson,
                                   SamplePoisson};
constexpr Distribution kBinomial = {BroadcastParametersShape<2>, SampleBinomial,
                                    SampleBinomial};
constexpr Distribution kCategorical = {CategoricalShape, SampleCategorical,
                                       SampleCategorical};
constexpr Distribution kShuffle = {UnchangedShape, Shuffle, Shuffle};

HR_REGISTER_OP("RandomUniform(shape: T) -> (output: dtype)")
    .Attr("T: index")
    .Attr("dtype: floating")
    .With(Stateful(GivenShape, SampleUniform));
HR_REGISTER_OP(
    "StatelessRandomUniform(shape: T, seed: Tseed) -> (output: dtype)")
    .Attr("T: index = int32")
    .Attr("dtype: floating = float32")
    .With(Seeded(kUniform));
HR_REGISTER_OP(
    "StatelessRandomUniformV2(shape: Tshape, key: uint64, counter: uint64, "
    "alg: int32) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: floating = float32")
    .With(Keyed(kUniform));

HR_REGISTER_OP("RandomStandardNormal(shape: T) -> (output: dtype)")
    .Attr("T: index")
    .Attr("dtype: floating")
    .With(Stateful(GivenShape, SampleNormal));
HR_REGISTER_OP(
    "StatelessRandomNormal(shape: T, seed: Tseed) -> (output: dtype)")
    .Attr("T: index = int32")
    .Attr("dtype: floating = float32")
    .With(Seeded(kNormal));
HR_REGISTER_OP(
    "StatelessRandomNormalV2(shape: Tshape, key: uint64, counter: uint64, alg: "
    "int32) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: floating = float32")
    .With(Keyed(kNormal));

HR_REGISTER_OP("TruncatedNormal(shape: T) -> (output: dtype)")
    .Attr("T: index")
    .Attr("dtype: floating")
    .With(Stateful(GivenShape, SampleTruncatedNormal));
HR_REGISTER_OP(
    "StatelessTruncatedNormal(shape: T, seed: Tseed) -> (output: dtype)")
    .Attr("T: index = int32")
    .Attr("dtype: floating = float32")
    .With(Seeded(kTruncatedNormal));
HR_REGISTER_OP(
    "StatelessTruncatedNormalV2(shape: Tshape, key: uint64, counter: uint64, "
    "alg: int32) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: floating = float32")
    .With(Keyed(kTruncatedNormal));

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
    .With(Seeded(kRange));
HR_REGISTER_OP(
    "StatelessRandomUniformIntV2(shape: Tshape, key: uint64, counter: uint64, "
    "alg: int32, minval: dtype, maxval: dtype) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: integer")
    .With(Keyed(kRange));
HR_REGISTER_OP(
    "StatelessRandomUniformFullInt(shape: T, seed: Tseed) -> (output: dtype)")
    .Attr("T: index = int32")
    .Attr("dtype: integer = uint64")
    .With(Seeded(kBits));
HR_REGISTER_OP(
    "StatelessRandomUniformFullIntV2(shape: Tshape, key: uint64, counter: "
    "uint64, alg: int32) -> (output: dtype)")
    .Attr("Tshape: index = int32")
    .Attr("dtype: integer = uint64")
    .With(Keyed(kBits));

HR_REGISTER_OP("RandomGamma(shape: S, alpha: T) -> (output: T)")
    .Attr("S: index")
    .Attr("T: floating")
    .With(Stateful(DrawsPerParameterShape, SampleGamma));
HR_REGISTER_OP(
    "StatelessRandomGammaV2(shape: T, seed: Tseed, alpha: dtype) -> (output: "
    "dtype)")
    .Attr("T: index")
    .Attr("dtype: floating")
    .With(Seeded(kGamma));
HR_REGISTER_OP(
    "StatelessRandomGammaV3(shape: shape_dtype, key: uint64, counter: uint64, "
    "alg: int32, alpha: dtype) -> (output: dtype)")
    .Attr("shape_dtype: index = int32")
    .Attr("dtype: floating")
    .With(Keyed(kGamma));

HR_REGISTER_OP("RandomPoissonV2(shape: S, rate: R) -> (output: dtype)")
    .Attr("S: index")
    .Attr("R: {floating, index} = float64")
    .Attr("dtype: {floating, index} = int64")
    .With(Stateful(DrawsPerParameterShape, SamplePoisson));
HR_REGISTER_OP(
    "StatelessRandomPoisson(shape: T, seed: Tseed, lam: Rtype) -> (output: "
    "dtype)")
    .Attr("T: index")
    .Attr("Rtype: {floating, index}")
    .Attr("dtype: {floating, index}")
    .With(Seeded(kPoisson));
HR_REGISTER_OP(
    "StatelessRandomBinomial(shape: S, seed: Tseed, counts: T, probs: T) -> "
    "(output: dtype)")
    .Attr("S: index")
    .Attr("T: {floating, index} = float64")
    .Attr("dtype: {floating, index} = int64")
    .With(Seeded(kBinomial));
HR_REGISTER_OP(
    "StatelessParameterizedTruncatedNormal(shape: S, seed: Tseed, means: "
    "dtype, stddevs: dtype, minvals: dtype, maxvals: dtype) -> (output: dtype)")
    .Attr("S: index")
    .Attr("dtype: floating")
    .With(Seeded(kBoundedNormal));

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
    .With(Seeded(kCategorical));

HR_REGISTER_OP("RandomShuffle(value: T) -> (output: T)")
    .With(Stateful(UnchangedShape, Shuffle));
HR_REGISTER_OP(
    "StatelessShuffle(value: T, key: uint64, counter: uint64, alg: int32) -> "
    "(output: T)")
    .With(Keyed(kShuffle));

}  // namespace
}  // namespace headrace::sampling
