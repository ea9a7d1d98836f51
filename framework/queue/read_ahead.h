// How far, and in what steps, an OrderedQueue reads ahead.

#ifndef HEADRACE_FRAMEWORK_QUEUE_READ_AHEAD_H_
#define HEADRACE_FRAMEWORK_QUEUE_READ_AHEAD_H_

#include <cstdint>
#include <optional>

#include "headrace/framework/model/legacy_prefetch_tuner.h"
#include "headrace/framework/model/node.h"
#include "headrace/framework/queue/level.h"
#include "headrace/framework/queue/memory_share.h"
#include "headrace/framework/queue/parcel_sizer.h"

namespace headrace {

// The policy of one queue, whose lock guards it. It also tells the performance
// model what the queue does.
class ReadAhead {
 public:
  struct Options {
    model::Node* node = nullptr;
    const model::Parameter* parallelism = nullptr;
    const model::Parameter* buffer_size = nullptr;
    std::optional<int64_t> legacy_min = std::nullopt;
    bool transforms = false;
    bool may_be_inline = true;
    bool singly = false;  // Whether a parcel must hold just one result.
  };

  explicit ReadAhead(const Options& options);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  int parallelism() const;
  int parcel_size() const { return sizer_.size(); }
  const InlineJudge& judge() const { return judge_; }
  MemoryShare& memory() { return memory_; }

  // Whether another parcel may be read. One that the consumer is waiting for is
  // `demanded`, and is admitted whatever the memory account holds.
  bool HasRoom(const QueueLevel& level, bool demanded);
  // Charges for that parcel and returns the bytes, unless memory has just run
  // out.
  std::optional<int64_t> Admit(const QueueLevel& level, bool demanded);

  // A parcel of `size` took `nanos`, and its elements needed `bytes` each. It
  // could have held `most`.
  void RecordParcel(int size, double nanos, double bytes, int most);
  // A parcel of `bytes` can be delivered, `nanos` after it was admitted.
  void RecordPending(int64_t bytes, int64_t nanos);
  // The consumer has come for a parcel.
  void RecordRequest(const QueueLevel& level);
  // It has made an element itself.
  void RecordInline(int64_t now, int64_t nanos);

 private:
  bool is_fixed() const {
    return options_.buffer_size != nullptr && !options_.buffer_size->tunable();
  }
  int threads() const { return options_.transforms ? parallelism() : 1; }
  // The most elements that may be buffered, or 0 if that is not what counts.
  int64_t element_limit() const;
  bool IsFull(const QueueLevel& level) const;
  MemoryShare::Urgency UrgencyOf(const QueueLevel& level, bool demanded) const;
  int64_t NextParcelBytes() const;
  double InlineThreshold() const;

  const Options options_;
  model::QueueGauges& gauges_;
  MemoryShare memory_;
  ParcelSizer sizer_;
  InlineJudge judge_;
  std::optional<model::LegacyPrefetchTuner> legacy_;
  bool started_ = false;
  int64_t full_since_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_READ_AHEAD_H_
