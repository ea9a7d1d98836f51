// Where the random ops of this family get their draws.

#ifndef HEADRACE_KERNELS_IMAGE_DRAWS_H_
#define HEADRACE_KERNELS_IMAGE_DRAWS_H_

#include <cstdint>
#include <string_view>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/kernels/random/philox_draws.h"
#include "headrace/kernels/random/seeds.h"

namespace headrace::image {

using sampling::PhiloxReader;

// Lets one kernel serve an op and its stateless form.
class DrawSource {
 public:
  // `kind` is for DrawKind.
  DrawSource(const Node& node, std::string_view kind)
      : stateless_(node.Is(kDrawsFromSeed)),
        format_1_(sampling::HasFormat1(node)),
        kind_(DrawKind(kind)) {
    if (!stateless_) seeds_ = {node.attr("seed").i(), node.attr("seed2").i()};
  }

  // Returns what `use` makes of the draws, a Status or a StatusOr. They are a
  // PhiloxReader where the values must be TensorFlow's, and else a
  // RandomStream.
  template <typename Use>
  auto With(const KernelContext& ctx, const Use& use) const
      -> decltype(use(RandomStream(0))) {
    if (!stateless_) return use(ctx.Random(seeds_, kind_));
    const Tensor& seed = ctx.input(ctx.num_inputs() - 1);
    HR_RETURN_IF_ERROR(sampling::CheckSeed(seed));
    if (format_1_) return use(RandomStream(sampling::Format1Key(seed)));
    return use(PhiloxReader(sampling::PhiloxOf(seed)));
  }

 private:
  bool stateless_;
  bool format_1_;
  uint64_t kind_;
  Seeds seeds_;
};

inline void Seeded(OpBuilder& op) {
  op.Attr("seed: int = 0").Attr("seed2: int = 0").Traits(kRandom);
}

// For an op whose last input is `seed: Tseed`.
inline void Stateless(OpBuilder& op) {
  op.Attr("Tseed: index").Traits(kDrawsFromSeed);
}

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_DRAWS_H_
