#include "headrace/kernels/data/result_store.h"

#include <algorithm>
#include <numeric>

#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

// A block costs about as much memory as a few loose elements. Blocks double in
// size, since fresh memory is far cheaper in huge pages.
constexpr int64_t kMinBlockRows = 16;
constexpr int64_t kMaxBlockBytes = 16 << 20;
constexpr size_t kMaxRowBytes = 8 << 10;
// A slice of what the input itself holds, such as an array, costs nothing to
// keep. So only a small one is copied.
constexpr size_t kMaxCopiedViewBytes = 256;

// The bytes of a row in a block, or 0 if the element should stay loose.
size_t RowBytes(const Element& element) {
  size_t bytes = 0;
  for (const Tensor& component : element.components) {
    const size_t own = MemorySize(component);
    if (own > kMaxCopiedViewBytes && !component.is_exclusive()) return 0;
    bytes += own;
  }
  return bytes <= kMaxRowBytes ? std::max<size_t>(bytes, 1) : 0;
}

}  // namespace

ResultStore::ResultStore(const ElementSpec& spec)
    : width_(spec.size()),
      has_fixed_shapes_(std::ranges::all_of(spec, [](const TensorSpec& each) {
        return each.shape.is_fully_defined() && !IsIn(each.dtype, kHandleTypes);
      })) {}

void ResultStore::Open(int64_t row_bytes) {
  if (open_.size() > 0) return;
  open_rows_ = std::clamp(blocks_.empty() ? 0 : 2 * blocks_.back().rows.size,
                          kMinBlockRows, kMaxBlockBytes / row_bytes);
  open_.Start(open_rows_);
}

void ResultStore::CountStacked(int64_t rows, int64_t row_bytes) {
  size_ += rows;
  open_bytes_ += rows * row_bytes;
  if (open_.size() == open_rows_ || open_bytes_ > kMaxBlockBytes) Finish();
}

void ResultStore::Add(Element& element) {
  if (const int64_t bytes = has_fixed_shapes_ ? RowBytes(element) : 0) {
    Open(bytes);
    Element copy = element;
    open_.Add(copy);
    return CountStacked(1, bytes);
  }
  Finish();
  for (Tensor& component : element.components) {
    if (component.dtype() == DataType::kString || component.is_exclusive()) {
      Compact(component);
    }
    bytes_ += sizeof(Tensor) + MemorySize(component);
    components_.push_back(component);
  }
  if (!element.origin.file.empty()) {
    origins_.resize(loose_);
    origins_.push_back(element.origin);
  }
  ++loose_;
  ++size_;
}

void ResultStore::Add(RowBlock& block) {
  const int64_t bytes = std::max<int64_t>(1, block.bytes() / block.size);
  if (has_fixed_shapes_ && !block.is_lasting && !block.is_ragged() &&
      block.size >= kMinBlockRows && bytes <= kMaxRowBytes) {
    for (int64_t row = 0; row < block.size; row += std::ssize(rows_)) {
      Open(bytes);
      rows_.resize(std::min(block.size - row, open_rows_ - open_.size()));
      std::iota(rows_.begin(), rows_.end(), row);
      open_.Add(block, rows_);
      CountStacked(std::ssize(rows_), bytes);
    }
    return;
  }
  Element element;
  int64_t row = 0;
  while (block.size < kMinBlockRows && row < block.size &&
         block.Get(row, element).ok()) {
    Add(element);
    ++row;
  }
  if (row == block.size) return;
  Finish();
  size_ += block.size - row;
  if (row == 0) return Keep(block);
  RowBlock rest = block.Slice(row, block.size);
  Keep(rest);
}

void ResultStore::Add(const absl::Status& error) {
  Finish();
  components_.resize(components_.size() + width_);
  errors_.emplace(loose_++, error);
  ++size_;
}

void ResultStore::Finish() {
  if (open_.size() == 0) return;
  for (RowBlock& block : open_.blocks()) Keep(block);
  open_.Start(0);
  open_bytes_ = 0;
}

void ResultStore::Keep(RowBlock& block) {
  if (!block.is_lasting && block.is_ragged()) {
    // Its values may be those of a longer run.
    rows_.resize(block.size);
    std::iota(rows_.begin(), rows_.end(), 0);
    block = block.Pick(rows_).value_or(block);
  }
  for (RowBlock::Column& column : block.columns) {
    if (!block.is_lasting) Compact(column.values);
  }
  block.is_lasting = true;
  bytes_ += sizeof(Block) + block.bytes();
  const int64_t stacked =
      blocks_.empty() ? 0 : blocks_.back().end - blocks_.back().loose;
  blocks_.push_back({stacked + loose_ + block.size, loose_, block});
}

std::vector<ResultStore::Block>::const_iterator ResultStore::Find(
    int64_t index) const {
  return std::ranges::upper_bound(blocks_, index, {}, &Block::end);
}

absl::StatusOr<bool> ResultStore::Get(int64_t index, Element& element) const {
  if (index >= size_) return false;
  const auto next = Find(index);
  // From the end of the loose results before that block.
  if (next == blocks_.end()) {
    index += loose_ - size_;
  } else if (index -= next->end - next->rows.size; index >= 0) {
    HR_RETURN_IF_ERROR(next->rows.Get(index, element));
    return true;
  } else {
    index += next->loose;
  }
  if (const auto error = errors_.find(index); error != errors_.end()) {
    return error->second;
  }
  element.components.resize(width_);
  for (size_t i = 0; i < width_; ++i) {
    element.components[i] = components_[index * width_ + i];
  }
  if (index < std::ssize(origins_)) {
    element.origin = origins_[index];
  } else {
    element.origin.Clear();
  }
  return true;
}

bool ResultStore::GetBlock(int64_t index, int64_t limit,
                           ElementRun& run) const {
  const auto next = Find(index);
  if (next == blocks_.end()) return false;
  const int64_t row = index - (next->end - next->rows.size);
  if (row < 0) return false;
  run.Add(next->rows.Slice(row, row + std::min(limit, next->end - index)));
  return true;
}

}  // namespace headrace
