// How a dataset calls its user's function.

#ifndef HEADRACE_FRAMEWORK_CAPTURED_FUNCTION_H_
#define HEADRACE_FRAMEWORK_CAPTURED_FUNCTION_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/element.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/op_sampler.h"

namespace headrace {

// A dataset's compiled function, with the values that it captured. It points
// into the dataset.
class CapturedFunction {
 public:
  // The function in attribute `name`, whose last arguments are the dataset's
  // argument `captures`.
  absl::Status Initialize(const DatasetBase& dataset, std::string_view name,
                          std::string_view captures = "other_arguments");

  bool Is(OpTraits wanted) const { return (traits_ & wanted) != 0; }

 private:
  friend class FunctionCaller;

  const Program* program_ = nullptr;
  absl::Span<const Tensor> captures_;
  OpTraits traits_ = 0;
  // See kNumberingAttr.
  uint64_t first_position_ = 0;
  uint64_t position_stride_ = 1;
};

// Calls a function for one stage, on one thread at a time. In each method,
// `position` counts the results that the stage took before this element; it
// keys the random draws. An error names the element's origin.
class FunctionCaller {
 public:
  // `random` is the stage's own, and `context` one that its inputs could have.
  FunctionCaller(const CapturedFunction& function, const RandomState& random,
                 const IteratorContext& context);
  FunctionCaller(const CapturedFunction& function, const IteratorBase& stage)
      : FunctionCaller(function, stage.random(), stage.InputContext()) {}

  // Replaces the element's components with the results. `destinations` is as
  // for Frame::Run.
  absl::Status Apply(int64_t position, Element& element,
                     absl::Span<const Tensor> destinations = {});

  // Calls a predicate, leaving the element as it is.
  absl::StatusOr<bool> Test(int64_t position, Element& element);

 private:
  absl::Status Run(int64_t position, Origin& origin, absl::Span<Tensor> results,
                   absl::Span<const Tensor> destinations);

  const CapturedFunction& function_;
  const RandomState random_;
  IteratorContext context_;
  CallContext call_;
  OpSampler sampler_;
  Frame frame_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_CAPTURED_FUNCTION_H_
