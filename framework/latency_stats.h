#ifndef HEADRACE_FRAMEWORK_LATENCY_STATS_H_
#define HEADRACE_FRAMEWORK_LATENCY_STATS_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <map>
#include <string>

#include "headrace/framework/mutex.h"

namespace headrace {

// How long the calls across one edge of a pipeline took.
template <typename Count>
struct BasicLatencyHistogram {
  // Bucket i counts the calls that took under 2^i ns, and fit no earlier one.
  std::array<Count, 64> buckets{};
  Count total_nanos{};
};
using LatencyHistogram = BasicLatencyHistogram<int64_t>;

// The histograms of one pipeline, by tag. Thread-safe.
class LatencyStats {
 public:
  class Recorder : BasicLatencyHistogram<std::atomic<int64_t>> {
   public:
    void Add(int64_t nanos) {
      nanos = std::max<int64_t>(nanos, 0);
      ++buckets[std::bit_width(static_cast<uint64_t>(nanos))];
      total_nanos += nanos;
    }

   private:
    friend class LatencyStats;
  };

  // The result lives as long as this object.
  Recorder& Find(const std::string& tag) {
    MutexLock lock(mu_);
    return recorders_[tag];
  }

  std::map<std::string, LatencyHistogram> Read() const {
    std::map<std::string, LatencyHistogram> histograms;
    MutexLock lock(mu_);
    for (const auto& [tag, recorder] : recorders_) {
      LatencyHistogram& histogram = histograms[tag];
      std::ranges::copy(recorder.buckets, histogram.buckets.begin());
      histogram.total_nanos = recorder.total_nanos;
    }
    return histograms;
  }

 private:
  mutable Mutex mu_;
  std::map<std::string, Recorder> recorders_ ABSL_GUARDED_BY(mu_);
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_LATENCY_STATS_H_
