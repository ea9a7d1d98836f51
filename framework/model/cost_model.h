// Predicts a pipeline's speed and memory from a snapshot. Pure functions; times
// are nanoseconds for one element of the whole pipeline.

#ifndef HEADRACE_FRAMEWORK_MODEL_COST_MODEL_H_
#define HEADRACE_FRAMEWORK_MODEL_COST_MODEL_H_

#include <vector>

#include "absl/types/span.h"
#include "headrace/framework/model/snapshot.h"

namespace headrace::model {

// How long a consumer waits at a buffer of `capacity`, on average, if it asks
// every `interval` and the producer takes `production` for each element. This
// is the chance that an M/M/1/k queue is empty, times `production`.
double ExpectedWait(double production, double interval, double capacity);

// For each stage, how many of its elements go into one of the pipeline's.
std::vector<double> PerOutput(const Snapshot& snapshot);

// The CPU time of all stages.
double ProcessingTime(const Snapshot& snapshot);

// How long a consumer that does nothing else waits, given all the CPUs that the
// parameters ask for. `values` stands in for those of the parameters.
double OutputTime(const Snapshot& snapshot);
double OutputTime(const Snapshot& snapshot, absl::Span<const double> values);
// Its derivative by each tunable parameter, and 0 for the others.
std::vector<double> OutputTimeGradient(const Snapshot& snapshot,
                                       absl::Span<const double> values);
std::vector<double> ParameterValues(const Snapshot& snapshot);

// The bytes that the queues hold when they are full.
double BufferedBytes(const Snapshot& snapshot);

// Work that a bounded number of threads share: a queue's own, or that of the
// synchronous stages between two queues. No pipeline outruns its slowest.
struct Section {
  double Interval(const Snapshot& snapshot) const;

  int queue = -1;        // Whose threads these are, or -1 for the consumer's.
  int costliest = -1;    // The stage that takes most of the time.
  int parallelism = -1;  // The parameter that gives the threads, or -1 for one.
  double copies = 1;
  double nanos = 0;
  double cpu_nanos = 0;
  double callback_nanos = 0;
};
std::vector<Section> Sections(const Snapshot& snapshot);

// Whether callbacks keep their interpreter's lock busy, so that more threads
// would only wait for it.
bool IsLockSaturated(const Snapshot& snapshot);

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_COST_MODEL_H_
