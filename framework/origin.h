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

struct Origin::Rows {
  struct Row {
    size_t file;
    int64_t record;
  };
  std::vector<String> files;
  std::vector<Row> rows;
};

// Makes the origin of a batch from those of its elements.
class BatchOrigin {
 public:
  void Start(const Origin& first, int64_t expected_rows);
  // Call this for the first too.
  void Add(const Origin& origin) {
    ++count_;
    if (rows_ != nullptr) AddRow(origin);
  }
  const Origin& first() const { return first_; }
  Origin Finish();

 private:
  void AddRow(const Origin& origin);

  Origin first_;
  int64_t count_ = 0;
  std::shared_ptr<Origin::Rows> rows_;
};

// Marks an error as being about row `index` of a batch of `count`.
absl::Status AtRow(absl::Status status, int64_t index, int64_t count);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ORIGIN_H_
