#include "headrace/framework/captured_function.h"

#include <utility>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/outages.h"

namespace headrace {
namespace {

// The model's slot for datasets that a function reads, as `reduce` does.
constexpr int kFunctionSlot = -1;

}  // namespace

absl::Status CapturedFunction::Initialize(const DatasetBase& dataset,
                                          std::string_view name,
                                          std::string_view captures) {
  const FunctionPtr function = dataset.attr(name).function();
  HR_ASSIGN_OR_RETURN(program_, function->Compiled());
  captures_ = dataset.arguments(captures);
  traits_ = function->traits();
  // It may cache a random dataset that it captures, which then draws as a part
  // of the call.
  for (const Tensor& capture : captures_) {
    if (capture.dtype() == DataType::kVariant && dataset.Involves(kRandom))
      traits_ |= kRandom;
  }
  if (const AttrValue* numbering = dataset.node().attrs().Find(kNumberingAttr);
      numbering != nullptr && numbering->kind() == AttrKind::kList &&
      numbering->list().size() == 2) {
    first_position_ = numbering->list()[0].i();
    position_stride_ = numbering->list()[1].i();
  }
  return absl::OkStatus();
}

FunctionCaller::FunctionCaller(const CapturedFunction& function,
                               const RandomState& random,
                               const IteratorContext& context)
    : function_(function),
      random_(random),
      context_(context),
      sampler_(context.consumer),
      frame_(*function.program_) {
  context_.slot = kFunctionSlot;
  call_.cancellation = context_.cancellation;
  call_.stage = &context_;
}

absl::Status FunctionCaller::Apply(int64_t position, Element& element,
                                   absl::Span<const Tensor> destinations) {
  int index = 0;
  for (Tensor& component : element.components) {
    frame_.argument(index++) = std::move(component);
  }
  const int results = function_.program_->num_results();
  if (index != results) element.components.resize(results);
  return Run(position, element.origin, absl::MakeSpan(element.components),
             destinations);
}

absl::StatusOr<bool> FunctionCaller::Test(int64_t position, Element& element) {
  int index = 0;
  for (const Tensor& component : element.components) {
    frame_.argument(index++) = component;
  }
  Tensor verdict;
  HR_RETURN_IF_ERROR(Run(position, element.origin, {&verdict, 1}, {}));
  if (verdict.rank() != 0) {
    return element.origin.Blame(InvalidArgument(
        "a predicate must return a scalar, not shape ", verdict.shape()));
  }
  return verdict.scalar<bool>();
}

absl::Status FunctionCaller::Run(int64_t position, Origin& origin,
                                 absl::Span<Tensor> results,
                                 absl::Span<const Tensor> destinations) {
  int index = function_.program_->num_parameters() -
              static_cast<int>(function_.captures_.size());
  for (const Tensor& capture : function_.captures_) {
    frame_.argument(index++) = capture;
  }
  if (function_.Is(kRandom)) {
    call_.random = random_.At(function_.first_position_ +
                              position * function_.position_stride_);
  }
  call_.origin = &origin;
  call_.timer = sampler_.ForNextCall();
  const bool reaches_out = function_.Is(kBlocking | kExternal);
  if (reaches_out) {
    HR_RETURN_IF_ERROR(origin.Blame(Outages::Recurring(context_, position)));
  }
  absl::Status status = frame_.Run(call_, results, destinations);
  if (ABSL_PREDICT_TRUE(status.ok())) return status;
  return origin.Blame(reaches_out ? Outages::Tag(context_, position, status)
                                  : status);
}

}  // namespace headrace
