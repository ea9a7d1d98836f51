#include "headrace/kernels/data/access_iterator.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/function_stage.h"

namespace headrace {
namespace {

class ReadAtPosition final : public ElementTransform {
 public:
  explicit ReadAtPosition(std::unique_ptr<ElementReader> reader)
      : reader_(std::move(reader)) {}

  absl::Status Apply(int64_t position, Element& element) override {
    return reader_->Read(position, element);
  }

 private:
  const std::unique_ptr<ElementReader> reader_;
};

class AccessIterator final : public DatasetIterator<DatasetBase> {
  absl::StatusOr<bool> Next(Element& element) override {
    if (ABSL_PREDICT_FALSE(queue_ == nullptr && reader_ == nullptr)) {
      if (failed_) return false;
      if (absl::Status status = Start(); !status.ok()) {
        failed_ = true;
        return ForWholeInput(std::move(status));
      }
    }
    if (queue_ != nullptr) return queue_->GetNext(element);
    if (position() >= size_) return false;
    HR_RETURN_IF_ERROR(reader_->Read(position(), element));
    return true;
  }

  absl::StatusOr<int64_t> Skip(int64_t count) override {
    if (queue_ != nullptr) {
      HR_RETURN_IF_ERROR(queue_->Discard(count));
      return queue_->position() - position();
    }
    if (failed_) return 0;
    if (access_ == nullptr && !Open().ok()) return IteratorBase::Skip(count);
    return std::clamp<int64_t>(size_ - position(), 0, count);
  }

  // Another number of elements means another order, whichever file changed.
  void State(Archive& archive) override {
    archive.Field("failed", failed_);
    if (failed_ || context().has_layout_1) return;
    int64_t size = size_;
    archive.Field("size", size);
    if (archive.restoring() && archive.status().ok() &&
        archive.Update(Open()) && size != size_) {
      archive.Update(Describe(FailedPrecondition(
          "the input had ", size,
          " elements when the state was saved, and has ", size_)));
    }
  }

  absl::Status Open() {
    const IteratorContext context = InputContext();
    absl::StatusOr<RandomAccessPtr> access =
        OpenRandomAccess(dataset(), {context});
    HR_RETURN_IF_ERROR(Describe(access.status()));
    access_ = *std::move(access);
    size_ = access_->size() == kInfiniteCardinality
                ? std::numeric_limits<int64_t>::max()
                : access_->size();
    return absl::OkStatus();
  }

  absl::Status Start() {
    if (access_ == nullptr) HR_RETURN_IF_ERROR(Open());
    if (dataset().Involves(kSideEffect)) {
      reader_ = access_->NewReader(InputContext());
      return absl::OkStatus();
    }
    const auto constant = [](int64_t value) {
      return Node::Constant(Tensor::Scalar(value));
    };
    HR_ASSIGN_OR_RETURN(
        NodePtr range,
        Node::Create("RangeDataset",
                     {constant(0), constant(size_), constant(1)},
                     {{"metadata", MetadataWithName("/indices")}}));
    HR_ASSIGN_OR_RETURN(DatasetPtr indices,
                        InstantiateDataset({std::move(range)}));
    const bool waits = dataset().Involves(kBlocking | kExternal);
    OrderedQueue::Options options = {
        .node = &model_node(),
        .is_own_node = true,
        .make_transform =
            [access = access_.get()](const IteratorContext& context) {
              return std::make_unique<ReadAtPosition>(
                  access->NewReader(context));
            },
        .transform_blocks = dataset().Involves(kBlocking),
        .parallelism = &AddTunableParameter(model::kParallelism, kAutoTune, 1,
                                            MostCalls(model_node(), waits))};
    HR_ASSIGN_OR_RETURN(queue_,
                        OrderedQueue::Create(std::move(indices), InputContext(),
                                             std::move(options)));
    return queue_->Discard(position());
  }

  bool failed_ = false;  // Its one result was the error from opening.
  RandomAccessPtr access_;
  int64_t size_ = 0;
  // Side effects must happen in order, and only for what is asked for. Then
  // there is this reader, and otherwise the queue.
  std::unique_ptr<ElementReader> reader_;
  std::unique_ptr<OrderedQueue> queue_;
};

}  // namespace

std::unique_ptr<IteratorBase> NewAccessIterator() {
  return std::make_unique<AccessIterator>();
}

}  // namespace headrace
