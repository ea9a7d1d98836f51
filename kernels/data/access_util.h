// Building blocks for DatasetBase::NewRandomAccess.

#ifndef HEADRACE_KERNELS_DATA_ACCESS_UTIL_H_
#define HEADRACE_KERNELS_DATA_ACCESS_UTIL_H_

#include <cstdint>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "headrace/framework/captured_function.h"
#include "headrace/framework/random_access.h"

namespace headrace {

// ElementReader::Read.
using ReadFunction = absl::AnyInvocable<absl::Status(int64_t, Element&)>;

// `new_reader` is RandomAccess::NewReader. What it returns may refer to it.
RandomAccessPtr MakeAccess(
    int64_t size,
    absl::AnyInvocable<ReadFunction(const IteratorContext&) const> new_reader);

// For a source in memory, with `void Get(int64_t index, Element&) const`.
template <typename Source>
RandomAccessPtr AccessByGet(const Source& source, int64_t size) {
  return MakeAccess(size, [&source](const IteratorContext&) -> ReadFunction {
    return [&source](int64_t index, Element& element) {
      source.Get(index, element);
      return absl::OkStatus();
    };
  });
}

// Every `stride`-th element of `input` from `first` on, but at most `limit` of
// them unless that is negative.
absl::StatusOr<RandomAccessPtr> StridedAccess(
    const DatasetBase& input, const RandomAccessOptions& options, int64_t first,
    int64_t stride, int64_t limit = -1);

// The elements of one part after another. The parts are opened in parallel, and
// a reader has only one of them open at a time.
absl::StatusOr<RandomAccessPtr> ChainedAccess(
    int64_t parts, const RandomAccessOptions& options,
    absl::FunctionRef<absl::StatusOr<RandomAccessPtr>(int64_t)> open_part);

// What `function` makes of each element of the input of `map`.
absl::StatusOr<RandomAccessPtr> MappedAccess(
    const DatasetBase& map, const CapturedFunction& function,
    const RandomAccessOptions& options);

// The elements of the datasets that it makes, one dataset after another.
absl::StatusOr<RandomAccessPtr> FlattenedAccess(
    const DatasetBase& flat_map, const CapturedFunction& function,
    const RandomAccessOptions& options);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_ACCESS_UTIL_H_
