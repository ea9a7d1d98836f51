#ifndef HEADRACE_KERNELS_JSON_COLUMN_BUILDER_H_
#define HEADRACE_KERNELS_JSON_COLUMN_BUILDER_H_

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "headrace/framework/tensor.h"
#include "headrace/kernels/json/json_schema.h"

namespace headrace::json {

// Gathers the values of one column, and the lengths of the lists around them.
// A `depth` is the number of lists that are open.
class ColumnBuilder {
 public:
  // `column` must outlive this.
  explicit ColumnBuilder(const Column& column)
      : column_(&column), lengths_(column.shape.rank()) {}

  const Column& column() const { return *column_; }

  void Clear();

  // T is the type of the column.
  template <typename T>
  void Add(T value) {
    if (size_ + sizeof(T) > bytes_.size()) bytes_.resize(2 * size_ + 64);
    std::memcpy(bytes_.data() + size_, &value, sizeof(T));
    size_ += sizeof(T);
  }
  void AddString(std::string_view text) { strings_.emplace_back(text); }
  // After the list's items. `depth`, which does not count the list itself, is
  // less than the rank.
  absl::Status EndList(int depth, int64_t length);
  // In place of what `is` "null" or "absent".
  absl::Status AddDefault(int depth, std::string_view is);

  // Takes what one object has given, or `rows` of them along a new first
  // dimension. The dimensions after the first get `splits`, as far as there are
  // any, and `values` has the rest. There are fewer splits than dimensions.
  absl::Status Finish(std::optional<int64_t> rows, absl::Span<Tensor> splits,
                      Tensor& values);

 private:
  absl::Status Fill(TensorShape shape, Tensor& values);

  const Column* column_;
  std::vector<char> bytes_;  // The first `size_` are numbers.
  size_t size_ = 0;
  std::vector<String> strings_;
  std::vector<std::vector<int64_t>> lengths_;  // By depth.
};

}  // namespace headrace::json

#endif  // HEADRACE_KERNELS_JSON_COLUMN_BUILDER_H_
