#include "headrace/framework/model/history.h"

#include <atomic>
#include <utility>

namespace headrace::model {
namespace {

constexpr size_t kMaxMoments = 512;
constexpr size_t kMaxSpans = 8192;

int ThreadNumber() {
  static std::atomic<int> threads{0};
  static thread_local const int number = ++threads;
  return number;
}

}  // namespace

void History::Add(Moment moment) {
  MutexLock lock(mu_);
  if (rounds_++ % stride_ != 0) return;
  moments_.push_back(std::move(moment));
  if (moments_.size() < kMaxMoments) return;
  for (size_t i = 1; i < kMaxMoments / 2; ++i)
    moments_[i] = std::move(moments_[2 * i]);
  moments_.resize(kMaxMoments / 2);
  stride_ *= 2;
}

void History::Add(Span span) {
  span.thread = ThreadNumber();
  if (!mu_.TryLock()) return;
  if (spans_.size() == kMaxSpans) spans_.pop_front();
  spans_.push_back(span);
  mu_.Unlock();
}

std::vector<History::Moment> History::moments() const {
  MutexLock lock(mu_);
  return moments_;
}

std::vector<History::Span> History::spans() const {
  MutexLock lock(mu_);
  return {spans_.begin(), spans_.end()};
}

}  // namespace headrace::model
