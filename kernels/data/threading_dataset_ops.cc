// Datasets that limit the threads of the stages before them.

#include <algorithm>
#include <limits>
#include <optional>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace {
namespace {

class ThreadLimitDataset : public DatasetBase {
 public:
  int limit() const { return limit_; }  // 0 for none.

 private:
  absl::Status Initialize() override {
    const std::string& name = node().op().inputs[1].name;
    HR_ASSIGN_OR_RETURN(const int64_t limit, Scalar<int64_t>(name));
    if (limit < 0) return InvalidArgument(name, " must not be ", limit);
    limit_ = static_cast<int>(
        std::min<int64_t>(limit, std::numeric_limits<int>::max()));
    return absl::OkStatus();
  }

  int limit_ = 0;
};

class LimitingIterator : public OneToOneIterator<ThreadLimitDataset> {
  absl::StatusOr<bool> Next(Element& element) final {
    return input().GetNext(element);
  }
};

// A base, so that the pool outlives the input that uses it.
struct PoolOwner {
  std::optional<ThreadPool> share;
};

// Its input's tasks hold at most `num_threads` permits of the common pool.
class PrivateThreadPoolDataset final : public ThreadLimitDataset {
  class Iterator final : PoolOwner, public LimitingIterator {
    absl::Status Initialize() override {
      IteratorContext context = InputContext();
      const int all = context.pool->permits();
      const int limit = dataset().limit();
      context.pool =
          &share.emplace(limit == 0 ? all : std::min(limit, all), context.pool);
      return OpenInput(context);
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

class MaxIntraOpParallelismDataset final : public ThreadLimitDataset {
  class Iterator final : public LimitingIterator {
    absl::Status Initialize() override {
      IteratorContext context = InputContext();
      context.intra_op_parallelism = dataset().limit();
      return OpenInput(context);
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP(
    "PrivateThreadPoolDataset(input_dataset: variant, num_threads: int64) -> "
    "(handle: variant)")
    .Traits(kOneToOne | kPassThrough | kPerElement)
    .With(DatasetOp<PrivateThreadPoolDataset>(SameElement));

HR_REGISTER_OP(
    "MaxIntraOpParallelismDataset(input_dataset: variant, "
    "max_intra_op_parallelism: int64) -> (handle: variant)")
    .Traits(kOneToOne | kPassThrough | kPerElement)
    .With(DatasetOp<MaxIntraOpParallelismDataset>(SameElement));

}  // namespace
}  // namespace headrace
