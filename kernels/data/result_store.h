#ifndef HEADRACE_KERNELS_DATA_RESULT_STORE_H_
#define HEADRACE_KERNELS_DATA_RESULT_STORE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/tensor_spec.h"

namespace headrace {

// A sequence of results in memory, which pins nothing else. Small elements lie
// side by side, so that they come back as runs. Once it is finished, any thread
// may read it.
class ResultStore {
 public:
  explicit ResultStore(const ElementSpec& spec);

  int64_t size() const { return size_; }
  int64_t bytes() const { return bytes_ + open_bytes_; }
  bool has_errors() const { return !errors_.empty(); }

  // These two may replace the tensors with ones that pin less.
  void Add(Element& element);
  void Add(RowBlock& block);
  void Add(const absl::Status& error);
  void Finish();

  // Returns false beyond the end.
  absl::StatusOr<bool> Get(int64_t index, Element& element) const;
  // Appends up to `limit` elements from `index` on, if that is in a block.
  bool GetBlock(int64_t index, int64_t limit, ElementRun& run) const;

 private:
  struct Block {
    int64_t end;    // The index after its last row.
    int64_t loose;  // How many results before it are in no block.
    RowBlock rows;
  };

  // Before and after rows are added to `open_`.
  void Open(int64_t row_bytes);
  void CountStacked(int64_t rows, int64_t row_bytes);
  void Keep(RowBlock& block);
  // The first block that ends after `index`.
  std::vector<Block>::const_iterator Find(int64_t index) const;

  const size_t width_;
  const bool has_fixed_shapes_;
  int64_t size_ = 0;
  int64_t bytes_ = 0;
  std::vector<Block> blocks_;
  ElementRun open_;        // The elements that will be the next block,
  int64_t open_rows_ = 0;  // once there are this many.
  int64_t open_bytes_ = 0;
  std::vector<int64_t> rows_;
  // The other results.
  int64_t loose_ = 0;
  std::deque<Tensor> components_;
  std::deque<Origin> origins_;  // Up to the last that is known.
  std::map<int64_t, absl::Status> errors_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RESULT_STORE_H_
