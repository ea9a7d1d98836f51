#include <string>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/latency_stats.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace {
namespace {

// Records how long each of its input's elements took to come, under `tag`.
class LatencyStatsDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(const String tag, Scalar<String>("tag"));
    tag_ = tag.view();
    return absl::OkStatus();
  }

  class Iterator final : public OneToOneIterator<LatencyStatsDataset> {
    absl::Status Initialize() override {
      if (LatencyStats* stats = context().latencies) {
        recorder_ = &stats->Find(dataset().tag_);
      }
      return OneToOneIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      const int64_t start = NowNanos();
      HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
      if (found && recorder_ != nullptr) recorder_->Add(NowNanos() - start);
      return found;
    }

    LatencyStats::Recorder* recorder_ = nullptr;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  std::string tag_;
};

HR_REGISTER_OP(
    "LatencyStatsDataset(input_dataset: variant, tag: string) -> (handle: "
    "variant)")
    .Traits(kOneToOne | kPassThrough | kPerElement)
    .With(DatasetOp<LatencyStatsDataset>(SameElement));

}  // namespace
}  // namespace headrace
