// Where the random ops of this family get their draws.

#ifndef HEADRACE_KERNELS_IMAGE_DRAWS_H_
#define HEADRACE_KERNELS_IMAGE_DRAWS_H_

#include "absl/status/statusor.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/tensor_util.h"

namespace headrace::image {

// Lets one kernel serve an op and its stateless form.
class DrawSource {
 public:
  explicit DrawSource(const Node& node) : stateless_(!node.Is(kRandom)) {
    if (!stateless_) seeds_ = {node.attr("seed").i(), node.attr("seed2").i()};
  }

  absl::StatusOr<RandomStream> Open(const KernelContext& ctx) const {
    if (!stateless_) return ctx.Random(seeds_);
    const Tensor& seed = ctx.input(ctx.num_inputs() - 1);
    if (seed.rank() != 1 || seed.size() != 2) {
      return InvalidArgument("seed must have shape [2], not ", seed.shape());
    }
    return RandomStream(MixKeys(IndexAt(seed, 0), IndexAt(seed, 1)));
  }

 private:
  bool stateless_;
  Seeds seeds_;
};

inline void Seeded(OpBuilder& op) {
  op.Attr("seed: int = 0").Attr("seed2: int = 0").Traits(kRandom);
}

// For an op whose last input is `seed: Tseed`.
inline void Stateless(OpBuilder& op) { op.Attr("Tseed: index"); }

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_DRAWS_H_
