// A random permutation of [0, max_index], evaluated at single places.

#include <cstdint>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/permutation.h"
#include "headrace/framework/random.h"
#include "headrace/framework/shape_inference.h"

namespace headrace::sampling {
namespace {

absl::Status IndexShuffleShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.input(0).Merge(c.input(2)));
  if (!c.input(1).IsCompatibleWith(shape.Concatenate({2}))) {
    return InvalidArgument("indices of shape ", shape, " need a pair of seeds ",
                           "each, not seeds of shape ", c.input(1));
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status IndexShuffle(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  const absl::Span<const int64_t> seeds = ctx.input(1).flat<int64_t>();
  for (int64_t i = 0; i < out->size(); ++i) {
    const int64_t index = ctx.input(0).flat<int64_t>()[i];
    const int64_t max_index = ctx.input(2).flat<int64_t>()[i];
    if (index < 0 || index > max_index) {
      return InvalidArgument("index ", index, " is not in [0, ", max_index,
                             "]");
    }
    out->mutable_flat<int64_t>()[i] =
        Permute(index, max_index, MixKeys(seeds[2 * i], seeds[2 * i + 1]));
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "_IndexShuffle(index: int64, seed: int64, max_index: int64) -> (output: "
    "int64)")
    .Shape(IndexShuffleShape)
    .Compute(IndexShuffle);

}  // namespace
}  // namespace headrace::sampling
