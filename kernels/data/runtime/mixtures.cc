#include "headrace/kernels/data/runtime/mixtures.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <limits>
#include <vector>

#include "headrace/framework/random.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/grappler/mutable_graph_view.h"
#include "headrace/kernels/data/runtime/stages.h"

namespace headrace {
namespace {

// Depth first, with the parts of a stage in their order.
template <typename Stage, typename NodeOf, typename Parts>
absl::flat_hash_map<const Stage*, std::string> Walk(const Stage& last,
                                                    NodeOf node_of,
                                                    Parts parts_of) {
  absl::flat_hash_map<const Stage*, std::string> branches;
  std::vector<std::pair<const Stage*, std::string>> pending = {{&last, ""}};
  while (!pending.empty()) {
    const auto [stage, branch] = std::move(pending.back());
    pending.pop_back();
    if (!branches.emplace(stage, branch).second) continue;
    const Node& node = node_of(*stage);
    absl::Span<const AttrValue> names;
    if (IsMixture(node)) names = node.attr("names").list();
    const std::vector<const Stage*> parts = parts_of(*stage);
    for (size_t i = parts.size(); i-- > 0;) {
      pending.emplace_back(parts[i], i < names.size()
                                         ? BranchWithin(branch, names[i].s())
                                         : branch);
    }
  }
  return branches;
}

}  // namespace

bool IsMixture(const Node& node) { return grappler::IsOp(node, "_MixDataset"); }

absl::StatusOr<Shares> SharesOf(const Node& mixture, const Tensor& weights) {
  const absl::Span<const AttrValue> names = mixture.attr("names").list();
  const absl::Span<const double> each = weights.flat<double>();
  double sum = 0;
  for (const double weight : each) sum += weight < 0 ? NAN : weight;
  if (each.size() != names.size() || !std::isfinite(sum) || sum == 0) {
    return InvalidArgument("expected ", names.size(),
                           " weights that are finite, not negative and not all "
                           "zero, not ",
                           SummarizeValues(weights));
  }
  Shares shares;
  for (size_t i = 0; i < names.size(); ++i) {
    shares[names[i].s()] = std::max<int64_t>(
        each[i] > 0, std::llround(each[i] / sum * kWholeShare));
  }
  return shares;
}

proto::Shares EncodeShares(const Shares& shares) {
  proto::Shares stored;
  for (const auto& [name, share] : shares) {
    stored.add_names(name);
    stored.add_shares(share);
  }
  return stored;
}

absl::StatusOr<Shares> DecodeShares(const proto::Shares& stored) {
  Shares shares;
  int64_t left = 2 * kWholeShare;
  for (int i = 0; i < stored.names_size(); ++i) {
    const int64_t share = i < stored.shares_size() ? stored.shares(i) : -1;
    if (share < 0 || share > left) {
      return DataLoss("the checkpoint is malformed: bad weights");
    }
    left -= shares[stored.names(i)] = share;
  }
  return shares;
}

std::string BranchWithin(std::string_view outer, std::string_view source) {
  return absl::StrCat(outer, outer.empty() ? "" : "/", source);
}

absl::flat_hash_map<const Node*, std::string> BranchesOf(const Output& graph) {
  return Walk(*graph.node, std::identity(), [](const Node& node) {
    std::vector<const Node*> parts;
    for (const Output& input : node.inputs()) parts.push_back(input.node.get());
    return parts;
  });
}

absl::flat_hash_map<const DatasetBase*, std::string> BranchesOf(
    const DatasetBase& dataset) {
  return Walk(dataset, std::mem_fn(&DatasetBase::node),
              [](const DatasetBase& stage) {
                std::vector<const DatasetBase*> parts;
                for (const DatasetPtr& part : PartsOf(stage)) {
                  parts.push_back(part.get());
                }
                return parts;
              });
}

uint64_t MixtureId(std::string_view branch, int64_t index) {
  return MixKeys(DrawKind(branch), index);
}

absl::StatusOr<Output> WithMixtureIds(const Output& graph) {
  const auto branches = BranchesOf(graph);
  absl::flat_hash_map<const Node*, uint64_t> ids;
  absl::flat_hash_map<std::string, int64_t> counts;
  for (const Node* stage : StagesInOrder(*graph.node)) {
    if (!IsMixture(*stage)) continue;
    const std::string& branch = branches.at(stage);
    ids[stage] = MixtureId(branch, counts[branch]++);
  }
  grappler::MutableGraphView view(graph);
  HR_RETURN_IF_ERROR(
      view.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
        const auto id = ids.find(&view.visited_original());
        if (id == ids.end()) return Output();
        return grappler::WithAttr(*node, kMixtureAttr,
                                  static_cast<int64_t>(id->second));
      }));
  return view.results()[0];
}

MixtureLedger::Era MixtureLedger::At(uint64_t mixture, uint64_t iterator,
                                     int64_t position) {
  const MutexLock lock(mu_);
  Era era = {.end = std::numeric_limits<int64_t>::max()};
  if (const auto own = record_.past.find(iterator); own != record_.past.end()) {
    const auto next = own->second.upper_bound(position);
    if (next != own->second.begin()) era.begin = std::prev(next)->first;
    if (next != own->second.end())
      return {era.begin, next->first, next->second};
  }
  const auto replaced = record_.replaced.find(mixture);
  if (replaced == record_.replaced.end()) return era;
  Era& reached = reached_[iterator];
  reached = {era.begin, std::max(reached.end, position + 1), replaced->second};
  return reached;
}

void MixtureLedger::Refuse(const absl::Status& why) {
  const MutexLock lock(mu_);
  refusal_.Update(why);
}

absl::Status MixtureLedger::EndRestore() {
  const MutexLock lock(mu_);
  for (const auto& [iterator, era] : std::exchange(reached_, {})) {
    record_.past[iterator][era.end] = era.shares;
  }
  record_.replaced.clear();
  return refusal_;
}

MixtureLedger::Record MixtureLedger::Save() const {
  const MutexLock lock(mu_);
  return {record_.past};
}

}  // namespace headrace
