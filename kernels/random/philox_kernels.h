// The kernels of the stateless random ops. Each sets the output to the values
// that TensorFlow gives. Its categorical and bounded normal draws depend on how
// it splits the work among threads; ours are those of one thread, which is what
// it uses in a dataset's function.

#ifndef HEADRACE_KERNELS_RANDOM_PHILOX_KERNELS_H_
#define HEADRACE_KERNELS_RANDOM_PHILOX_KERNELS_H_

#include "absl/status/status.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/philox.h"

namespace headrace::sampling {

absl::Status SampleUniform(KernelContext& ctx, const Philox& philox);
absl::Status SampleBits(KernelContext& ctx, const Philox& philox);
absl::Status SampleRange(KernelContext& ctx, const Philox& philox);
absl::Status SampleNormal(KernelContext& ctx, const Philox& philox);
absl::Status SampleTruncatedNormal(KernelContext& ctx, const Philox& philox);
absl::Status SampleBoundedNormal(KernelContext& ctx, const Philox& philox);
absl::Status SampleGamma(KernelContext& ctx, const Philox& philox);
absl::Status SamplePoisson(KernelContext& ctx, const Philox& philox);
absl::Status SampleBinomial(KernelContext& ctx, const Philox& philox);
absl::Status SampleCategorical(KernelContext& ctx, const Philox& philox);
absl::Status Shuffle(KernelContext& ctx, const Philox& philox);

}  // namespace headrace::sampling

#endif  // HEADRACE_KERNELS_RANDOM_PHILOX_KERNELS_H_
