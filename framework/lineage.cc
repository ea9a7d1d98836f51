#include "headrace/framework/lineage.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/proto/checkpoint.pb.h"
#include "headrace/framework/random.h"

namespace headrace {
namespace {

// No job gets this far, and sums of such counts cannot overflow.
constexpr int64_t kMaxPasses = int64_t{1} << 61;

}  // namespace

std::string EncodeKeys(absl::Span<const StageKey> keys) {
  proto::StageKeys stored;
  for (const StageKey& key : keys) {
    proto::StageKeys::Key& out = *stored.add_keys();
    out.set_entropy(key.entropy);
    out.set_iteration(key.iteration);
    out.mutable_seeds()->Add(key.seeds.begin(), key.seeds.end());
    out.set_is_common(key.is_common);
    out.set_format_1(key.format_1);
  }
  return stored.SerializeAsString();
}

std::optional<PipelineKeys> DecodeKeys(std::string_view bytes) {
  proto::StageKeys stored;
  if (!stored.ParseFromString(bytes)) return std::nullopt;
  PipelineKeys keys;
  for (const proto::StageKeys::Key& key : stored.keys()) {
    keys.push_back({key.entropy(),
                    key.iteration(),
                    {key.seeds().begin(), key.seeds().end()},
                    key.is_common(),
                    key.format_1()});
  }
  return keys;
}

std::string Lineage::State::Encode() const {
  proto::Lineage stored;
  stored.set_entropy(entropy);
  for (const auto& [shard, count] : passes) {
    stored.add_shards(shard);
    stored.add_passes(count);
  }
  stored.mutable_seeds()->Add(seeds.begin(), seeds.end());
  stored.set_format_1(format_1);
  stored.set_kept(kept);
  return stored.SerializeAsString();
}

std::optional<Lineage::State> Lineage::State::Decode(std::string_view bytes) {
  proto::Lineage stored;
  if (!stored.ParseFromString(bytes) ||
      stored.shards_size() != stored.passes_size()) {
    return std::nullopt;
  }
  std::map<int64_t, int64_t> passes;
  for (int i = 0; i < stored.shards_size(); ++i) {
    const int64_t count = stored.passes(i);
    if (count < 0 || count > kMaxPasses) return std::nullopt;
    passes[stored.shards(i)] = count;
  }
  return State{stored.entropy(),
               std::move(passes),
               {stored.seeds().begin(), stored.seeds().end()},
               stored.format_1(),
               stored.kept()};
}

Lineage::Lineage(std::string_view lasting) {
  Set(State::Decode(lasting).value_or(State()));
}

Lineage::State Lineage::Get() const {
  const MutexLock lock(mu_);
  return state_;
}

void Lineage::Set(State state) {
  const MutexLock lock(mu_);
  state_ = std::move(state);
  forks_ = ForkCount();
}

std::string Lineage::Lasting() const {
  State state = Get();
  state.passes.clear();
  // In format 1 the entropy also decides a fixed order.
  if (!state.format_1) state.entropy = 0;
  return state.Encode();
}

StageKey Lineage::Begin(int64_t passes, int64_t shard) {
  const MutexLock lock(mu_);
  if (state_.entropy == 0 || (forks_ != ForkCount() && !state_.format_1)) {
    state_.entropy = DrawEntropy();
    forks_ = ForkCount();
  }
  int64_t& count = state_.passes[shard];
  const int64_t first = count;
  count = std::min(first + std::min(passes, kMaxPasses), kMaxPasses);
  return {.entropy = state_.entropy,
          .iteration = first,
          .seeds = state_.seeds,
          .format_1 = state_.format_1};
}

void Lineage::Reach(int64_t pass) {
  const MutexLock lock(mu_);
  int64_t& count = state_.passes[kWhole];
  count = std::max(count, std::min(pass + 1, kMaxPasses));
}

bool Lineage::Keep(std::string_view keys) {
  const MutexLock lock(mu_);
  if (state_.kept.empty()) state_.kept = keys;
  return state_.kept == keys;
}

bool Lineage::Note(Selection selection) {
  const MutexLock lock(mu_);
  const int before = std::exchange(selections_, selections_ | selection);
  return before != selections_ && selections_ == (kTaken | kSkipped);
}

}  // namespace headrace
