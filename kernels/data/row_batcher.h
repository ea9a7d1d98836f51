// The results of a run of elements, and the making of batches from them.

#ifndef HEADRACE_KERNELS_DATA_ROW_BATCHER_H_
#define HEADRACE_KERNELS_DATA_ROW_BATCHER_H_

#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "headrace/framework/iterator.h"
#include "headrace/kernels/data/padder.h"
#include "headrace/kernels/data/run_reader.h"

namespace headrace {

// One component of some elements.
struct Column {
  bool is_ragged() const { return splits.dtype() != DataType::kInvalid; }

  // Element i is row i or, if ragged, the rows from splits[i] to splits[i + 1].
  Tensor values;
  Tensor splits = {};
};

// Elements that come from one InputRun.
struct Rows {
  int64_t size() const { return positions.size(); }

  Tensor positions;  // In the input, as a vector of int64.
  absl::InlinedVector<Column, 2> columns;
};

// Makes the batches that BatchDatasetV2 or PaddedBatchDatasetV2 would.
class RowBatcher {
 public:
  static std::unique_ptr<RowBatcher> Stacking();
  // Both arguments must outlive the result.
  static std::unique_ptr<RowBatcher> Padding(const Padder& padder,
                                             const IteratorContext& context);

  virtual ~RowBatcher() = default;

  virtual void Start() = 0;
  // Appends elements [begin, end) of `rows`, at least one. Those that do not
  // fit make Finish fail.
  virtual void Add(const Rows& rows, int64_t begin, int64_t end,
                   InputRun& run) = 0;
  // Requires that something was added.
  virtual absl::Status Finish(Element& batch) = 0;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_ROW_BATCHER_H_
