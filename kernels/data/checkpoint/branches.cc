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
#include "absl/container/flat_hash_set.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/checkpoint/description.h"
#include "headrace/kernels/data/checkpoint/file_names.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"
#include "headrace/kernels/data/runtime/stages.h"
#include "headrace/kernels/data/sharding/deal.h"

namespace headrace {
namespace {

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
  BranchMap branches;
  for (auto& [name, description] : ByBranch(*checkpoint.description)) {
    branches[name].description = std::move(description);
  }
  const auto pick = [](const auto& all, const auto& indices, auto& own) {
    for (const size_t index : indices) {
      if (index >= all.size()) return false;
      own.push_back(all[index]);
    }
    return true;
  };
  for (const proto::Branches::Present& present : stored.present()) {
    Branch& branch = branches[present.branch()];
    if (!pick(checkpoint.position.keys, present.keys(), branch.keys) ||
        !pick(checkpoint.lineages, present.lineages(), branch.lineages)) {
      return malformed;
    }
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

// `owners` are those of the dataset's keys.
std::shared_ptr<proto::Branches> List(const DatasetPtr& dataset,
                                      absl::Span<const KeyOwner> owners) {
  absl::flat_hash_map<const DatasetBase*, int> indices;
  for (const DatasetPtr& stage : StagesWithLineage(dataset)) {
    indices.emplace(stage.get(), indices.size());
  }
  std::map<std::string, proto::Branches::Present> branches;
  std::set<std::pair<const DatasetBase*, std::string>> seen;
  std::vector<std::pair<DatasetPtr, std::string>> pending = {{dataset, ""}};
  while (!pending.empty()) {
    const auto [stage, name] = std::move(pending.back());
    pending.pop_back();
    if (!seen.emplace(stage.get(), name).second) continue;
    proto::Branches::Present& branch = branches[name];
    if (const auto index = indices.find(stage.get()); index != indices.end()) {
      branch.add_lineages(index->second);
    }
    const std::vector<DatasetPtr> parts = PartsOf(*stage);
    for (size_t i = 0; i < parts.size(); ++i) {
      pending.emplace_back(
          parts[i], IsMixture(stage->node())
                        ? BranchWithin(name, stage->attr("names").list()[i].s())
                        : name);
    }
  }
  for (int i = 0; i < std::ssize(owners); ++i) {
    branches[owners[i].branch].add_keys(i);
  }
  auto listed = std::make_shared<proto::Branches>();
  for (auto& [name, branch] : branches) {
    branch.set_branch(name);
    *listed->add_present() = std::move(branch);
  }
  return listed;
}

bool HasMixture(const DatasetPtr& dataset) {
  return std::ranges::any_of(
      DatasetsWithin({dataset}),
      [](const DatasetPtr& stage) { return IsMixture(stage->node()); });
}

// Puts what `branches` have in the places that `listed` gives it, and removes
// those branches. `checkpoint` starts with the keys of a first pass.
absl::Status Overlay(const proto::Branches& listed,
                     absl::Span<const KeyOwner> owners, BranchMap& branches,
                     Checkpoint& checkpoint) {
  absl::Status status;
  PipelineKeys& keys = checkpoint.position.keys;
  auto description = std::make_shared<proto::Description>();
  absl::flat_hash_map<const Lineage*, StageKey> old_keys;
  std::vector<int> new_keys;
  for (const proto::Branches::Present& places : listed.present()) {
    const auto found = branches.extract(places.branch());
    if (found.empty()) {
      new_keys.insert(new_keys.end(), places.keys().begin(),
                      places.keys().end());
      continue;
    }
    const Branch& branch = found.mapped();
    description->MergeFrom(branch.description);
    if (places.keys_size() != std::ssize(branch.keys) ||
        places.lineages_size() != std::ssize(branch.lineages)) {
      status = FailedPrecondition(
          "the checkpoint is of a pipeline in which other stages draw random "
          "numbers");
      continue;
    }
    for (int i = 0; i < places.keys_size(); ++i) {
      const int index = places.keys(i);
      old_keys[owners[index].lineage] = keys[index] = branch.keys[i];
    }
    for (int i = 0; i < places.lineages_size(); ++i) {
      checkpoint.lineages[places.lineages(i)] = branch.lineages[i];
    }
  }
  // So the parts of a fixed order stay apart, if one of them is a new source.
  for (const int index : new_keys) {
    const auto old = old_keys.find(owners[index].lineage);
    if (old != old_keys.end()) keys[index] = old->second;
  }
  checkpoint.description = std::move(description);
  return status;
}

// Only the files that `graph` names are checked now, and the others later.
void SortFiles(const Output& graph, Checkpoint& checkpoint) {
  absl::flat_hash_set<std::string_view> named;
  for (const FileNames& each : FindFileNames(graph)) {
    for (const String& name : each.names().flat<String>()) named.insert(name);
  }
  std::vector<Source> all = std::exchange(checkpoint.absent_files, {});
  all.insert(all.end(), checkpoint.named->some.begin(),
             checkpoint.named->some.end());
  auto present = std::make_shared<NamedFiles>();
  absl::flat_hash_set<std::string> absent;
  for (Source& file : all) {
    if (named.contains(file.path)) {
      present->some.push_back(std::move(file));
    } else if (absent.insert(file.path).second) {
      checkpoint.absent_files.push_back(std::move(file));
    }
  }
  auto opened = std::make_shared<std::vector<Source>>(*checkpoint.sources);
  std::erase_if(*opened,
                [&](const Source& file) { return absent.contains(file.path); });
  checkpoint.named = std::move(present);
  checkpoint.sources = std::move(opened);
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
  for (const proto::Description::Stage& stage : description.stages()) {
    if (stage.has_shares()) mixtures[stage.mixture()] = &stage.shares();
  }
  return mixtures;
}

absl::StatusOr<std::optional<MixtureLedger::Change>> ChangeOf(
    const Node& mixture, const proto::Shares& then, const proto::Shares& now) {
  HR_ASSIGN_OR_RETURN(Shares before, DecodeShares(then));
  HR_ASSIGN_OR_RETURN(Shares after, DecodeShares(now));
  for (Shares* shares : {&before, &after}) {
    std::erase_if(*shares, [](const auto& each) { return each.second == 0; });
  }
  if (before == after) return std::nullopt;
  const auto has_all = [](const Shares& of, const Shares& wanted) {
    return std::ranges::includes(of | std::views::keys,
                                 wanted | std::views::keys);
  };
  MixtureLedger::Change change = {std::make_shared<Shares>(before)};
  if (mixture.attr("stop_on_empty_dataset").b() ? !has_all(after, before)
                                                : !has_all(before, after)) {
    change.if_ended = FailedPrecondition(
        mixture.Describe(),
        " has been read to its end, if only into later stages' buffers, and so "
        "cannot go on with other sources. Restore an earlier checkpoint, or "
        "finish the epoch first");
  }
  return change;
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
  if (!HasMixture(dataset)) return nullptr;
  HR_ASSIGN_OR_RETURN(const KeyedGraph keyed, GraphForPeeking(dataset));
  return List(dataset, keyed.owners);
}

absl::Status FitBranches(const DatasetPtr& dataset,
                         absl::Span<Checkpoint> checkpoints,
                         bool may_have_moved) {
  if (!HasMixture(dataset)) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(const KeyedGraph first_pass, GraphForPeeking(dataset));
  const std::shared_ptr<proto::Branches> listed =
      List(dataset, first_pass.owners);
  const std::vector<Lineage::State> lineages = SaveLineages(dataset);
  absl::Status status;
  for (Checkpoint& checkpoint : checkpoints) {
    if (checkpoint.branches == nullptr) continue;
    HR_ASSIGN_OR_RETURN(BranchMap branches, Split(checkpoint));
    const auto name_of = [](const auto& each) { return each.branch(); };
    if (!std::ranges::equal(checkpoint.branches->present(), listed->present(),
                            {}, name_of, name_of)) {
      // Its digest is of the files of other branches.
      checkpoint.named =
          std::make_shared<NamedFiles>(NamedFiles{checkpoint.named->some});
      if (!may_have_moved) SortFiles(first_pass.graph, checkpoint);
    }
    checkpoint.position.keys = first_pass.keys;
    checkpoint.lineages = lineages;
    status.Update(Overlay(*listed, first_pass.owners, branches, checkpoint));
    auto fitted = std::make_shared<proto::Branches>(*listed);
    for (const auto& [name, branch] : branches) {
      SetAside(name, branch, *fitted->add_absent());
    }
    checkpoint.branches = std::move(fitted);
  }
  return status;
}

absl::StatusOr<std::map<uint64_t, MixtureLedger::Change>> ChangesOfShares(
    const proto::Description& then, const proto::Description& now,
    const Output& graph) {
  std::map<uint64_t, MixtureLedger::Change> changes;
  const std::map<uint64_t, const proto::Shares*> old = MixturesOf(then);
  const std::map<uint64_t, const proto::Shares*> present = MixturesOf(now);
  if (present.empty()) return changes;
  // For each node, the changed mixtures that feed it.
  absl::flat_hash_map<const Node*, std::set<const Node*>> changed_before;
  for (const NodePtr& node : SortedNodes({graph.node})) {
    std::set<const Node*> changed;
    for (const Output& input : node->inputs()) {
      const std::set<const Node*>& earlier = changed_before[input.node.get()];
      changed.insert(earlier.begin(), earlier.end());
    }
    for (const Node* mixture : changed) {
      if (!Obstacle(*node).empty()) {
        return FailedPrecondition("the weights of ", mixture->Describe(),
                                  " cannot change, since ", node->Describe(),
                                  " ", Obstacle(*node));
      }
      // Its next epoch has the new sources.
      if (node->op().Is(kRepeats)) changes[*MixtureId(*mixture)].if_ended = {};
    }
    const std::optional<uint64_t> id = MixtureId(*node);
    if (id && old.contains(*id) && present.contains(*id)) {
      HR_ASSIGN_OR_RETURN(const auto change,
                          ChangeOf(*node, *old.at(*id), *present.at(*id)));
      if (change) {
        changes[*id] = *change;
        changed.insert(node.get());
      }
    }
    changed_before[node.get()] = std::move(changed);
  }
  return changes;
}

}  // namespace headrace
