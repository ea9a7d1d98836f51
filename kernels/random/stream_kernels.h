// The kernels of the stateful random ops. Each sets the output. Seeded
// pipelines and their checkpoints depend on the values, which may never change.

#ifndef HEADRACE_KERNELS_RANDOM_STREAM_KERNELS_H_
#define HEADRACE_KERNELS_RANDOM_STREAM_KERNELS_H_

#include "absl/status/status.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/random.h"

namespace headrace::sampling {

absl::Status SampleUniform(KernelContext& ctx, RandomStream stream);
absl::Status SampleBits(KernelContext& ctx, RandomStream stream);
absl::Status SampleRange(KernelContext& ctx, RandomStream stream);
absl::Status SampleNormal(KernelContext& ctx, RandomStream stream);
absl::Status SampleTruncatedNormal(KernelContext& ctx, RandomStream stream);
absl::Status SampleBoundedNormal(KernelContext& ctx, RandomStream stream);
absl::Status SampleGamma(KernelContext& ctx, RandomStream stream);
absl::Status SamplePoisson(KernelContext& ctx, RandomStream stream);
absl::Status SampleBinomial(KernelContext& ctx, RandomStream stream);
absl::Status SampleCategorical(KernelContext& ctx, RandomStream stream);
absl::Status Shuffle(KernelContext& ctx, RandomStream stream);

}  // namespace headrace::sampling

#endif  // HEADRACE_KERNELS_RANDOM_STREAM_KERNELS_H_
