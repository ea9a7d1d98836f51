#include "headrace/framework/limits.h"

#include <atomic>
#include <iterator>
#include <string>

#include "absl/strings/str_join.h"
#include "headrace/framework/errors.h"

namespace headrace {
namespace {

struct Entry {
  std::string_view name;
  std::atomic<int64_t> value;
  int64_t ceiling;
  std::atomic<bool> reached = false;
};

constexpr int64_t kMiB = int64_t{1} << 20;
constexpr int64_t kGiB = int64_t{1} << 30;
// Far enough from overflow that sizes may be added and doubled.
constexpr int64_t kVast = int64_t{1} << 46;
// The most that a protocol buffer can hold.
constexpr int64_t kProtoBytes = 2 * kGiB - 1;

// In the order of Limit. The ceilings on nesting suit a stack of 8 MiB.
constinit Entry entries[] = {
    {"record_bytes", 2 * kGiB, kVast},
    {"line_bytes", 256 * kMiB, kVast},
    {"inflated_bytes", 2 * kGiB, kVast},
    {"image_samples", kGiB, kVast},
    {"image_pixels_per_byte", 10'000, kVast},
    {"repeated_bytes", kGiB, kVast},
    {"graph_bytes", kProtoBytes, kProtoBytes},
    {"graph_nodes", 2'000'000, kVast},
    {"text_nesting", 200, 1'000},
    {"function_depth", 64, 256},
    {"pipeline_depth", 2'000, 8'000},
    {"errors_in_a_row", 1'000'000, kVast},
};
static_assert(std::size(entries) == kNumLimits);

Entry& EntryOf(Limit limit) { return entries[static_cast<int>(limit)]; }

}  // namespace

std::string_view LimitName(Limit limit) { return EntryOf(limit).name; }

absl::StatusOr<Limit> FindLimit(std::string_view name) {
  for (int i = 0; i < kNumLimits; ++i) {
    if (entries[i].name == name) return static_cast<Limit>(i);
  }
  return InvalidArgument(
      "there is no limit '", name, "'; the limits are ",
      absl::StrJoin(entries, ", ", [](std::string* out, const Entry& entry) {
        out->append(entry.name);
      }));
}

int64_t GetLimit(Limit limit) {
  return EntryOf(limit).value.load(std::memory_order_relaxed);
}

absl::Status SetLimit(Limit limit, int64_t value) {
  Entry& entry = EntryOf(limit);
  if (value < 1 || value > entry.ceiling) {
    return InvalidArgument("the limit ", entry.name, " must be between 1 and ",
                           entry.ceiling, ", not ", value);
  }
  entry.value.store(value, std::memory_order_relaxed);
  return absl::OkStatus();
}

absl::Status LimitError(Limit limit, std::string_view finding) {
  Entry& entry = EntryOf(limit);
  entry.reached = true;
  const int64_t value = GetLimit(limit);
  const std::string advice =
      value == entry.ceiling
          ? "It can be no higher"
          : absl::StrCat("To raise it, use config.set_limits(", entry.name,
                         "=N) in Python, SetLimit in C++, or the flag "
                         "--set-limit=",
                         entry.name, "=N");
  return InvalidArgument(finding, ", which is over the limit ", entry.name, "=",
                         value, ". ", advice);
}

bool WasReached(Limit limit) { return EntryOf(limit).reached; }

}  // namespace headrace
