// Dividing pipelines, and checking how users split them.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/platform/resource_limits.h"
#include "headrace/kernels/data/checkpoint/format_1.h"
#include "headrace/kernels/data/runtime/chosen_seeds.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"
#include "headrace/kernels/data/runtime/split_check.h"
#include "headrace/kernels/data/sharding/share.h"
#include "headrace/kernels/data/sharding/stage_facts.h"
#include "headrace/python/bindings/gil.h"
#include "headrace/python/bindings/module.h"
#include "headrace/python/bindings/status.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace headrace::python {
namespace {

DatasetPtr AsDataset(const Tensor& value) {
  return ValueOrRaise(DatasetBase::FromTensor(value));
}

// Applies a function from a dataset to a dataset, which may call Python.
template <typename Function>
Tensor Derive(const Tensor& value, const Function& function) {
  const DatasetPtr dataset = AsDataset(value);
  absl::StatusOr<DatasetPtr> derived;
  {
    const WithoutGil without_gil;
    derived = function(dataset);
  }
  return DatasetBase::ToTensor(ValueOrRaise(std::move(derived)));
}

Tensor Share(const Tensor& value, int64_t rank, int64_t world_size,
             int64_t worker, int64_t workers, std::optional<int64_t> lanes,
             uint64_t seed, bool own_caches) {
  return Derive(value, [&](const DatasetPtr& dataset) {
    return ShareOf(
        dataset, {rank, world_size, worker, workers, lanes, seed, own_caches});
  });
}

std::vector<int64_t> SeedsBeforeCuts(const Tensor& share) {
  std::vector<int64_t> seeds;
  for (const DatasetPtr& stage : StagesBeforeCuts(AsDataset(share))) {
    const std::vector<int64_t> own =
        ChosenSeeds(stage->node().shared_from_this());
    seeds.insert(seeds.end(), own.begin(), own.end());
  }
  return seeds;
}

}  // namespace

void BindSharding(nb::module_& module) {
  module.def("ranks_in_job", RanksInJob);
  module.def("share", Share, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("in_epoch", [](const Tensor& value, int64_t epoch) {
    return Derive(
        value, [&](const DatasetPtr& share) { return InEpoch(share, epoch); });
  });
  module.def(
      "is_divided", [](const Tensor& value, int64_t rank, int64_t ranks) {
        return ValueOrRaise(IsDividedAmong(AsDataset(value), rank, ranks));
      });
  module.def("count_parts",
             [](const Tensor& value) { return CountParts(*AsDataset(value)); });
  module.def("batch_size", [](const Tensor& value) {
    return BatchingOf(*AsDataset(value)).value_or(Batching{.size = -1}).size;
  });
  module.def("format_1_share",
             [](const Tensor& value, int64_t count, int64_t index) {
               return Derive(value, [&](const DatasetPtr& dataset) {
                 return ShareOfFormat1(dataset, count, index);
               });
             });
  module.def("keep_format_1",
             [](const Tensor& value) { KeepDrawsOfFormat1(AsDataset(value)); });
  module.def("has_format_1", [](const Tensor& value) {
    return std::ranges::any_of(SaveLineages(AsDataset(value)),
                               &Lineage::State::format_1);
  });
  module.def("fixed_seeds", [](const Tensor& value) {
    return SeedsOfFixedOrders(AsDataset(value));
  });
  module.def("restored_seeds", [](const Tensor& value) {
    return WrittenAndRestoredSeeds(AsDataset(value));
  });
  module.def("seeds_before_cuts", SeedsBeforeCuts);
  module.def("note_selection", [](const Tensor& value, bool is_take) {
    return ToPythonText(NoteSelection(
        *AsDataset(value), is_take ? Lineage::kTaken : Lineage::kSkipped));
  });
}

}  // namespace headrace::python
