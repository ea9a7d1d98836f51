#include "headrace/kernels/data/orders.h"

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/seeds.h"

namespace headrace {
namespace {

constexpr int64_t kSeedModulus = (int64_t{1} << 31) - 1;

uint64_t Reduce(int64_t seed) {
  return (seed % kSeedModulus + kSeedModulus) % kSeedModulus;
}

uint64_t WordOfAttr(const Node& node, std::string_view name) {
  const std::vector<int64_t> ints = IntsOfAttr(node, name);
  return ints.empty() ? 0 : ints[0];
}

}  // namespace

absl::Status SeededDataset::Initialize() {
  HR_ASSIGN_OR_RETURN(seeds_.seed, Scalar<int64_t>("seed"));
  HR_ASSIGN_OR_RETURN(seeds_.seed2, Scalar<int64_t>("seed2"));
  fixed_ = HasFixedDraws(node());
  format_1_ = node().attrs().Find(kFormat1Attr) != nullptr;
  entropy_ = WordOfAttr(node(), kEntropyAttr);
  own_kind_ = format_1_ ? 0 : WordOfAttr(node(), kKindAttr);
  return absl::OkStatus();
}

uint64_t SeededDataset::Key(const IteratorContext& context,
                            uint64_t kind) const {
  const RandomState random = StageRandom(node(), context);
  if (!fixed_) return random.Key(seeds_, kind ^ own_kind_);
  const uint64_t base = seeds_.seeded() ? MixKeys(seeds_.seed, seeds_.seed2)
                        : format_1_     ? random.entropy
                                        : entropy_;
  return MixKeys(base, format_1_ ? random.fixed_path : own_kind_);
}

Philox SeededDataset::Words(const IteratorContext& context,
                            uint64_t kind) const {
  const RandomState& around = context.random;
  const bool counts_passes = around.round == 0 && around.lane == 0;
  if (!seeds_.seeded() || own_kind_ != 0 || !(fixed_ || counts_passes)) {
    return Philox::OfSeeds(Key(context, kind), kind);
  }
  const uint64_t first = Reduce(seeds_.seed);
  const uint64_t second = Reduce(seeds_.seed2);
  const Philox parent = Philox::OfSeeds(
      first, first == 0 && second == 0 ? uint64_t{kSeedModulus} : second);
  if (fixed_) return parent;
  const uint64_t pass = WordOfAttr(node(), kIterationAttr) + around.pass;
  PhiloxWords words(parent);
  return Philox::OfSeeds(words.At(2 * pass), words.At(2 * pass + 1));
}

}  // namespace headrace
