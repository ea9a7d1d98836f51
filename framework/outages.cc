#include "headrace/framework/outages.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/source_log.h"

namespace headrace {
namespace {

constexpr std::string_view kPlacePayload = "headrace/outage";
// About 6 KB of a checkpoint.
constexpr size_t kMostKept = 512;

uint64_t PlaceOf(const IteratorContext& context, uint64_t step) {
  return MixKeys(
      MixKeys(MixKeys(context.place, context.random.path), context.random.lane),
      step);
}

}  // namespace

Outages::Outages(Record earlier) : record_(std::move(earlier)) {
  for (const Record::Entry& entry : record_.latest) {
    earlier_[entry.place] = entry.code;
  }
}

absl::Status Outages::Find(const IteratorContext& context,
                           uint64_t step) const {
  const auto found = earlier_.find(PlaceOf(context, step));
  if (found == earlier_.end()) return absl::OkStatus();
  return {found->second,
          "this failed before the checkpoint was saved, and so fails again"};
}

absl::Status Outages::Tag(const IteratorContext& context, uint64_t step,
                          absl::Status error) {
  if (context.outages == nullptr || !IsOutage(error)) return error;
  const uint64_t place = PlaceOf(context, step);
  error.SetPayload(kPlacePayload, absl::Cord(absl::StrCat(place)));
  const MutexLock lock(context.outages->mu_);
  context.outages->NoteIfRestoring(place, error);
  return error;
}

void Outages::Settle(const absl::Status& error) {
  const std::optional<absl::Cord> tag = error.GetPayload(kPlacePayload);
  uint64_t place = 0;
  if (!tag || !absl::SimpleAtoi(std::string(*tag), &place) ||
      earlier_.contains(place)) {
    return;
  }
  const MutexLock lock(mu_);
  NoteIfRestoring(place, error);
  if (record_.latest.size() >= kMostKept) {
    record_.latest.erase(record_.latest.begin(),
                         record_.latest.end() - (kMostKept - 1));
    record_.is_whole = false;
  }
  record_.latest.push_back({place, error.code()});
}

// If some are forgotten, this may be one of them that lasts.
void Outages::NoteIfRestoring(uint64_t place, const absl::Status& error) {
  if (RestoreScope::IsActive() && record_.is_whole &&
      !earlier_.contains(place)) {
    upset_.Update(error);
  }
}

Outages::Record Outages::Save() const {
  const MutexLock lock(mu_);
  return record_;
}

absl::Status Outages::upset() const {
  const MutexLock lock(mu_);
  return upset_;
}

}  // namespace headrace
