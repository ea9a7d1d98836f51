#include "headrace/kernels/data/runtime/mixtures.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <vector>

#include "headrace/framework/tensor_util.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace {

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
  absl::flat_hash_map<const Node*, std::string> branches;
  std::vector<std::pair<const Node*, std::string>> pending = {
      {graph.node.get(), ""}};
  while (!pending.empty()) {
    const auto [node, branch] = std::move(pending.back());
    pending.pop_back();
    if (!branches.emplace(node, branch).second) continue;
    absl::Span<const AttrValue> names;
    if (IsMixture(*node)) names = node->attr("names").list();
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      pending.emplace_back(
          node->inputs()[i].node.get(),
          i < names.size() ? BranchWithin(branch, names[i].s()) : branch);
    }
  }
  return branches;
}

std::optional<uint64_t> MixtureId(const Node& node) {
  const AttrValue* const id = node.attrs().Find(kMixtureAttr);
  return id == nullptr ? std::nullopt : std::optional<uint64_t>(id->i());
}

MixtureLedger::Era MixtureLedger::At(const Place& place, int64_t position) {
  const uint64_t iterator = place.iterator;
  const MutexLock lock(mu_);
  const auto change = record_.changes.find(place.mixture);
  const bool is_changing = change != record_.changes.end();
  if (is_changing) read_[iterator] = std::max(read_[iterator], position + 1);
  Era era = {.end = std::numeric_limits<int64_t>::max()};
  if (const auto own = record_.past.find(iterator); own != record_.past.end()) {
    const auto next = own->second.upper_bound(position);
    if (next != own->second.begin()) era.begin = std::prev(next)->first;
    if (next != own->second.end()) {
      return {era.begin, is_changing ? position + 1 : next->first,
              next->second};
    }
  }
  if (!is_changing) return era;
  Era& reached = reached_[iterator];
  reached = {era.begin, std::max(reached.end, position + 1),
             change->second.before};
  return reached;
}

void MixtureLedger::NoteEnd(const Place& place, int64_t length) {
  const MutexLock lock(mu_);
  record_.ends[{place.mixture, place.lane}] = {place.iterator, length};
}

void MixtureLedger::Refuse(const absl::Status& why) {
  const MutexLock lock(mu_);
  refusal_.Update(why);
}

absl::Status MixtureLedger::EndRestore() {
  const MutexLock lock(mu_);
  for (const auto& [iterator, era] : reached_) {
    record_.past[iterator][era.end] = era.shares;
  }
  for (auto end = record_.ends.begin(); end != record_.ends.end();) {
    const auto change = record_.changes.find(end->first.first);
    const auto read = read_.find(end->second.iterator);
    if (change == record_.changes.end()) {
      ++end;
    } else if (read != read_.end() && read->second < end->second.length) {
      end = record_.ends.erase(end);  // Only reading ahead had got there.
    } else {
      refusal_.Update(change->second.if_ended);
      ++end;
    }
  }
  reached_.clear();
  read_.clear();
  record_.changes.clear();
  return refusal_;
}

MixtureLedger::Record MixtureLedger::Save() const {
  const MutexLock lock(mu_);
  return {record_.past, record_.ends};
}

}  // namespace headrace
