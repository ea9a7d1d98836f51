#include <algorithm>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {
namespace {

// As `num_shards`: the auto_shard pass will fill in the number.
constexpr int64_t kShardHint = -1;

// Yields the elements whose number is `index` modulo `num_shards`. Errors are
// passed on, and are not numbered.
class ShardDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(shards_, Scalar<int64_t>("num_shards"));
    HR_ASSIGN_OR_RETURN(index_, Scalar<int64_t>("index"));
    require_non_empty_ = attr("require_non_empty").b();
    if (shards_ == kShardHint) return absl::OkStatus();
    HR_RETURN_IF_ERROR(Positive("num_shards").status());
    if (index_ < 0 || index_ >= shards_) {
      return InvalidArgument("index must be between 0 and ", shards_ - 1,
                             ", not ", index_);
    }
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    const int64_t total = input().cardinality();
    if (shards_ == kShardHint) return kUnknownCardinality;
    return total < 0 ? total : total / shards_ + (index_ < total % shards_);
  }

  bool IsNoOp() const override { return shards_ == 1 && !require_non_empty_; }

  class Iterator final : public UnaryIterator<ShardDataset> {
    absl::Status Initialize() override {
      if (dataset().shards_ == kShardHint) {
        return Describe(FailedPrecondition(
            "SHARD_HINT needs auto-sharding with AutoShardPolicy.HINT"));
      }
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      const ShardDataset& shard = dataset();
      if (KnowsOfNoErrors()) HR_RETURN_IF_ERROR(Pass(ToOwn()));
      while (true) {
        HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
        if (!found) break;
        if (seen_++ % shard.shards_ == shard.index_) return true;
      }
      if (!shard.require_non_empty_ || seen_ >= shard.shards_) return false;
      const int64_t seen = std::exchange(seen_, shard.shards_);
      return Describe(InvalidArgument("there are only ", seen,
                                      " elements or files for ", shard.shards_,
                                      " shards"));
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      constexpr int64_t kMostAtOnce = 4096;
      const int64_t shards = std::min(dataset().shards_, kMostAtOnce);
      const int64_t before = run.size();
      absl::StatusOr<bool> result = !KnowsOfNoErrors();
      while (result.value_or(false) && run.size() == before) {
        // It reads no further than its last element.
        const int64_t count = std::min(
            kMostAtOnce, std::min(ToOwn(), kMostAtOnce) + 1 +
                             (std::min(limit, kMostAtOnce) - 1) * shards);
        all_.Start(count);
        result = input().GetRun(count, all_);
        for (const RowBlock& block : all_.blocks()) KeepOwn(block, run);
      }
      all_.Start(0);
      if (!result.ok()) return result;
      // Next knows how to restore quickly, and what to say at the end.
      return run.size() > before ? true : IteratorBase::NextRun(limit, run);
    }

    void KeepOwn(const RowBlock& block, ElementRun& run) {
      const int64_t first = ToOwn();
      const int64_t shards = dataset().shards_;
      seen_ += block.size;
      if (first >= block.size) return;
      own_.resize((block.size - first - 1) / shards + 1);
      for (int64_t i = 0; i < std::ssize(own_); ++i)
        own_[i] = first + i * shards;
      run.Add(block, own_);
    }

    // How many elements come before its next one.
    int64_t ToOwn() const {
      const int64_t gap = dataset().index_ - seen_ % dataset().shards_;
      return gap < 0 ? gap + dataset().shards_ : gap;
    }

    absl::Status Pass(int64_t count) {
      const int64_t before = input().position();
      HR_RETURN_IF_ERROR(input().Discard(count));
      seen_ += input().position() - before;
      return absl::OkStatus();
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      if (!KnowsOfNoErrors()) return IteratorBase::Skip(count);
      for (int64_t skipped = 0; skipped < count; ++skipped) {
        const int64_t end = seen_ + ToOwn() + 1;
        HR_RETURN_IF_ERROR(Pass(end - seen_));
        if (seen_ < end) return skipped;
      }
      return count;
    }

    void State(Archive& archive) override {
      archive.Counter("seen", seen_);
      archive.Input(input());
    }

    int64_t seen_ = 0;
    ElementRun all_{ElementRun::Use::kHandOver};
    std::vector<int64_t> own_;
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    if (shards_ == kShardHint) return DatasetBase::NewRandomAccess(options);
    return StridedAccess(input(), options, index_, shards_);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t shards_ = 1;
  int64_t index_ = 0;
  bool require_non_empty_ = false;
};

HR_REGISTER_OP(
    "ShardDataset(input_dataset: variant, num_shards: int64, index: int64) -> "
    "(handle: variant)")
    .Attr("require_non_empty: bool = false")
    .Traits(kRearranges | kShards | kByPosition | kPassesRuns | kReadsToEnd)
    .With(DatasetOp<ShardDataset>(SameElement));

}  // namespace
}  // namespace headrace
