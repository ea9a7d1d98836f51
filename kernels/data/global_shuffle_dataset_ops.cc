// A full permutation by random access, and one host's share of it. Result i of
// either is computed from i alone, so the state is just the position, and many
// can be read at once.

#include <algorithm>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/framework/permutation.h"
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

// Yields the elements of its own dataset's RandomAccess.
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

  void State(Archive& archive) override { archive.Field("failed", failed_); }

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

class GlobalShuffleDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(seeds_.seed, Scalar<int64_t>("seed"));
    HR_ASSIGN_OR_RETURN(seeds_.seed2, Scalar<int64_t>("seed2"));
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
          const uint64_t key =
              StageRandom(node(), context)
                  .Key(seeds_, attr("reshuffle_each_iteration").b());
          return [size, key, reader = all->NewReader(context)](
                     int64_t index, Element& element) {
            return reader->Read(Permute(index, size - 1, key), element);
          };
        });
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<AccessIterator>();
  }

  Seeds seeds_;
};

HR_REGISTER_OP(
    "GlobalShuffleDataset(input_dataset: variant, seed: int64, seed2: int64, "
    "seed_generator: resource) -> (handle: variant)")
    .Attr("reshuffle_each_iteration: bool = true")
    .Attr("index_directory: string = ''")
    .Traits(kRandom | kRearranges | kAsync)
    .With(DatasetOp<GlobalShuffleDataset>(SameElement));

// What a shard of a globally shuffled dataset runs as; see global_order.h. It
// reads nothing but its input's elements first, first + stride, and so on.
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
    return std::make_unique<AccessIterator>();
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
