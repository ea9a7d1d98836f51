// A stored file as a value of the graph. A graph that is itself stored keeps
// the path and the checksum, and fails if the file has been replaced since.

#ifndef HEADRACE_KERNELS_DATA_STORED_FILE_HANDLE_H_
#define HEADRACE_KERNELS_DATA_STORED_FILE_HANDLE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "headrace/framework/tensor.h"
#include "headrace/kernels/data/stored/stored_file.h"

namespace headrace::stored {

// A scalar resource.
Tensor HandleOf(std::shared_ptr<const StoredFile> file);
absl::StatusOr<std::shared_ptr<const StoredFile>> FileOf(const Tensor& handle);

}  // namespace headrace::stored

#endif  // HEADRACE_KERNELS_DATA_STORED_FILE_HANDLE_H_
