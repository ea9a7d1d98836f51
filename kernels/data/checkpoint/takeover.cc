#include "headrace/kernels/data/checkpoint/takeover.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/random.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"

namespace headrace {
namespace {

// For each key, whether it is that of a stage after the lanes.
absl::StatusOr<std::vector<bool>> FollowLanes(const DatasetPtr& dataset,
                                              const PipelineKeys& keys) {
  absl::flat_hash_set<const DatasetBase*> later;
  for (const DatasetBase* stage = dataset.get(); !LanesOf(stage->node());
       stage = &stage->input()) {
    later.insert(stage);
  }
  std::vector<bool> follows;
  HR_RETURN_IF_ERROR(GraphWithKeys(dataset, [&](const KeyPlace& place) {
                       follows.push_back(later.contains(&place.stage));
                       return keys[follows.size() - 1];
                     }).status());
  return follows;
}

// What the lanes draw from, which all the ranks of one pass have in common.
std::string KeysOfLanes(const PipelineKeys& keys,
                        const std::vector<bool>& follows) {
  PipelineKeys own;
  for (size_t i = 0; i < keys.size() && i < follows.size(); ++i) {
    if (!follows[i]) own.push_back(keys[i]);
  }
  return EncodeKeys(own);
}

absl::StatusOr<PipelinePosition> TakeLanes(
    const DatasetPtr& dataset, const Lanes& lanes,
    const std::vector<Checkpoint>& saved) {
  const Checkpoint& first = saved[0];
  HR_ASSIGN_OR_RETURN(const std::vector<bool> follows,
                      FollowLanes(dataset, first.position.keys));
  const std::string keys = KeysOfLanes(first.position.keys, follows);
  PipelinePosition result = {.keys = first.position.keys};
  absl::flat_hash_set<int64_t> seen;
  int64_t taken = 0;
  for (const Checkpoint& each : saved) {
    if (KeysOfLanes(each.position.keys, follows) != keys) {
      return FailedPrecondition(
          "the ranks' states have different draws. They must be of one epoch, "
          "set_seed() must have had the same number on every rank, and a Keras "
          "layer must have been in as many pipelines on each");
    }
    result.any_failed |= each.position.any_failed;
    const Outages::Record& outages = each.position.outages;
    result.outages.latest.insert(result.outages.latest.end(),
                                 outages.latest.begin(), outages.latest.end());
    result.outages.is_whole &= outages.is_whole;
    for (const auto& [iterator, eras] : each.position.mixtures.past) {
      result.mixtures.past[iterator].insert(eras.begin(), eras.end());
    }
    for (const auto& [key, end] : each.position.mixtures.ends) {
      const int64_t lane = key.second - 1;
      if (lane < 0 || lane % lanes.stride == lanes.first) {
        result.mixtures.ends.emplace(key, end);
      }
    }
    for (auto [number, lane] : each.lanes) {
      if (!seen.insert(number).second) {
        return FailedPrecondition("two of the states have lane ", number,
                                  ". Give one state for each rank");
      }
      if (number % lanes.stride != lanes.first) continue;
      taken = std::max(taken, lane.taken);
      result.lane_starts[number] = std::move(lane);
    }
  }
  for (const int64_t lane : lanes.Own()) {
    if (result.lane_starts.contains(lane)) continue;
    return FailedPrecondition(
        "none of the states has lane ", lane, " of ", lanes.count,
        ". To resume on other ranks, give the list of all the ranks' states");
  }
  // The later stages count from 0 again, and must not repeat their draws.
  for (size_t i = 0; i < follows.size(); ++i) {
    if (!follows[i]) continue;
    StageKey& key = result.keys[i];
    key.entropy = MixKeys(key.entropy, lanes.first);
    key.iteration = static_cast<int64_t>(MixKeys(key.iteration, taken) >> 4);
  }
  return result;
}

absl::StatusOr<PipelinePosition> TakeShard(
    const std::vector<Checkpoint>& saved) {
  const Checkpoint& first = saved[0];
  for (const Checkpoint& each : saved) {
    if (each.position.had_errors) {
      return FailedPrecondition(
          "the shards cannot change, since the saved pipeline had errors, "
          "after which the hosts may have used up different numbers of "
          "elements");
    }
    if (each.global_position != first.global_position) {
      return FailedPrecondition(
          "the shards cannot change, since the hosts saved at different steps");
    }
  }
  return PipelinePosition{.keys = first.position.keys,
                          .global_start = first.global_position};
}

}  // namespace

absl::StatusOr<PipelinePosition> TakeOver(
    const DatasetPtr& dataset, const ElasticPipeline& elastic,
    const std::vector<Checkpoint>& saved) {
  if (!elastic.lanes) return TakeShard(saved);
  const auto weights_of = [](const Checkpoint& each) {
    std::string all;
    for (const auto& stage : each.description->stages()) {
      all += stage.shares().SerializeAsString();
    }
    return all;
  };
  if (std::ranges::count(saved, weights_of(saved[0]), weights_of) <
      std::ssize(saved)) {
    return FailedPrecondition(
        "the ranks cannot change, since their mixtures had different weights");
  }
  if (std::ranges::any_of(
          saved, [](const Checkpoint& each) { return each.lanes.empty(); })) {
    return FailedPrecondition(
        "the ranks cannot change, since errors reached a batch() after "
        "for_rank(). Put ignore_errors() before for_rank()");
  }
  return TakeLanes(dataset, *elastic.lanes, saved);
}

}  // namespace headrace
