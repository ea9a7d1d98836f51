#include "headrace/kernels/data/ops/stage_chain.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/type_dispatch.h"
#include "headrace/grappler/vectorization.h"

namespace headrace {
namespace {

absl::StatusOr<Tensor> GatherRows(const Tensor& from,
                                  absl::Span<const int64_t> rows) {
  TensorShape shape = from.shape();
  shape.set_dim(0, std::ssize(rows));
  HR_ASSIGN_OR_RETURN(Tensor to, Tensor::Allocate(from.dtype(), shape));
  const int64_t width = from.size() / from.dim(0);
  DispatchBySize(from.dtype(), [&]<typename T>() {
    const T* in = from.bits<T>().data();
    T* out = to.mutable_bits<T>().data();
    if (width == 1) {
      for (const int64_t row : rows) *out++ = in[row];
    } else {
      for (const int64_t row : rows) {
        out = std::copy_n(in + row * width, width, out);
      }
    }
  });
  return to;
}

}  // namespace

absl::StatusOr<ElementSpec> StageChain::ResultElement(InferenceContext& c) {
  const absl::Span<const AttrValue> functions = c.attr("functions").list();
  const absl::Span<const AttrValue> filters = c.attr("filters").list();
  if (functions.size() != filters.size()) {
    return InvalidArgument("`filters` needs ", functions.size(),
                           " entries, not ", filters.size());
  }
  ElementSpec element = InputElement(c);
  for (size_t i = 0; i < functions.size(); ++i) {
    const FunctionPtr function = functions[i].function();
    if (function->Is(kSideEffect | kRandom)) {
      return InvalidArgument("function ", i, " has side effects or is random");
    }
    HR_RETURN_IF_ERROR(function->CheckArguments(element));
    ElementSpec results = function->result_specs();
    if (!filters[i].b()) {
      element = std::move(results);
    } else if (results.size() != 1 || results[0].dtype != DataType::kBool) {
      return InvalidArgument("the predicate must return a scalar bool, not (",
                             ToString(results), ")");
    }
  }
  return element;
}

absl::StatusOr<std::shared_ptr<const StageChain>> StageChain::Compile(
    const Node& node) {
  const absl::Span<const AttrValue> functions = node.attr("functions").list();
  const absl::Span<const AttrValue> filters = node.attr("filters").list();
  auto chain = std::make_shared<StageChain>();
  for (size_t i = 0; i < std::min(functions.size(), filters.size()); ++i) {
    chain->stages_.push_back({filters[i].b(), functions[i].function()});
    HR_RETURN_IF_ERROR(functions[i].function()->Compiled().status());
  }
  if (const auto& element = node.input(0).spec().element) {
    chain->Vectorize(*element);
  }
  return chain;
}

void StageChain::Vectorize(const ElementSpec& element) {
  ElementSpec row = element;
  for (Stage& stage : stages_) {
    absl::StatusOr<grappler::Vectorized> vectorized =
        grappler::Vectorize(*stage.on_element, row);
    if (!vectorized.ok() || !vectorized->function->Compiled().ok()) return;
    if (stage.filters && !vectorized->results[0].shape.is_scalar()) return;
    if (!stage.filters) row = std::move(vectorized->results);
    stage.on_run = std::move(vectorized->function);
  }
  if (!stages_.empty()) row_spec_ = element;
}

bool StageChain::has_filter() const {
  return std::ranges::any_of(stages_, &Stage::filters);
}

ChainCaller::ChainCaller(const StageChain& chain,
                         const IteratorContext& context)
    : chain_(chain) {
  call_.cancellation = context.cancellation;
  for (const StageChain::Stage& stage : chain.stages_) {
    element_frames_.emplace_back(**stage.on_element->Compiled());
    if (chain.row_spec().empty()) continue;
    run_frames_.emplace_back(**stage.on_run->Compiled());
  }
}

absl::StatusOr<bool> ChainCaller::ApplyToElement(Element& element) {
  auto frame = element_frames_.begin();
  for (const StageChain::Stage& stage : chain_.stages_) {
    if (!stage.filters) {
      HR_RETURN_IF_ERROR(Map(*frame++, *stage.on_element, element.components));
      continue;
    }
    HR_ASSIGN_OR_RETURN(const Tensor verdict,
                        Test(*frame++, element.components));
    if (verdict.rank() != 0) {
      return InvalidArgument("a predicate must return a scalar, not shape ",
                             verdict.shape());
    }
    if (!verdict.scalar<bool>()) return false;
  }
  return true;
}

absl::Status ChainCaller::ApplyToRun(Components& run,
                                     std::vector<Origin>& origins) {
  auto frame = run_frames_.begin();
  for (const StageChain::Stage& stage : chain_.stages_) {
    if (run[0].dim(0) == 0) break;
    if (stage.filters) {
      HR_ASSIGN_OR_RETURN(const Tensor verdicts, Test(*frame++, run));
      HR_RETURN_IF_ERROR(Keep(verdicts, run, origins));
    } else {
      HR_RETURN_IF_ERROR(Map(*frame++, *stage.on_run, run));
    }
  }
  return absl::OkStatus();
}

absl::Status ChainCaller::Map(Frame& frame, const Function& function,
                              Components& values) {
  int index = 0;
  for (Tensor& value : values) frame.argument(index++) = std::move(value);
  values.resize(function.results().size());
  return frame.Run(call_, absl::MakeSpan(values));
}

absl::StatusOr<Tensor> ChainCaller::Test(Frame& frame,
                                         const Components& values) {
  int index = 0;
  for (const Tensor& value : values) frame.argument(index++) = value;
  Tensor verdict;
  HR_RETURN_IF_ERROR(frame.Run(call_, {&verdict, 1}));
  return verdict;
}

absl::Status ChainCaller::Keep(const Tensor& verdicts, Components& run,
                               std::vector<Origin>& origins) {
  const absl::Span<const uint8_t> passes = verdicts.bits<uint8_t>();
  if (kept_.size() < passes.size()) kept_.resize(passes.size());
  // Without a branch, since verdicts are often unpredictable.
  int64_t* const kept = kept_.data();
  size_t count = 0;
  for (size_t row = 0; row < passes.size(); ++row) {
    kept[count] = static_cast<int64_t>(row);
    count += passes[row] != 0;
  }
  if (count == passes.size()) return absl::OkStatus();
  for (Tensor& component : run) {
    HR_ASSIGN_OR_RETURN(component, GatherRows(component, {kept, count}));
  }
  if (origins.empty()) return absl::OkStatus();
  for (size_t i = 0; i < count; ++i) std::swap(origins[i], origins[kept[i]]);
  origins.resize(count);
  return absl::OkStatus();
}

}  // namespace headrace
