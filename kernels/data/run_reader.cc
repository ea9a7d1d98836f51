#include "headrace/kernels/data/run_reader.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "headrace/kernels/data/row_source.h"

namespace headrace {
namespace {

constexpr size_t kMaxStringBytes = size_t{256} << 10;
// Rows take turns among a few files, so only the latest are searched.
constexpr size_t kSearchedSources = 16;

// Whether the two are known to differ in nothing but the record.
bool SameSource(const Origin& a, const Origin& b) {
  const std::string_view name = a.file;
  return (name.size() > String::kMaxInline
              ? name.data() == b.file.data() && name.size() == b.file.size()
              : name == b.file.view()) &&
         a.batch_size == b.batch_size && a.rows == b.rows;
}

// The common sizes need no call.
void CopyRow(const char* from, size_t bytes, char* to) {
  if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else {
    std::memcpy(to, from, bytes);
  }
}

// Sets a row of `stack`, and returns the length of its strings.
size_t SetStrings(Tensor& row, Tensor& stack, int64_t index,
                  Compactor& compactor) {
  String* to = stack.mutable_flat<String>().data() + index * row.size();
  const bool movable = row.is_exclusive();
  size_t bytes = 0;
  for (String& text : row.mutable_flat<String>()) {
    bytes += text.size();
    if (movable) {
      *to = std::move(text);
    } else {
      *to = text;
    }
    compactor.Keep(*to++);
  }
  return bytes;
}

}  // namespace

void RunOrigins::Clear() {
  sources_.resize(1);
  rows_.clear();
}

void RunOrigins::Add(int64_t row, const Origin& origin) {
  size_t source = sources_.size() - std::min(sources_.size(), kSearchedSources);
  while (source < sources_.size() && !SameSource(origin, sources_[source])) {
    ++source;
  }
  if (source == sources_.size()) sources_.push_back(origin);
  if (std::ssize(rows_) < row) rows_.resize(row);
  rows_.push_back({source, origin.record});
}

const Origin& RunOrigins::Get(int64_t row) {
  const Row entry = row < std::ssize(rows_) ? rows_[row] : Row();
  Origin& origin = sources_[entry.source];
  origin.record = entry.record;
  return origin;
}

void InputRun::Read(IteratorBase& input, const ElementSpec& row_spec,
                    int64_t limit) {
  position_ = input.position();
  rows_ = 0;
  string_bytes_ = 0;
  origins_.Clear();
  last_ = false;
  const bool stacks = Allocate(row_spec, limit);
  const auto* source = dynamic_cast<const RowSource*>(&input);
  while (rows_ < limit && string_bytes_ < kMaxStringBytes) {
    absl::StatusOr<bool> result = input.GetNext(element_);
    const bool found = result.ok() && *result;
    if (found && !element_.origin.file.empty()) {
      origins_.Add(rows_, element_.origin);
    }
    if (ABSL_PREDICT_FALSE(!found || !stacks || !Append(row_spec))) {
      last_ = std::move(result);
      break;
    }
    ++rows_;
    // Rows that are peeked at go unweighed, so the first stands for them all.
    if (source == nullptr || string_bytes_ * limit > kMaxStringBytes * rows_) {
      continue;
    }
    const int64_t count =
        source->PeekRows(absl::MakeSpan(stacks_), rows_, limit - rows_);
    if (count == 0) source = nullptr;
    if (absl::Status status = input.Discard(count); !status.ok()) {
      last_ = std::move(status);
      break;
    }
    rows_ += count;
  }
}

absl::Status InputRun::Get(int64_t index, Element& element) {
  if (index == rows_) {
    if (last_.ok()) std::swap(element, element_);
    return last_.status();
  }
  element.components.clear();
  for (const Tensor& stack : stacks_) {
    element.components.push_back(stack.Row(index));
  }
  element.origin = origins_.Get(index);
  return absl::OkStatus();
}

// Without memory for stacks, elements go one by one.
bool InputRun::Allocate(const ElementSpec& row_spec, int64_t rows) {
  stacks_.resize(row_spec.size());
  for (size_t i = 0; i < row_spec.size(); ++i) {
    TensorShape shape = row_spec[i].shape;
    shape.InsertDim(0, rows);
    if (!stacks_[i].Reallocate(row_spec[i].dtype, std::move(shape)).ok()) {
      return false;
    }
  }
  return !row_spec.empty();
}

bool InputRun::Append(const ElementSpec& row_spec) {
  const Tensor* checked = element_.components.data();
  for (const TensorSpec& spec : row_spec) {
    const TensorShape& shape = checked++->shape();
    if (spec.shape.is_scalar() ? !shape.is_scalar() : shape != spec.shape) {
      return false;
    }
  }
  Tensor* row = element_.components.data();
  for (Tensor& stack : stacks_) {
    if (row->dtype() == DataType::kString) {
      string_bytes_ += SetStrings(*row++, stack, rows_, compactor_);
    } else {
      const size_t bytes = row->byte_size();
      CopyRow(row++->data(), bytes, stack.mutable_data() + rows_ * bytes);
    }
  }
  return true;
}

}  // namespace headrace
