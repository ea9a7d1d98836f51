// Turning a function of one element into a function of a run of them.

#ifndef HEADRACE_GRAPPLER_VECTORIZATION_H_
#define HEADRACE_GRAPPLER_VECTORIZATION_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/function.h"

namespace headrace::grappler {

// What a function takes and computes for each element.
struct RowCost {
  int64_t values = 0;   // Tensors,
  int64_t entries = 0;  // the numbers and strings in them,
  int64_t bytes = 0;    // and their size, without what strings point to.
  int64_t looped = 0;   // The ops that still run once for each element.
  int64_t batched = 0;  // The tensors that the other ops make.
  bool has_strings = false;
  bool has_costly_calls = false;  // Among the ops that are batched.
};

struct Vectorized {
  // Its first parameter is the elements' positions, an int64 vector. They key
  // its draws: element i has the call's random state at positions[i].
  //
  // Each of the original's parameters and results follows. One of fixed shape
  // has a new first dimension. Any other is two tensors: the elements' values
  // joined along their first dimension, and the int64 offsets between them.
  //
  // It fails if the original would on any element, with another message. It may
  // also fail where the original would not.
  FunctionPtr function;
  // The specs of one element's results.
  ElementSpec results;
  RowCost cost;
};

// `element` has the specs of the arguments. Every value must be numbers or
// strings, with all sizes known but perhaps the first. An op without a batching
// rule runs in a loop. An error gives the obstacle.
absl::StatusOr<Vectorized> Vectorize(const Function& function,
                                     const ElementSpec& element);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_VECTORIZATION_H_
