#include "headrace/framework/element_run.h"

#include <algorithm>
#include <limits>

#include "headrace/framework/errors.h"
#include "headrace/framework/split_copy.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

// A batch size may be far larger than the input. Beyond these, storage doubles
// as rows arrive. Plain numbers' pages cost nothing until they are written.
constexpr int64_t kMaxFirstPlainBytes = int64_t{1} << 30;
constexpr int64_t kMaxFirstStringBytes = int64_t{1} << 22;

// A larger row costs more to copy than to handle by itself.
constexpr int64_t kMaxHandedRowBytes = 32 << 10;

// The first of the column's `size` rows that does not have this shape.
int64_t FirstMisfit(const RowBlock::Column& column, int64_t size,
                    const TensorShape& shape) {
  if (!column.is_ragged()) {
    return column.values.shape().dims().subspan(1) == shape.dims() ? size : 0;
  }
  if (column.ShapeOf(0) != shape) return 0;
  const absl::Span<const int64_t> splits = column.splits.flat<int64_t>();
  int64_t row = 1;
  while (row < size && splits[row + 1] - splits[row] == shape.dim(0)) ++row;
  return row;
}

}  // namespace

void ElementRun::Start(int64_t expected_rows) {
  expected_rows_ = expected_rows;
  size_ = open_rows_ = scalar_rows_ = 0;
  string_bytes_ = 0;
  blocks_.clear();
  open_.clear();
}

inline bool ElementRun::MakeRoom(size_t index, DataType dtype,
                                 absl::Span<const int64_t> dims,
                                 int64_t count) {
  Tensor& column = open_[index];
  const bool fits = column.dtype() == dtype &&
                    column.rank() == dims.size() + 1 &&
                    (dims.empty() || column.shape().dims().subspan(1) == dims);
  if (ABSL_PREDICT_TRUE(fits && open_rows_ + count <= column.dim(0))) {
    return true;
  }
  return (fits || open_rows_ == 0) && Grow(column, dtype, dims, count);
}

bool ElementRun::Grow(Tensor& column, DataType dtype,
                      absl::Span<const int64_t> dims, int64_t count) const {
  TensorShape shape(dims);
  const int64_t width = shape.num_elements();
  const int64_t bytes = std::max<int64_t>(1, width * DataTypeSize(dtype));
  if (use_ == Use::kHandOver && bytes > kMaxHandedRowBytes) return false;
  const int64_t budget =
      IsIn(dtype, kPlainTypes) ? kMaxFirstPlainBytes : kMaxFirstStringBytes;
  const int64_t needed = open_rows_ + count;
  const int64_t expected = expected_rows_ - (size_ - open_rows_);
  const int64_t doubled = std::max(needed, 2 * open_rows_);
  shape.InsertDim(0,
                  needed > expected
                      ? doubled
                      : std::min(expected, std::max(budget / bytes, doubled)));
  absl::StatusOr<Tensor> larger = Tensor::Allocate(dtype, std::move(shape));
  if (!larger.ok()) return false;
  if (open_rows_ > 0) CopyElements(column, 0, *larger, 0, open_rows_ * width);
  column = *std::move(larger);
  return true;
}

inline void ElementRun::KeepStrings(Tensor& column, int64_t begin,
                                    int64_t end) {
  for (String& text :
       column.mutable_flat<String>().subspan(begin, end - begin)) {
    string_bytes_ += text.size();
    compactor_.Keep(text);
  }
}

inline bool ElementRun::HasRoomFor(const Components& row) {
  const bool are_scalars =
      std::ranges::all_of(row, &TensorShape::is_scalar, &Tensor::shape);
  if (are_scalars && open_rows_ < scalar_rows_) return true;
  if (expected_rows_ == 0) return false;
  if (open_rows_ == 0) open_.resize(row.size());
  int64_t room = std::numeric_limits<int64_t>::max();
  for (size_t i = 0; i < row.size(); ++i) {
    if (!MakeRoom(i, row[i].dtype(), row[i].shape().dims(), 1)) return false;
    room = std::min(room, open_[i].dim(0));
  }
  if (are_scalars) scalar_rows_ = room;
  return true;
}

inline void ElementRun::CountOpenRows(const Origin& origin, int64_t count) {
  if (open_rows_ == 0) open_origins_.Start({}, expected_rows_ - size_);
  open_origins_.Add(origin, count);
  open_rows_ += count;
  size_ += count;
}

void ElementRun::Add(Element& element) {
  Components& row = element.components;
  if (ABSL_PREDICT_FALSE(!HasRoomFor(row))) {
    expected_rows_ = 0;
    compactor_.Keep(absl::MakeSpan(row));
    for (const Tensor& component : row) {
      if (use_ == Use::kHandOver) string_bytes_ += MemorySize(component);
    }
    Close();
    ++size_;
    return blocks_.emplace_back().Take(element);
  }
  Tensor* column = open_.data();
  for (Tensor& value : row) {
    const int64_t first = open_rows_ * value.size();
    if (value.dtype() != DataType::kString) {
      Copy(value, *column, first);
    } else {
      String* const to = column->mutable_flat<String>().data() + first;
      // Moving them touches no reference count.
      if (value.is_exclusive()) {
        std::ranges::move(value.mutable_flat<String>(), to);
      } else {
        std::ranges::copy(value.flat<String>(), to);
      }
      KeepStrings(*column, first, first + value.size());
    }
    // The next element may reuse a tensor that holds nothing else.
    if (value.buffer() != nullptr || IsIn(value.dtype(), kHandleTypes)) {
      value.Reset();
    }
    ++column;
  }
  CountOpenRows(element.origin, 1);
}

void ElementRun::Add(RowBlock block) {
  Close();
  size_ += block.size;
  blocks_.push_back(std::move(block));
}

void ElementRun::Add(const RowBlock& block, absl::Span<const int64_t> rows) {
  const int64_t count = std::ssize(rows);
  bool stacks = expected_rows_ > 0 && !block.is_ragged();
  if (open_rows_ == 0) open_.resize(block.columns.size());
  for (size_t i = 0; stacks && i < open_.size(); ++i) {
    const Tensor& values = block.columns[i].values;
    stacks =
        MakeRoom(i, values.dtype(), values.shape().dims().subspan(1), count);
  }
  if (!stacks) {
    if (count > 1 && !block.is_lasting) {
      absl::StatusOr<RowBlock> picked = block.Pick(rows);
      if (picked.ok()) return Add(*std::move(picked));
    }
    for (const int64_t row : rows) Add(block.Slice(row, row + 1));
    return;
  }
  for (size_t i = 0; i < open_.size(); ++i) {
    CopyRows(block.columns[i].values, rows, open_[i], open_rows_);
    if (open_[i].dtype() != DataType::kString || block.is_lasting) continue;
    const int64_t width = open_[i].size() / open_[i].dim(0);
    KeepStrings(open_[i], open_rows_ * width, (open_rows_ + count) * width);
  }
  if (block.origins.each == nullptr) {
    return CountOpenRows(block.origins.common, count);
  }
  if (open_rows_ == 0) open_origins_.Start({}, expected_rows_ - size_);
  for (const int64_t row : rows) open_origins_.Add(block.origins, row, 1);
  open_rows_ += count;
  size_ += count;
}

inline void ElementRun::Copy(const Tensor& from, Tensor& to,
                             int64_t offset) const {
  const size_t item_bytes = DataTypeSize(from.dtype());
  const size_t bytes = from.size() * item_bytes;
  char* const place = to.mutable_data() + offset * item_bytes;
  if (from.data() == place) return;
  if (!IsIn(from.dtype(), kPlainTypes)) {
    CopyElements(from, 0, to, offset, from.size());
  } else if (splitter_ == nullptr || bytes < kMinSplitBytes) {
    CopyBytes(from.data(), bytes, place);
  } else {
    SplitCopy(*splitter_, from.size(), item_bytes,
              [&](int64_t begin, int64_t end) {
                CopyElements(from, begin, to, offset + begin, end - begin);
              });
  }
}

void ElementRun::Close() {
  if (open_rows_ > 0) {
    RowBlock& block = blocks_.emplace_back();
    block.size = std::exchange(open_rows_, 0);
    block.origins = open_origins_.FinishRows();
    for (Tensor& column : open_) {
      block.columns.push_back({column.dim(0) == block.size
                                   ? std::move(column)
                                   : column.Rows(0, block.size)});
    }
  }
  scalar_rows_ = 0;
  open_.clear();
}

absl::Span<RowBlock> ElementRun::blocks() {
  Close();
  return absl::MakeSpan(blocks_);
}

absl::Status ElementRun::CheckShapes() const {
  const RowBlock& head = blocks_[0];
  if (blocks_.size() == 1 && !head.is_ragged()) return absl::OkStatus();
  absl::InlinedVector<TensorShape, 2> shapes;
  for (const RowBlock::Column& column : head.columns) {
    shapes.push_back(column.ShapeOf(0));
  }
  int64_t before = 0;
  for (const RowBlock& block : blocks_) {
    int64_t row = block.size;
    size_t index = 0;
    for (size_t i = 0; i < shapes.size() && row > 0; ++i) {
      const int64_t own = FirstMisfit(block.columns[i], row, shapes[i]);
      if (own < std::exchange(row, own)) index = i;
    }
    before += row;
    if (row == block.size) continue;
    const Origin first = head.origins.At(0);
    return block.origins.At(row).Blame(InvalidArgument(
        "cannot batch tensors of different shapes: in component ", index,
        ", the first element",
        first.file.empty() ? "" : " (" + first.ToString() + ")", " has shape ",
        shapes[index], " and element ", before, " has shape ",
        block.columns[index].ShapeOf(row),
        ". Use padded_batch or ragged_batch, or give them one size"));
  }
  return absl::OkStatus();
}

TensorShape ElementRun::StackedShape(size_t index) const {
  TensorShape shape = blocks_[0].columns[index].ShapeOf(0);
  shape.InsertDim(0, size_);
  return shape;
}

void ElementRun::CopyColumn(size_t index, Tensor& to, int64_t offset) const {
  const auto copy = [&](const Tensor& values) {
    Copy(values, to, std::exchange(offset, offset + values.size()));
  };
  for (const RowBlock& block : blocks_) {
    const RowBlock::Column& column = block.columns[index];
    column.is_ragged() ? copy(column.Values(0, block.size))
                       : copy(column.values);
  }
}

absl::StatusOr<Tensor> ElementRun::StackColumn(size_t index) const {
  const RowBlock& head = blocks_[0];
  const RowBlock::Column& column = head.columns[index];
  TensorShape shape = StackedShape(index);
  if (blocks_.size() == 1 && shape.rank() <= kMaxRank) {
    Tensor view = column.Values(0, size_).Reshaped(shape);
    if (head.is_lasting || !Pins(view)) return view;
  }
  HR_ASSIGN_OR_RETURN(
      Tensor stack, Tensor::Allocate(column.values.dtype(), std::move(shape)));
  CopyColumn(index, stack, 0);
  return stack;
}

absl::Status ElementRun::Stack(Element& batch) {
  batch.origin = origin();
  absl::Status status = CheckShapes();
  batch.components.resize(blocks_[0].columns.size());
  for (size_t i = 0; status.ok() && i < batch.components.size(); ++i) {
    absl::StatusOr<Tensor> stack = StackColumn(i);
    status = stack.status();
    if (status.ok()) batch.components[i] = *std::move(stack);
  }
  // Then the batch is the only holder of its tensors.
  Start(0);
  return status;
}

absl::Status ElementRun::StackInto(ElementRun& outer) {
  Close();
  const RowBlock& head = blocks_[0];
  HR_RETURN_IF_ERROR(CheckShapes());
  // A batch of batches does not know the origins of their rows.
  bool fits = outer.use_ == Use::kBatch && outer.expected_rows_ > 0;
  if (outer.open_rows_ == 0) outer.open_.resize(head.columns.size());
  for (size_t i = 0; fits && i < head.columns.size(); ++i) {
    fits = outer.MakeRoom(i, head.columns[i].values.dtype(),
                          StackedShape(i).dims(), 1);
  }
  if (!fits || size_ == 1) {
    Element batch;
    HR_RETURN_IF_ERROR(Stack(batch));
    outer.Add(batch);
    return absl::OkStatus();
  }
  for (size_t i = 0; i < head.columns.size(); ++i) {
    Tensor& column = outer.open_[i];
    CopyColumn(i, column, outer.open_rows_ * (column.size() / column.dim(0)));
  }
  outer.CountOpenRows(OriginOfBatch(head.origins.At(0), size_), 1);
  Start(0);
  return absl::OkStatus();
}

BatchOrigin ElementRun::AllOrigins() const {
  BatchOrigin all;
  all.Start(blocks_[0].origins.At(0),
            blocks_[0].origins.each ? size_ : std::ssize(blocks_));
  for (const RowBlock& block : blocks_) all.Add(block.origins, 0, block.size);
  return all;
}

Origin ElementRun::origin() {
  Close();
  return blocks_.size() == 1 ? OriginOfBatch(blocks_[0].origins, size_)
                             : AllOrigins().Finish();
}

void ElementRun::Join() {
  Close();
  if (blocks_.size() < 2 || blocks_[0].is_ragged() ||
      blocks_[0].Slice(0, 1).bytes() > kMaxHandedRowBytes ||
      !CheckShapes().ok()) {
    return;
  }
  RowBlock joined = {.size = size_};
  for (size_t i = 0; i < blocks_[0].columns.size(); ++i) {
    absl::StatusOr<Tensor> stack = StackColumn(i);
    if (!stack.ok()) return;
    joined.columns.push_back({*std::move(stack)});
  }
  joined.origins = AllOrigins().FinishRows();
  blocks_.assign(1, std::move(joined));
}

}  // namespace headrace
