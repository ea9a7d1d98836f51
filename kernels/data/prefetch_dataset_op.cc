#include "headrace/framework/dataset_op.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/kernels/data/runtime/mixtures.h"

namespace headrace {
namespace {

// In parcels. A longer queue smooths nothing that this one does not.
constexpr int64_t kMaxTunedBuffer = 64;

// Reads up to `buffer_size` elements ahead of its consumer.
class PrefetchDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(size_, Scalar<int64_t>("buffer_size"));
    if (size_ < kAutoTune) {
      return InvalidArgument("buffer_size must be at least 0 or AUTOTUNE, not ",
                             size_);
    }
    if (attr("slack_period").i() < 0)
      return InvalidArgument("slack_period must not be negative");
    const DatasetBase* stage = &input();
    while (stage->inputs().size() == 1 && !IsMixture(stage->node())) {
      stage = &stage->input();
    }
    follows_mixture_ = IsMixture(stage->node());
    return absl::OkStatus();
  }

  bool IsNoOp() const override { return size_ == 0; }

  class Iterator final : public QueueIterator<PrefetchDataset> {
    absl::Status Initialize() override {
      const int64_t min =
          std::max<int64_t>(1, dataset().attr("buffer_size_min").i());
      OrderedQueue::Options options = {.slack_period =
                                           dataset().attr("slack_period").i()};
      // With a mark for each result, a restore reads none of them again. So it
      // can do without a source that they came from.
      options.serial = dataset().follows_mixture_;
      if (dataset().size_ == kAutoTune &&
          dataset().attr("legacy_autotune").b()) {
        options.legacy_min = min;
      } else {
        options.buffer_size =
            &AddTunableParameter(model::kBufferSize, dataset().size_, min,
                                 std::max(min, kMaxTunedBuffer));
      }
      return OpenQueue(std::move(options));
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t size_ = 0;
  bool follows_mixture_ = false;
};

HR_REGISTER_OP(
    "PrefetchDataset(input_dataset: variant, buffer_size: int64) -> "
    "(handle: variant)")
    .Attr("slack_period: int = 0")
    .Attr("legacy_autotune: bool = true")
    .Attr("buffer_size_min: int = 0")
    .Traits(kAsync | kOneToOne | kPassThrough | kBuffers | kPerElement |
            kPassesRuns)
    .With(DatasetOp<PrefetchDataset>(SameElement));

}  // namespace
}  // namespace headrace
