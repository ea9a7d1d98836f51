// Predicts a pipeline's speed and memory from a snapshot. Pure functions.

#ifndef HEADRACE_FRAMEWORK_MODEL_COST_MODEL_H_
#define HEADRACE_FRAMEWORK_MODEL_COST_MODEL_H_

#include "headrace/framework/model/snapshot.h"

namespace headrace::model {

// How long a consumer waits at a buffer of `capacity`, on average, if it asks
// every `interval` and the producer takes `production` for each element. This
// is the chance that an M/M/1/k queue is empty, times `production`.
double ExpectedWait(double production, double interval, double capacity);

// The CPU time that goes into one of the pipeline's elements, in nanoseconds.
double ProcessingTime(const Snapshot& snapshot);

// How long a consumer that does nothing else waits for each element, given all
// the CPUs that the parameters ask for.
double OutputTime(const Snapshot& snapshot);

// The bytes that the queues hold when they are full.
double BufferedBytes(const Snapshot& snapshot);

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_COST_MODEL_H_
