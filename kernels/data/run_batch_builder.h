#ifndef HEADRACE_KERNELS_DATA_RUN_BATCH_BUILDER_H_
#define HEADRACE_KERNELS_DATA_RUN_BATCH_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/element.h"

namespace headrace {

// Makes the batch that BatchBuilder would, but from runs of rows. A batch that
// is a single run is a view of it.
class RunBatchBuilder {
 public:
  void Start();

  // Appends rows [first, first + count) of each component, which all have one
  // origin. Requires count > 0. Rows that do not fit make Finish fail.
  void Add(absl::Span<const Tensor> components, int64_t first, int64_t count,
           const Origin& origin);
  // The same, where the origins are `origin_of(first)` and so on.
  template <typename OriginOf>
  void AddEach(absl::Span<const Tensor> components, int64_t first,
               int64_t count, OriginOf origin_of) {
    AddRows(components, first, count);
    for (int64_t i = 0; i < count; ++i) AddOrigin(origin_of(first + i), 1);
  }
  int64_t rows() const { return rows_; }

  // Requires rows() > 0.
  absl::Status Finish(Element& batch);
  // The same for a batch that is to be a row of another, where its own rows'
  // origins would be dropped. `places` is empty or has a tensor for each
  // component, which is written into if it has the right shape.
  absl::Status FinishAsRow(Element& batch, absl::Span<Tensor> places);

 private:
  void AddRows(absl::Span<const Tensor> components, int64_t first,
               int64_t count);
  void AddOrigin(const Origin& origin, int64_t count);
  absl::Status JoinAll(Element& batch, absl::Span<Tensor> places);
  absl::StatusOr<Tensor> Join(size_t component, Tensor place) const;
  Origin FinishOrigin(bool with_rows);

  size_t width_ = 0;
  int64_t rows_ = 0;
  std::vector<Tensor> pieces_;  // `width_` for each run.
  // Has an entry for each stretch of rows with one origin.
  BatchOrigin origins_;
  std::vector<int64_t> stretches_;
  absl::Status status_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUN_BATCH_BUILDER_H_
