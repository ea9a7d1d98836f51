// From running totals to snapshots.

#ifndef HEADRACE_FRAMEWORK_MODEL_READING_H_
#define HEADRACE_FRAMEWORK_MODEL_READING_H_

#include <array>
#include <limits>
#include <vector>

#include "headrace/framework/model/snapshot.h"

namespace headrace::model {

// Sums over a span of `nanos`. The times are the stage's own.
struct Totals {
  // this + factor * other
  Totals Plus(const Totals& other, double factor = 1) const;

  double nanos = 0;
  double elements = 0;
  double cpu = 0;
  double callback = 0;
  double blocked = 0;
  double lock = 0;
  // The part of `cpu` that went to other programs. Threads are taken up by it
  // all the same, so only reports leave it out.
  double descheduled = 0;
  double delegated = 0;  // See Times.
  double starved = 0;
  double stalled = 0;
  double pending = 0;  // Bytes times nanoseconds.
};

// A pipeline's counters at one moment. Stages and parameters keep their indices
// from one reading to the next; new ones come at the end.
struct Reading {
  double nanos = 0;  // Since the first request.
  // The stages and parameters. A stage's ratio is below 0 unless it is known,
  // and its low water is for the time since the last round of tuning.
  Snapshot layout;
  std::vector<Totals> totals;
  // The elements that the consumer has had.
  double delivered = 0;
  // How much of the time the consumer has spent within its requests.
  double request_nanos = 0;
  // What threads that are not the engine's or the consumer's have computed.
  double other_cpu_nanos = 0;
};

// The means since the start.
Snapshot Overall(const Reading& reading);

// Gives means in which the recent past counts most, so that they follow a
// workload that changes.
class RecentMeans {
 public:
  Snapshot Update(const Reading& reading);
  // Drops what is known of a stage's waits, as after its buffer has changed.
  void ForgetWaits(int stage);

 private:
  struct Stage {
    Totals last;
    Totals recent;
    Totals lasting;        // Like `recent`, but slower to fade.
    double memory = 0;     // What the last update multiplied `recent` by.
    double delivered = 0;  // Its elements, over the span of its consumer's.
    // The low water of this span of time, and of the one before.
    std::array<double, 2> low_water = {std::numeric_limits<double>::infinity(),
                                       0};
  };

  double UpdatePace(const Reading& reading);

  std::vector<Stage> stages_;
  double low_water_since_ = 0;
  // Where the span began over which the consumer's pace is being measured.
  double pace_elements_ = 0;
  double pace_free_nanos_ = 0;
  // The paces of the last spans.
  std::array<double, 3> paces_ = {};
  int spans_ = 0;
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_READING_H_
