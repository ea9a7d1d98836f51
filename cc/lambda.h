// Plain C++ code as a step of a function.

#ifndef HEADRACE_CC_LAMBDA_H_
#define HEADRACE_CC_LAMBDA_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/cc/value.h"

namespace headrace::data {

struct LambdaOptions {
  // Promises that the code has no side effects and may run on several threads
  // at once, which lets the optimizer parallelize it. A stage with an explicit
  // parallelism calls it in parallel regardless.
  bool pure = false;
  // What stands for the code in a fingerprint. Change it when the behaviour
  // changes. A pipeline with a lambda that has none has no fingerprint.
  std::string identity = {};
};

// An error, or a std::exception as an Unknown error, takes the place of the
// element. Nothing else may be thrown.
using TensorFunction = std::function<absl::StatusOr<std::vector<Tensor>>(
    absl::Span<const Tensor>)>;

// Runs `function` on the arguments' tensors each time, and checks that what it
// returns fits `results`.
Values CallLambda(TensorFunction function, const Values& arguments,
                  const ElementSpec& results, LambdaOptions options = {});

}  // namespace headrace::data

#endif  // HEADRACE_CC_LAMBDA_H_
