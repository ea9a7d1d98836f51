#include "headrace/framework/queue/parcel_sizer.h"

#include <algorithm>

namespace headrace {
namespace {

constexpr double kParcelNanos = 25 * kHandOverNanos;
constexpr double kMaxParcelBytes = 1 << 20;

// Going inline is decided on this many parcels. Samples miss costs that are
// rare, such as reads from a device, so it is decided anew after this long.
constexpr int kProbationParcels = 32;
constexpr int64_t kInlineNanos = 500'000'000;

void Blend(double& average, double sample) {
  average = average == 0 ? sample : 0.75 * average + 0.25 * sample;
}

}  // namespace

void ParcelSizer::Record(int size, double nanos, double bytes, double most,
                         int64_t budget) {
  Blend(bytes_, bytes);
  Blend(nanos_, nanos / size);
  const double most_bytes = std::min(kMaxParcelBytes, budget / 64.0);
  size_ = std::max(
      1, static_cast<int>(std::min(
             {most, 2.0 * size_, kParcelNanos / nanos_, most_bytes / bytes_})));
}

void InlineJudge::RecordParcel(int size, double nanos, double threshold,
                               int min_elements, int64_t now) {
  if (is_inline()) return;
  elements_ += size;
  nanos_ += nanos;
  if (++parcels_ < kProbationParcels || elements_ < min_elements) return;
  Decide(nanos_ < elements_ * threshold ? now : 0);
}

bool InlineJudge::RecordInline(int64_t nanos, double threshold, int64_t now) {
  slow_samples_ = nanos > 16 * threshold ? slow_samples_ + 1 : 0;
  const bool is_slow = slow_samples_ == 3;
  if (is_slow || now - since_ > kInlineNanos) Decide(0);
  return is_slow;
}

}  // namespace headrace
