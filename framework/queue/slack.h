#ifndef HEADRACE_FRAMEWORK_QUEUE_SLACK_H_
#define HEADRACE_FRAMEWORK_QUEUE_SLACK_H_

#include <cstdint>

namespace headrace {

// Delays one read in every `period` by a part of the time that elements spend
// in the buffer, so that reading ahead leaves the CPU to the consumer's step.
class Slack {
 public:
  // A period of 0 turns it off.
  explicit Slack(int64_t period) : period_(period) {}

  bool is_on() const { return period_ > 0; }

  // The element at `position` is taken after `nanos` in the buffer.
  void RecordResidence(int64_t position, int64_t nanos) {
    if ((position + 1) % period_ == 0) nanos_ = kWeight * nanos_ + nanos;
  }
  // How long to sleep before reading the element at `position`.
  int64_t DelayBefore(int64_t position) const {
    return is_on() && position % period_ == 0
               ? static_cast<int64_t>(kWeight * nanos_)
               : 0;
  }

 private:
  static constexpr double kWeight = 0.2;

  const int64_t period_;
  double nanos_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_SLACK_H_
