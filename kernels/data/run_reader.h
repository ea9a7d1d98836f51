// Consecutive results of an iterator, stacked so that a function can take them
// all at once.

#ifndef HEADRACE_KERNELS_DATA_RUN_READER_H_
#define HEADRACE_KERNELS_DATA_RUN_READER_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/compactor.h"
#include "headrace/framework/iterator.h"

namespace headrace {

// The origins of a run's rows. Rows of one file share an entry, so no reference
// count is touched for each.
class RunOrigins {
 public:
  void Clear();
  // Rows are added in order. Those that are left out have no origin.
  void Add(int64_t row, const Origin& origin);
  bool empty() const { return rows_.empty(); }

  // Valid until the next call.
  const Origin& Get(int64_t row);

 private:
  struct Row {
    size_t source = 0;
    int64_t record = -1;
  };

  std::vector<Origin> sources_ = std::vector<Origin>(1);
  std::vector<Row> rows_;
};

// Rows of known shapes, and then perhaps one result that is no such row, but an
// error or an element of other shapes.
class InputRun {
 public:
  // Reads up to `limit` results, and none only if the input has ended. It stops
  // early once its strings are long enough to fill a cache.
  void Read(IteratorBase& input, const ElementSpec& row_spec, int64_t limit);

  // The input's position before the run.
  int64_t position() const { return position_; }
  int64_t rows() const { return rows_; }
  int64_t size() const { return rows_ + (!last_.ok() || *last_); }

  // One for each component. They may have more rows than the run.
  absl::Span<const Tensor> stacks() const { return stacks_; }
  RunOrigins& origins() { return origins_; }

  // Requires index < size(), and may be called once for each.
  absl::Status Get(int64_t index, Element& element);
  // Frees the rows, after which only the origins and counts are left.
  void Release() { stacks_.clear(); }

 private:
  // Returns false if `element_` cannot be the next row.
  bool Append(const ElementSpec& row_spec);
  bool Allocate(const ElementSpec& row_spec, int64_t rows);

  absl::InlinedVector<Tensor, 2> stacks_;
  RunOrigins origins_;
  Compactor compactor_;
  int64_t position_ = 0;
  int64_t rows_ = 0;
  size_t string_bytes_ = 0;
  // What follows the rows: an error, `element_` if true, or nothing.
  absl::StatusOr<bool> last_ = false;
  Element element_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUN_READER_H_
