#include "headrace/framework/op_sampler.h"

#include <algorithm>
#include <atomic>
#include <limits>

namespace headrace {
namespace {

// How much work goes by for each op that is timed.
constexpr int64_t kNanosPerSample = 200'000;
// Odd, so that it does not fall in step with a batch size.
constexpr int kMaxInterval = (1 << 16) - 1;
constexpr int64_t kRememberedOps = 32;

}  // namespace

OpSampler::OpSampler(model::Node* stage)
    : profile_(stage == nullptr ? nullptr : &stage->ops()) {
  if (profile_ == nullptr) {
    until_sample_ = std::numeric_limits<int64_t>::max();
    return;
  }
  // The callers within a flat_map may be too brief to reach the end of an
  // interval, so each begins at another point of it.
  static thread_local uint32_t phase = 0;
  phase += 0x9e3779b9;
  weight_ = profile_->interval.load(std::memory_order_relaxed);
  until_sample_ = static_cast<int64_t>(uint64_t{phase} * weight_ >> 32);
  ops_ = 2;
  nanos_ = ops_ * kNanosPerSample / weight_;
}

OpTimer* OpSampler::StartSample() {
  weight_ = profile_->interval.load(std::memory_order_relaxed);
  until_sample_ = weight_ - 1;
  // Earlier samples go on counting. Otherwise a cheap op at the start of a
  // costly call would make the other callers skip theirs, of which there may be
  // few.
  while (ops_ > kRememberedOps) {
    ops_ /= 2;
    nanos_ /= 2;
  }
  running_.clear();
  return this;
}

void OpSampler::Begin() { running_.emplace_back(); }

void OpSampler::End(std::string_view title) {
  const model::Times times = running_.back().stopwatch.Elapsed();
  const int64_t nanos = times.cpu - times.descheduled;
  profile_->Add(title, (nanos - running_.back().nested_nanos) * weight_);
  running_.pop_back();
  ++ops_;
  if (!running_.empty()) {
    running_.back().nested_nanos += nanos;
    return;
  }
  nanos_ += times.wall;
  const int64_t interval =
      std::min<int64_t>({kNanosPerSample * ops_ / (nanos_ + 1) | 1,
                         2 * weight_ + 1, kMaxInterval});
  profile_->interval.store(static_cast<int>(interval),
                           std::memory_order_relaxed);
}

}  // namespace headrace
