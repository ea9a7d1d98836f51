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
  if (rows == nullptr || count != std::ssize(rows->rows)) return *this;
  const Rows::Row& row = rows->rows[index];
  return {rows->files[row.file], row.record};
}

void BatchOrigin::Start(const Origin& first, int64_t expected_rows) {
  first_ = first;
  count_ = 0;
  rows_ = nullptr;
  if (first.file.empty() || first.batch_size != 1) return;
  rows_ = std::make_shared<Origin::Rows>();
  rows_->rows.reserve(std::min(expected_rows, kMaxReservedRows));
}

void BatchOrigin::AddRow(const Origin& origin) {
  if (origin.file.empty() || origin.batch_size != 1) return rows_.reset();
  std::vector<String>& files = rows_->files;
  const size_t oldest = files.size() - std::min(files.size(), kSearchedFiles);
  const std::string_view name = origin.file;
  const auto is_same = [&](std::string_view known) {
    return name.size() > String::kMaxInline ? known.data() == name.data()
                                            : known == name;
  };
  const size_t index =
      std::find_if(files.begin() + oldest, files.end(), is_same) -
      files.begin();
  if (index == files.size()) files.push_back(origin.file);
  rows_->rows.push_back({index, origin.record});
}

Origin BatchOrigin::Finish() {
  Origin batch = std::move(first_);
  if (__builtin_mul_overflow(batch.batch_size, count_, &batch.batch_size))
    batch.batch_size = -1;
  batch.rows = std::move(rows_);
  return batch;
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
