#include "headrace/kernels/data/function_stage.h"

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/model/model.h"

namespace headrace {
namespace {

// Calls that wait take no CPU, so the tuner may start this many.
constexpr int64_t kMaxWaitingCalls = 256;

class FunctionTransform final : public ElementTransform {
 public:
  FunctionTransform(const CapturedFunction& function, const RandomState& random,
                    const IteratorContext& context)
      : caller_(function, random, context) {}

  absl::Status Apply(int64_t position, Element& element) override {
    return caller_.Apply(position, element);
  }

 private:
  FunctionCaller caller_;
};

}  // namespace

absl::StatusOr<ElementSpec> MappedElement(InferenceContext& c) {
  return CheckCall(c, "f", InputElement(c));
}

absl::StatusOr<ElementSpec> FilteredElement(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const ElementSpec results,
                      CheckCall(c, "predicate", InputElement(c)));
  if (results.size() != 1 || results[0].dtype != DataType::kBool ||
      results[0].shape.rank() > 0) {
    return InvalidArgument("the predicate must return a scalar bool, not (",
                           ToString(results), ")");
  }
  return InputElement(c);
}

absl::StatusOr<ElementSpec> ReturnedElement(InferenceContext& c,
                                            const ElementSpec& results) {
  if (results.size() != 1 || results[0].dtype != DataType::kVariant) {
    return InvalidArgument("the function must return a dataset, not (",
                           ToString(results), ")");
  }
  if (results[0].element == nullptr) return DeclaredElement(c);
  return *results[0].element;
}

void DeterministicAttr(OpBuilder& op) {
  op.Attr("deterministic: {'default', 'true', 'false'} = 'default'");
}

bool KeepsOrder(const Node& node) {
  const AttrValue* deterministic = node.attrs().Find("deterministic");
  return deterministic == nullptr || deterministic->s() != "false";
}

void FilterState(const Node& filter, const IteratorBase& stage,
                 Archive& archive, absl::FunctionRef<void(Archive&)> input) {
  const AttrValue* const fused = filter.attrs().Find(kFusedFiltersAttr);
  archive.Within(
      fused == nullptr || stage.context().has_layout_1 ? 0 : fused->i(),
      stage.position(), input);
}

int64_t MostCalls(const model::Node& node, bool calls_may_wait) {
  return calls_may_wait ? kMaxWaitingCalls : node.model().budgets().cpus;
}

OrderedQueue::Options ParallelCalls(const CapturedFunction& function,
                                    const IteratorBase& stage,
                                    model::Node& node, int64_t parallelism) {
  const int64_t most = MostCalls(node, function.Is(kBlocking | kExternal));
  return {
      .node = &node,
      .make_transform =
          [&function, random = stage.random()](const IteratorContext& context) {
            return std::make_unique<FunctionTransform>(function, random,
                                                       context);
          },
      .transform_blocks = function.Is(kBlocking),
      .serial = parallelism == 1 && function.Is(kSideEffect),
      .parallelism =
          &node.AddParameter(model::kParallelism, parallelism, 1, most),
  };
}

}  // namespace headrace
