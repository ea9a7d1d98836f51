// The rows of an Arrow record batch as elements.

#ifndef HEADRACE_KERNELS_DATA_READERS_ARROW_ROWS_H_
#define HEADRACE_KERNELS_DATA_READERS_ARROW_ROWS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/element.h"
#include "headrace/framework/row_block.h"
#include "headrace/framework/tensor_spec.h"
#include "headrace/kernels/data/readers/arrow_abi.h"

namespace headrace {

// Each leaf of the batch's type is a component; the fields of a struct go in
// the order of their names, as those of a Python dict do. Each list on the way
// to a leaf is a dimension. Strings share the batch's memory. Thread-safe.
//
// The buffers must be as long as the arrays' lengths and last offsets imply,
// which the interface gives no way to check. All other offsets are checked.
class ArrowRows {
 public:
  // `owner` keeps `array` alive, and may be dropped on any thread. The leaves
  // must have the dtypes and ranks of `spec`. Where that has a variant, the
  // leaf is a ragged tensor, with row splits down to its last list of any
  // length.
  static absl::StatusOr<std::shared_ptr<const ArrowRows>> Import(
      const ArrowSchema& schema, const ArrowArray& array,
      std::shared_ptr<const void> owner, const ElementSpec& spec);

  int64_t size() const { return size_; }

  // Overwrites the components. `row` is within the size. A null is an error.
  absl::Status Read(int64_t row, Element& element) const;

  // The `count` rows from `row` on, if all can be read and have one shape.
  std::optional<RowBlock> ReadBlock(int64_t row, int64_t count) const;

 private:
  enum class Layout {
    kStruct,
    kFixedList,
    kList,
    kBits,
    kNumbers,
    kBytes,
    kFixedBytes
  };
  struct Level {
    const ArrowArray* array;
    Layout layout = Layout::kStruct;
    // Items in a fixed list; otherwise bytes in an offset or in a value.
    int64_t width = 0;
  };
  struct Column {
    std::string name;
    DataType dtype = DataType::kInvalid;
    TensorShape shape;          // Of a row, as far as it is known.
    std::vector<Level> levels;  // From the batch down to the values.
    int ragged_rank = -1;       // Unless it is dense.
  };
  // Positions in an array, not counting its offset.
  struct Range {
    int64_t begin;
    int64_t end;
  };

  ArrowRows() = default;

  absl::Status AddColumns(const ArrowSchema& schema, const ArrowArray& array,
                          Column column);
  // Fails unless these positions of the array exist and are not null.
  static absl::Status CheckPresent(const Column& column,
                                   const ArrowArray& array, Range range);
  // The values of some rows, which must all have one shape.
  static absl::StatusOr<Range> Locate(const Column& column, Range rows,
                                      TensorShape& shape);
  absl::Status Copy(const Column& column, Range values, Tensor& to,
                    int64_t first) const;
  absl::Status ReadRagged(const Column& column, int64_t row, Tensor& to) const;

  int64_t size_ = 0;
  std::vector<Column> columns_;
  BufferPtr owner_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_ARROW_ROWS_H_
