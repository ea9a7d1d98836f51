// How far, and in what steps, an OrderedQueue reads ahead.

#ifndef HEADRACE_FRAMEWORK_QUEUE_READ_AHEAD_H_
#define HEADRACE_FRAMEWORK_QUEUE_READ_AHEAD_H_

#include <cstdint>
#include <optional>

#include "headrace/framework/model/legacy_prefetch_tuner.h"
#include "headrace/framework/model/memory_account.h"
#include "headrace/framework/model/node.h"

namespace headrace {

// The policy of one queue, whose lock guards it. It also keeps the queue's
// books with the performance model and the memory account.
class ReadAhead {
 public:
  struct Options {
    model::Node* node;
    const model::Parameter* parallelism;
    const model::Parameter* buffer_size;
    bool transforms;
    bool blocks;  // Whether the input or the transform may wait.
    bool serial;
    std::optional<int64_t> legacy_min;
    int64_t slack_period;
  };

  // What the queue holds.
  struct Level {
    int64_t runs = 0;
    int64_t elements = 0;
    int waiting_runs = 0;  // Read, and not yet being transformed.
    bool first_is_done = false;
  };

  explicit ReadAhead(const Options& options);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  int parallelism() const;
  int run_size() const { return run_size_; }

  // Whether another run may be read. One that the consumer is waiting for is
  // `demanded`, and is admitted whatever the memory account holds.
  bool HasRoom(const Level& level, bool demanded);
  // Charges for that run and returns the bytes, unless memory has just run out.
  std::optional<int64_t> Admit(const Level& level, bool demanded);
  // Corrects what a run has been charged, to nothing once it leaves the queue.
  void Recharge(int64_t& charged, int64_t bytes);

  // Raises that, for a run that has outgrown it. Returns whether it may go on
  // growing.
  bool Extend(int64_t& charged, int64_t bytes);

  // A run of `size` took `nanos`, and its elements needed `bytes` each.
  void RecordRun(int size, double nanos, double bytes);
  // A run of `bytes` can be delivered, `nanos` after it was admitted.
  void RecordPending(int64_t bytes, int64_t nanos);
  // The consumer has come for a run, and finds `finished` of them.
  void RecordRequest(const Level& level, int finished);

  // Whether the consumer should do the work itself, since handing an element
  // over would cost more than making it.
  bool is_inline() const { return inline_since_ > 0; }
  // Inline, one element in so many is timed.
  int inline_interval() const { return slow_samples_ > 0 ? 1 : 61; }
  void RecordInline(int64_t now, int64_t nanos);

  // Slack. The element at `position` is taken after `nanos` in the buffer.
  void RecordResidence(int64_t position, int64_t nanos);
  // How long to sleep before reading the element at `position`.
  int64_t SlackBefore(int64_t position) const;

 private:
  // The most elements that may be buffered, or 0 if that is not what counts.
  int64_t element_limit() const;
  bool IsFull(const Level& level) const;
  model::MemoryAccount::Need NeedOf(const Level& level) const;
  int64_t NextRunBytes() const;
  double InlineThreshold() const;
  void SetInline(int64_t since);

  const Options options_;
  model::QueueGauges& gauges_;
  model::MemoryAccount& memory_;
  // Whether the user sized the buffer, so that it is counted but not limited.
  const bool fixed_;
  std::optional<model::LegacyPrefetchTuner> legacy_;
  bool started_ = false;
  int64_t charged_ = 0;
  int64_t full_since_ = 0;

  // Moving averages per element, and the run size that follows from them.
  double nanos_ = 0;
  double bytes_ = 0;
  int run_size_ = 1;

  // The runs since the last decision about working inline.
  int probation_runs_ = 0;
  double probation_elements_ = 0;
  double probation_nanos_ = 0;
  int64_t inline_since_ = 0;
  int slow_samples_ = 0;

  double slack_nanos_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_READ_AHEAD_H_
