#ifndef HEADRACE_FRAMEWORK_ORIGIN_H_
#define HEADRACE_FRAMEWORK_ORIGIN_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "headrace/framework/tstring.h"

namespace headrace {

// The file and record that an element came from, for errors to report.
struct Origin {
  struct Rows;

  // Returns `status` with this origin added to its message, unless the origin
  // is unknown or the status already has one. For a batch, a status from AtRow
  // gets that row's.
  absl::Status Blame(const absl::Status& status) const;
  // Such as "record 3 of file a.tfrecord".
  std::string ToString() const;

  // That of row `index` if this is a batch of `count` elements, and otherwise
  // this one.
  Origin Row(int64_t index, int64_t count) const;

  void Clear() {
    if (!file.empty()) *this = {};
  }

  String file;          // Empty if unknown.
  int64_t record = -1;  // From 0; -1 for the whole file.
  // For a batch, the number of elements; the fields above are the first one's.
  int64_t batch_size = 1;
  std::shared_ptr<const Rows> rows = nullptr;
};

// The origin of each row. Rows of one file share an entry of `sources`, so no
// reference count is touched for each.
struct Origin::Rows {
  // The rows up to `end` that the earlier stretches leave.
  struct Stretch {
    int64_t end;
    size_t source;
    int64_t record;
  };

  int64_t size() const { return stretches.empty() ? 0 : stretches.back().end; }
  const Stretch& StretchOf(int64_t row) const;
  Origin At(int64_t row) const;

  std::vector<Origin> sources;
  std::vector<Stretch> stretches;
};

// The origins of elements that lie side by side. It is cheap to copy.
struct RowOrigins {
  // Those of the `count` rows of a batch.
  static RowOrigins Of(const Origin& batch, int64_t count);

  bool empty() const { return each == nullptr && common.file.empty(); }
  Origin At(int64_t row) const { return each ? each->At(first + row) : common; }

  Origin common = {};  // For all rows, unless there is `each`.
  std::shared_ptr<const Origin::Rows> each = nullptr;
  int64_t first = 0;  // The row of `each` that is row 0 here.
};

// Makes the origin of a batch from those of its elements.
class BatchOrigin {
 public:
  void Start(const Origin& first, int64_t expected_rows);
  // Adds `count` elements. Call this for the first too.
  void Add(const Origin& origin, int64_t count = 1) {
    if (rows_ != nullptr || !origin.file.empty()) {
      AddStretch(origin, origin.record, count);
    }
    count_ += count;
  }
  // Adds rows [begin, begin + count).
  void Add(const RowOrigins& origins, int64_t begin, int64_t count);
  const Origin& first() const { return first_; }

  Origin Finish();
  // In its place, for elements that stay apart.
  RowOrigins FinishRows();

 private:
  void AddStretch(const Origin& source, int64_t record, int64_t count);

  Origin first_;
  int64_t count_ = 0;
  int64_t expected_rows_ = 0;
  std::shared_ptr<Origin::Rows> rows_;  // Null while no origin is known.
};

// The origin of the batch that these `count` elements make.
Origin OriginOfBatch(const RowOrigins& origins, int64_t count);
// The same from the first's. It keeps `rows` only if each is one record.
Origin OriginOfBatch(Origin first, int64_t count,
                     std::shared_ptr<const Origin::Rows> rows = nullptr);

// Marks an error as being about row `index` of a batch of `count`.
absl::Status AtRow(absl::Status status, int64_t index, int64_t count);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ORIGIN_H_
