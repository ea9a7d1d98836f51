#include "headrace/framework/origin.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/cord.h"
#include "headrace/framework/errors.h"

namespace headrace {
namespace {

constexpr std::string_view kBlamed = "headrace/origin";
constexpr std::string_view kRow = "headrace/row";

// Rows take turns among a few files, so only the latest are searched.
constexpr size_t kSearchedFiles = 16;
constexpr int64_t kMaxReservedRows = 1 << 16;

// Whether the two are known to differ in nothing but the record.
bool SameSource(const Origin& a, const Origin& b) {
  const std::string_view name = a.file;
  return (name.size() > String::kMaxInline
              ? name.data() == b.file.data() && name.size() == b.file.size()
              : name == b.file.view()) &&
         a.batch_size == b.batch_size && a.rows == b.rows;
}

}  // namespace

absl::Status Origin::Blame(const absl::Status& status) const {
  if (status.ok() || file.empty() || absl::IsCancelled(status) ||
      status.GetPayload(kBlamed).has_value()) {
    return status;
  }
  int64_t row[2] = {0, -1};
  if (std::optional<absl::Cord> payload = status.GetPayload(kRow)) {
    std::memcpy(row, payload->Flatten().data(), sizeof(row));
  }
  absl::Status blamed =
      Annotate(status, "", "\n  in " + Row(row[0], row[1]).ToString());
  blamed.ErasePayload(kRow);
  blamed.SetPayload(kBlamed, absl::Cord());
  return blamed;
}

std::string Origin::ToString() const {
  std::string text;
  if (batch_size > 1)
    text = absl::StrCat("the batch of ", batch_size, " that starts with ");
  if (record >= 0) absl::StrAppend(&text, "record ", record, " of ");
  return absl::StrCat(text, "file ", file.view());
}

Origin Origin::Row(int64_t index, int64_t count) const {
  return rows != nullptr && count == rows->size() ? rows->At(index) : *this;
}

const Origin::Rows::Stretch& Origin::Rows::StretchOf(int64_t row) const {
  return std::ssize(stretches) == size()
             ? stretches[row]
             : *std::ranges::upper_bound(stretches, row, {}, &Stretch::end);
}

Origin Origin::Rows::At(int64_t row) const {
  const Stretch& stretch = StretchOf(row);
  Origin origin = sources[stretch.source];
  origin.record = stretch.record;
  return origin;
}

RowOrigins RowOrigins::Of(const Origin& batch, int64_t count) {
  if (batch.rows == nullptr || batch.rows->size() != count) return {batch};
  return {.each = batch.rows};
}

void BatchOrigin::Start(const Origin& first, int64_t expected_rows) {
  first_ = first;
  count_ = 0;
  expected_rows_ = expected_rows;
  rows_ = nullptr;
}

void BatchOrigin::Add(const RowOrigins& origins, int64_t begin, int64_t count) {
  if (origins.each == nullptr) return Add(origins.common, count);
  int64_t row = origins.first + begin;
  const int64_t end = row + count;
  for (const auto* stretch = &origins.each->StretchOf(row); row < end;
       row = stretch++->end) {
    const int64_t rows = std::min(stretch->end, end) - row;
    AddStretch(origins.each->sources[stretch->source], stretch->record, rows);
    count_ += rows;
  }
}

void BatchOrigin::AddStretch(const Origin& source, int64_t record,
                             int64_t count) {
  if (rows_ == nullptr) {
    rows_ = std::make_shared<Origin::Rows>();
    rows_->stretches.reserve(
        std::clamp<int64_t>(expected_rows_, 0, kMaxReservedRows));
    if (count_ > 0) {
      rows_->sources.emplace_back();
      rows_->stretches.push_back({count_, 0, -1});
    }
  }
  std::vector<Origin>& sources = rows_->sources;
  size_t index = sources.size() - std::min(sources.size(), kSearchedFiles);
  while (index < sources.size() && !SameSource(source, sources[index])) ++index;
  if (index == sources.size()) sources.push_back(source);
  rows_->stretches.push_back({count_ + count, index, record});
}

Origin OriginOfBatch(Origin first, int64_t count,
                     std::shared_ptr<const Origin::Rows> rows) {
  if (__builtin_mul_overflow(first.batch_size, count, &first.batch_size)) {
    first.batch_size = -1;
  }
  const auto is_record = [](const Origin& source) {
    return !source.file.empty() && source.batch_size == 1;
  };
  first.rows = rows != nullptr && std::ranges::all_of(rows->sources, is_record)
                   ? std::move(rows)
                   : nullptr;
  return first;
}

Origin BatchOrigin::Finish() {
  return OriginOfBatch(std::move(first_), count_, std::move(rows_));
}

RowOrigins BatchOrigin::FinishRows() { return {.each = std::move(rows_)}; }

Origin OriginOfBatch(const RowOrigins& origins, int64_t count) {
  if (origins.each != nullptr && origins.each->size() == count) {
    return OriginOfBatch(origins.At(0), count, origins.each);
  }
  BatchOrigin batch;
  batch.Start(origins.At(0), origins.each == nullptr ? 1 : count);
  batch.Add(origins, 0, count);
  return batch.Finish();
}

absl::Status AtRow(absl::Status status, int64_t index, int64_t count) {
  if (index < 0 || index >= count) return status;
  const int64_t row[2] = {index, count};
  status.SetPayload(
      kRow, absl::Cord(std::string_view(reinterpret_cast<const char*>(row),
                                        sizeof(row))));
  return status;
}

}  // namespace headrace
