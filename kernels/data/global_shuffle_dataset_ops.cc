// A full permutation by random access, and one host's share of it. Result i of
// either is computed from i alone, so the state is just the position, and many
// can be read at once.

#include <memory>
#include <string>
#include <utility>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/permutation.h"
#include "headrace/kernels/data/access_iterator.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/orders.h"

namespace headrace {
namespace {

class GlobalShuffleDataset final : public SeededDataset {
  absl::Status Initialize() override {
    HR_RETURN_IF_ERROR(SeededDataset::Initialize());
    return input().cardinality() == kInfiniteCardinality ? Endless()
                                                         : absl::OkStatus();
  }

  static absl::Status Endless() {
    return InvalidArgument(
        "an endless dataset cannot be shuffled globally. Call repeat() after "
        "global_shuffle()");
  }

  int64_t ComputeCardinality() const override { return input().cardinality(); }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    HR_ASSIGN_OR_RETURN(
        RandomAccessPtr all,
        OpenRandomAccess(input(), {options.context, attr("index_directory").s(),
                                   /*any_order=*/true}));
    const int64_t size = all->size();
    if (size == kInfiniteCardinality) return Endless();
    return MakeAccess(
        size,
        [this, size,
         all = std::move(all)](const IteratorContext& context) -> ReadFunction {
          const uint64_t key = Key(context, DrawKind("global shuffle"));
          return [size, key, reader = all->NewReader(context)](
                     int64_t index, Element& element) {
            return reader->Read(Permute(index, size - 1, key), element);
          };
        });
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return NewAccessIterator();
  }
};

HR_REGISTER_OP(
    "GlobalShuffleDataset(input_dataset: variant, seed: int64, seed2: int64, "
    "seed_generator: resource) -> (handle: variant)")
    .AnewIf("reshuffle_each_iteration", true)
    .Attr("index_directory: string = ''")
    .Traits(kRandom | kRearranges | kAsync | kShuffles | kByPosition |
            kReadsToEnd)
    .With(DatasetOp<GlobalShuffleDataset>(SameElement));

// What a shard of a globally shuffled dataset runs as; see
// sharding/global_order.h. It reads nothing but its input's elements first,
// first + stride, and so on.
class GlobalShardDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(first_, Scalar<int64_t>("first"));
    HR_ASSIGN_OR_RETURN(stride_, Positive("stride"));
    if (first_ < 0) return InvalidArgument("first must not be negative");
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    const int64_t total = input().cardinality();
    if (total < 0) return total;
    return first_ < total ? (total - first_ - 1) / stride_ + 1 : 0;
  }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    return StridedAccess(input(), options, first_, stride_);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return NewAccessIterator();
  }

  int64_t first_ = 0;
  int64_t stride_ = 1;
};

HR_REGISTER_OP(
    "_GlobalShardDataset(input_dataset: variant, first: int64, stride: int64) "
    "-> (handle: variant)")
    .Traits(kRearranges | kAsync)
    .With(DatasetOp<GlobalShardDataset>(SameElement));

}  // namespace
}  // namespace headrace
