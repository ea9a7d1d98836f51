// Datasets that only hold settings. plan.cc reads them from the graph.

#include "headrace/framework/dataset_op.h"

namespace headrace {
namespace {

class SettingsDataset final : public DatasetBase {
  bool IsNoOp() const override { return true; }
  std::unique_ptr<IteratorBase> NewIterator() const override { return nullptr; }
};

HR_REGISTER_OP("OptionsDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("serialized_options: string")
    .Traits(kOneToOne | kPassThrough | kPerElement | kPassesRuns)
    .With(DatasetOp<SettingsDataset>(SameElement));

// The algorithm is 0 for hill climbing and 1 for gradient descent. A budget of
// 0 is left to the options or the machine.
HR_REGISTER_OP("ModelDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("algorithm: int = 0")
    .Attr("cpu_budget: int = 0")
    .Attr("ram_budget: int = 0")
    .Traits(kOneToOne | kPassThrough | kPerElement | kPassesRuns)
    .With(DatasetOp<SettingsDataset>(SameElement));

}  // namespace
}  // namespace headrace
