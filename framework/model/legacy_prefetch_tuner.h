#ifndef HEADRACE_FRAMEWORK_MODEL_LEGACY_PREFETCH_TUNER_H_
#define HEADRACE_FRAMEWORK_MODEL_LEGACY_PREFETCH_TUNER_H_

#include <algorithm>
#include <cstdint>

namespace headrace::model {

// Sizes one prefetch buffer by itself, without the model. A buffer that was
// full and later runs empty was too small for the consumer's bursts, so its
// limit grows. It never shrinks.
class LegacyPrefetchTuner {
 public:
  explicit LegacyPrefetchTuner(int64_t min)
      : limit_(std::max<int64_t>(1, min)) {}

  // In elements.
  int64_t limit() const { return limit_; }

  // Call this when the consumer asks. Memory allows `affordable` elements.
  void Observe(bool full, bool empty, int64_t affordable) {
    was_full_ |= full;
    if (!was_full_ || !empty) return;
    was_full_ = false;
    const int64_t growth = std::min(limit_, kMaxGrowth);
    if (affordable - growth >= limit_) limit_ += growth;
  }

 private:
  static constexpr int64_t kMaxGrowth = 2048;

  int64_t limit_;
  bool was_full_ = false;
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_LEGACY_PREFETCH_TUNER_H_
