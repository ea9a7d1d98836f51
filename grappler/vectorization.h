// Turning a function of one element into a function of a run of them.

#ifndef HEADRACE_GRAPPLER_VECTORIZATION_H_
#define HEADRACE_GRAPPLER_VECTORIZATION_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/function.h"

namespace headrace::grappler {

struct Vectorized {
  // Its parameters and results have a new first dimension, with a row for each
  // element. It fails if the original would on any row, with another message.
  FunctionPtr function;
  // The specs of one row of the results, which are fully defined.
  ElementSpec results;
  // How many numbers it takes and computes for each row.
  int64_t cost = 0;
};

// `element` has the specs of the arguments. Every value must be numbers of a
// fixed shape, and every op needs a batching rule. An error gives the obstacle.
absl::StatusOr<Vectorized> Vectorize(const Function& function,
                                     const ElementSpec& element);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_VECTORIZATION_H_
