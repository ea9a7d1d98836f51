#include "headrace/kernels/data/checkpoint/branches.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/checkpoint/description.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"
#include "headrace/kernels/data/sharding/deal.h"

namespace headrace {
namespace {

using Names = google::protobuf::RepeatedPtrField<std::string>;

struct Branch {
  PipelineKeys keys;
  std::vector<Lineage::State> lineages;
  proto::Description description;
};
using BranchMap = std::map<std::string, Branch>;

absl::StatusOr<BranchMap> Split(const Checkpoint& checkpoint) {
  const absl::Status malformed =
      DataLoss("the checkpoint is malformed: bad branches");
  const proto::Branches& stored = *checkpoint.branches;
  if (stored.of_keys_size() != std::ssize(checkpoint.position.keys) ||
      stored.of_lineages_size() != std::ssize(checkpoint.lineages)) {
    return malformed;
  }
  BranchMap branches;
  for (auto& [name, description] : ByBranch(*checkpoint.description)) {
    branches[name].description = std::move(description);
  }
  for (int i = 0; i < stored.of_keys_size(); ++i) {
    branches[stored.of_keys(i)].keys.push_back(checkpoint.position.keys[i]);
  }
  for (int i = 0; i < stored.of_lineages_size(); ++i) {
    branches[stored.of_lineages(i)].lineages.push_back(checkpoint.lineages[i]);
  }
  for (const proto::Branches::Absent& absent : stored.absent()) {
    std::optional<PipelineKeys> keys = DecodeKeys(absent.stage_keys());
    if (!keys) return malformed;
    Branch& branch = branches[absent.branch()] = {
        *std::move(keys), {}, absent.description()};
    for (const std::string& bytes : absent.lineages()) {
      std::optional<Lineage::State> lineage = Lineage::State::Decode(bytes);
      if (!lineage) return malformed;
      branch.lineages.push_back(*std::move(lineage));
    }
  }
  return branches;
}

// The names of all the dataset's branches, with or without stages.
std::set<std::string> AllBranches(const DatasetBase& dataset) {
  std::set<std::string> names = {""};
  for (const auto& [stage, branch] : BranchesOf(dataset)) {
    if (!IsMixture(stage->node())) continue;
    for (const AttrValue& source : stage->attr("names").list()) {
      names.insert(BranchWithin(branch, source.s()));
    }
  }
  return names;
}

// Replaces those of `items` that a branch has. `names` says whose each is.
template <typename Item>
absl::Status Overlay(const BranchMap& branches, std::vector<Item> Branch::* own,
                     const Names& names, std::vector<Item>& items) {
  absl::Status status;
  for (const auto& [name, branch] : branches) {
    if (std::ranges::count(names, name) != std::ssize(branch.*own)) {
      status = FailedPrecondition(
          "the checkpoint is of a pipeline in which other stages draw random "
          "numbers",
          name.empty() ? "" : ", in the source ", name);
      continue;
    }
    auto next = (branch.*own).begin();
    for (int i = 0; i < names.size(); ++i) {
      if (names[i] == name) items[i] = *next++;
    }
  }
  return status;
}

void SetAside(const std::string& name, const Branch& branch,
              proto::Branches::Absent& out) {
  out.set_branch(name);
  out.set_stage_keys(EncodeKeys(branch.keys));
  for (const Lineage::State& lineage : branch.lineages) {
    out.add_lineages(lineage.Encode());
  }
  *out.mutable_description() = branch.description;
}

// By MixtureId.
std::map<uint64_t, const proto::Shares*> MixturesOf(
    const proto::Description& description) {
  std::map<uint64_t, const proto::Shares*> mixtures;
  absl::flat_hash_map<std::string, int64_t> counts;
  for (const proto::Description::Stage& stage : description.stages()) {
    if (!stage.has_shares()) continue;
    mixtures[MixtureId(stage.branch(), counts[stage.branch()]++)] =
        &stage.shares();
  }
  return mixtures;
}

// Why no mixture before this stage may change, or "".
std::string_view Obstacle(const Node& stage) {
  if (stage.op().Is(kCaches)) {
    return "holds the results of other weights. Cache the sources instead";
  }
  const bool cuts =
      IsDeal(stage) || (stage.op().Is(kShards) &&
                        grappler::ConstantArgument(stage, "num_shards") != 1);
  if (!cuts) return "";
  return "divides its results, and the ranks would not agree on where the new "
         "weights begin. With for_rank() after sources that are shuffled, and "
         "with no take() or skip() between, each lane mixes for itself";
}

}  // namespace

absl::StatusOr<std::shared_ptr<const proto::Branches>> ListBranches(
    const DatasetPtr& dataset) {
  const auto branches = BranchesOf(*dataset);
  if (std::ranges::none_of(branches, [](const auto& entry) {
        return IsMixture(entry.first->node());
      })) {
    return nullptr;
  }
  auto listed = std::make_shared<proto::Branches>();
  HR_RETURN_IF_ERROR(GraphWithKeys(dataset, [&](const KeyPlace& place) {
                       const auto branch = branches.find(&place.stage);
                       listed->add_of_keys(
                           branch == branches.end() ? "" : branch->second);
                       return StageKey();
                     }).status());
  for (const DatasetPtr& stage : StagesWithLineage(dataset)) {
    const auto branch = branches.find(stage.get());
    listed->add_of_lineages(branch == branches.end() ? "" : branch->second);
  }
  return listed;
}

absl::Status FitBranches(const DatasetPtr& dataset,
                         absl::Span<Checkpoint> checkpoints) {
  HR_ASSIGN_OR_RETURN(const auto listed, ListBranches(dataset));
  if (listed == nullptr) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(const KeyedGraph first_pass, GraphForPeeking(dataset));
  const std::vector<Lineage::State> lineages = SaveLineages(dataset);
  const std::set<std::string> present = AllBranches(*dataset);
  absl::Status status;
  for (Checkpoint& checkpoint : checkpoints) {
    if (checkpoint.branches == nullptr) continue;
    HR_ASSIGN_OR_RETURN(BranchMap branches, Split(checkpoint));
    auto fitted = std::make_shared<proto::Branches>(*listed);
    auto description = std::make_shared<proto::Description>();
    for (const auto& [name, branch] : branches) {
      if (present.contains(name)) {
        description->MergeFrom(branch.description);
      } else {
        SetAside(name, branch, *fitted->add_absent());
      }
    }
    std::erase_if(branches, [&](const auto& each) {
      return !present.contains(each.first);
    });
    // The digest is of the files of other branches.
    if (!std::ranges::equal(
            ByBranch(*checkpoint.description) | std::views::keys, present)) {
      checkpoint.named =
          std::make_shared<NamedFiles>(NamedFiles{checkpoint.named->some});
    }
    checkpoint.position.keys = first_pass.keys;
    checkpoint.lineages = lineages;
    status.Update(Overlay(branches, &Branch::keys, listed->of_keys(),
                          checkpoint.position.keys));
    status.Update(Overlay(branches, &Branch::lineages, listed->of_lineages(),
                          checkpoint.lineages));
    checkpoint.description = std::move(description);
    checkpoint.branches = std::move(fitted);
  }
  return status;
}

absl::StatusOr<std::map<uint64_t, MixtureLedger::SharesPtr>> ReplacedShares(
    const proto::Description& then, const proto::Description& now,
    const Output& graph) {
  std::map<uint64_t, MixtureLedger::SharesPtr> replaced;
  const std::map<uint64_t, const proto::Shares*> present = MixturesOf(now);
  for (const auto& [id, stored] : MixturesOf(then)) {
    if (!present.contains(id)) continue;
    HR_ASSIGN_OR_RETURN(Shares before, DecodeShares(*stored));
    HR_ASSIGN_OR_RETURN(Shares after, DecodeShares(*present.at(id)));
    for (Shares* shares : {&before, &after}) {
      std::erase_if(*shares, [](const auto& each) { return each.second == 0; });
    }
    if (before != after) replaced[id] = std::make_shared<Shares>(before);
  }
  if (replaced.empty()) return replaced;

  HR_ASSIGN_OR_RETURN(const Output stamped, WithMixtureIds(graph));
  absl::flat_hash_map<const Node*, const Node*> changed_before;
  for (const NodePtr& node : SortedNodes({stamped.node})) {
    const Node* changed = nullptr;
    for (const Output& input : node->inputs()) {
      if (changed == nullptr) changed = changed_before[input.node.get()];
    }
    if (changed != nullptr && !Obstacle(*node).empty()) {
      return FailedPrecondition("the weights of ", changed->Describe(),
                                " cannot change, since ", node->Describe(), " ",
                                Obstacle(*node));
    }
    const AttrValue* const id = node->attrs().Find(kMixtureAttr);
    if (id != nullptr && replaced.contains(id->i())) changed = node.get();
    changed_before[node.get()] = changed;
  }
  return replaced;
}

}  // namespace headrace
