#include "headrace/framework/seeds.h"

namespace headrace {
namespace {

// The front ends count derived seeds down from here.
constexpr int64_t kFirstDerivedSeed = int64_t{1} << 62;
constexpr int64_t kMostDerivedSeeds = int64_t{1} << 32;
// They count a generator's second seeds up from here.
constexpr int64_t kFirstDraw = -(int64_t{1} << 62);
constexpr int64_t kDrawsPerRound = int64_t{1} << 32;
constexpr int64_t kMostRounds = int64_t{1} << 24;

std::optional<int64_t> SeedOf(const Node& node, std::string_view name) {
  if (node.op().FindAttr(name) != nullptr) return node.attr(name).i();
  const ArgRange range = node.input_range(name);
  const Tensor* value =
      range.size == 1 ? node.input(range.begin).constant() : nullptr;
  if (value == nullptr || value->dtype() != DataType::kInt64 ||
      value->size() != 1) {
    return std::nullopt;
  }
  return value->scalar<int64_t>();
}

}  // namespace

std::optional<Seeds> SeedsOf(const Node& node) {
  if (!node.op().Is(kRandom)) return std::nullopt;
  const std::optional<int64_t> seed = SeedOf(node, "seed");
  const std::optional<int64_t> seed2 = SeedOf(node, "seed2");
  if (!seed || !seed2) return std::nullopt;
  return Seeds{*seed, *seed2};
}

bool HasDerivedSeeds(const Node& node) {
  const std::optional<Seeds> seeds = SeedsOf(node);
  if (!seeds) return false;
  const std::vector<int64_t> own = IntsOfAttr(node, kOwnSeedsAttr);
  const int64_t second = own.size() == 2 ? own[1] : seeds->seed2;
  return kFirstDerivedSeed - kMostDerivedSeeds < second &&
         second <= kFirstDerivedSeed;
}

std::optional<Seeds> SeedsInFirstRound(const Node& node) {
  const std::optional<Seeds> seeds = SeedsOf(node);
  if (!seeds || seeds->seed2 < kFirstDraw ||
      seeds->seed2 >= kFirstDraw + kMostRounds * kDrawsPerRound) {
    return std::nullopt;
  }
  return Seeds{seeds->seed,
               kFirstDraw + (seeds->seed2 - kFirstDraw) % kDrawsPerRound};
}

bool HasFixedDraws(const Node& node) {
  const OpDef& op = node.op();
  return op.Is(kDataset) && op.Is(kRandom) &&
         node.input_range("seed").size == 1 &&
         (op.anew_attr.empty() || !node.attr(op.anew_attr).b());
}

std::vector<int64_t> IntsOfAttr(const Node& node, std::string_view name) {
  const AttrValue* value = node.attrs().Find(name);
  if (value == nullptr) return {};
  std::vector<int64_t> ints;
  for (const AttrValue& item : value->kind() == AttrKind::kList
                                   ? value->list()
                                   : absl::MakeConstSpan(value, 1)) {
    if (item.kind() != AttrKind::kInt) return {};
    ints.push_back(item.i());
  }
  return ints;
}

}  // namespace headrace
