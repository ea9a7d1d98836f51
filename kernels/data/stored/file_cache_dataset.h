#ifndef HEADRACE_KERNELS_DATA_STORED_FILE_CACHE_DATASET_H_
#define HEADRACE_KERNELS_DATA_STORED_FILE_CACHE_DATASET_H_

#include "absl/status/status.h"
#include "headrace/framework/op_kernel.h"

namespace headrace::stored {

// The kernel of CacheDatasetV2 when it has a file's name.
absl::Status BuildFileCache(KernelContext& ctx);

}  // namespace headrace::stored

#endif  // HEADRACE_KERNELS_DATA_STORED_FILE_CACHE_DATASET_H_
