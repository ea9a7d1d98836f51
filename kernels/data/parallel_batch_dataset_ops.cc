// Batches whose rows are filled by a queue's workers: with the results of a
// function, which computes them in place, or with copies of the input.
//
// A worker knows only its element's position, so it guesses the row on the
// assumption that nothing fails from the start of the current batch on. The
// consumer then assembles batches just as BatchDatasetV2 would, and finds that
// it has nothing to copy wherever the guess was right. So elements, errors,
// batch boundaries and saved state are those of the unfused ops.

#include <map>
#include <optional>
#include <utility>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/titles.h"
#include "headrace/kernels/data/batch_util.h"
#include "headrace/kernels/data/function_stage.h"
#include "headrace/kernels/data/stream.h"

namespace headrace {
namespace {

using Components = ElementRun::Components;

// The consumer copies a smaller row faster than a worker could look it up.
constexpr size_t kMinPlacedBytes = 4096;
constexpr size_t kMaxBatchBytes = size_t{1} << 32;

bool WorthPlacing(const Tensor& row) {
  return row.byte_size() >= kMinPlacedBytes && IsIn(row.dtype(), kPlainTypes);
}

// The storage of the batches that are being filled. Thread-safe.
class BatchStorage {
 public:
  explicit BatchStorage(int64_t rows) : rows_(rows) {}

  // Sets `views` to the guessed rows of the element at `position`: an empty
  // Tensor for each component that is not placed. If that batch has no storage
  // yet, allocates it for elements like `example`, or without one clears
  // `views`.
  void FindRows(int64_t position, const Components* example,
                Components& views) {
    views.clear();
    MutexLock lock(mu_);
    const int64_t row = (position - first_) % rows_;
    auto batch = batches_.find(position - row);
    if (batch == batches_.end()) {
      if (example == nullptr) return;
      batch = batches_.emplace(position - row, Allocate(*example)).first;
    }
    for (const Tensor& component : batch->second) {
      views.push_back(component.size() > 0 ? component.Row(row) : Tensor());
    }
  }

  // The storage of the batch that starts at `position`, if there is any.
  Components Find(int64_t position) {
    MutexLock lock(mu_);
    const auto batch = batches_.find(position);
    return batch == batches_.end() ? Components() : batch->second;
  }

  // Declares that the next batch starts at `position`.
  void Advance(int64_t position) {
    MutexLock lock(mu_);
    first_ = position;
    batches_.erase(batches_.begin(), batches_.lower_bound(position));
  }

 private:
  Components Allocate(const Components& example) const {
    Components batch(example.size());
    for (size_t i = 0; i < example.size(); ++i) {
      const Tensor& row = example[i];
      if (!WorthPlacing(row) || rows_ > kMaxBatchBytes / row.byte_size())
        continue;
      // Without memory the component is not placed, and the consumer reports
      // it.
      batch[i]
          .Reallocate(row.dtype(), TensorShape{rows_}.Concatenate(row.shape()))
          .IgnoreError();
    }
    return batch;
  }

  const int64_t rows_;
  Mutex mu_;
  int64_t first_ ABSL_GUARDED_BY(mu_) = 0;
  // By the position of their first row. Each row has one writer: the worker
  // that has the element at that position.
  std::map<int64_t, Components> batches_ ABSL_GUARDED_BY(mu_);
};

class PlacingTransform final : public ElementTransform {
 public:
  // `function` may be null.
  PlacingTransform(BatchStorage& storage, const CapturedFunction* function,
                   const RandomState& random, const IteratorContext& context)
      : storage_(storage) {
    if (function != nullptr) caller_.emplace(*function, random, context);
  }

  absl::Status Apply(int64_t position, Element& element) override {
    if (placing_) storage_.FindRows(position, nullptr, rows_);
    absl::Status status;
    if (caller_) status = caller_->Apply(position, element, rows_);
    if (status.ok()) Place(position, element.components);
    rows_.clear();
    return status;
  }

 private:
  void Place(int64_t position, Components& components) {
    placing_ = std::ranges::any_of(components, WorthPlacing);
    if (placing_ && rows_.empty())
      storage_.FindRows(position, &components, rows_);
    for (size_t i = 0; i < rows_.size(); ++i) {
      Tensor& value = components[i];
      if (rows_[i].dtype() != value.dtype() ||
          rows_[i].shape() != value.shape() ||
          rows_[i].data() == value.data()) {
        continue;
      }
      CopyElements(value, 0, rows_[i], 0, value.size());
      value = std::move(rows_[i]);
    }
  }

  BatchStorage& storage_;
  std::optional<FunctionCaller> caller_;
  bool placing_ = false;  // Whether the last element had a large component.
  Components rows_;
};

class ParallelBatchDataset final : public BatchingDataset {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(parallelism_,
                        Positive("num_parallel_calls", /*tunable=*/true));
    if (node().function_depth() > 0) {
      HR_RETURN_IF_ERROR(function_.emplace().Initialize(*this, "f"));
    }
    return BatchingDataset::Initialize();
  }

  class Iterator final : public DatasetIterator<ParallelBatchDataset> {
    absl::Status Initialize() override {
      const std::optional<CapturedFunction>& function = dataset().function_;
      storage_.emplace(dataset().expected_rows());
      model_node().SetRatio(dataset().expected_rows());
      if (function && dataset().node().attrs().Find(kSynchronousAttr)) {
        own_transform_.emplace(*storage_, &*function, random(), InputContext());
        return input_.Open(dataset().inputs()[0], InputContext(), std::nullopt);
      }
      OrderedQueue::Options options = ParallelCalls(
          function.value_or(CapturedFunction()), *this,
          model_node().Input(0, QueueName(), [this] { return QueueTitle(); }),
          dataset().parallelism_);
      options.make_transform = [this,
                                &function](const IteratorContext& context) {
        return std::make_unique<PlacingTransform>(
            *storage_, function ? &*function : nullptr, random(), context);
      };
      return input_.Open(dataset().inputs()[0], InputContext(),
                         std::move(options));
    }

    std::string QueueName() const {
      if (!dataset().function_) return "/copy";
      const AttrValue* name = dataset().node().attrs().Find(kMapNameAttr);
      return name != nullptr ? name->s() : "/map";
    }

    std::string QueueTitle() const {
      const AttrValue* title = dataset().node().attrs().Find(kMapTitleAttr);
      if (title == nullptr) return "";
      const std::string name = QueueName();
      const bool is_named = !name.starts_with('/');
      return is_named ? name + ": " + title->s() : title->s();
    }

    absl::StatusOr<bool> Next(Element& batch) override {
      absl::StatusOr<bool> result = Collect();
      storage_->Advance(input_.position());
      if (result.ok() && *result) {
        HR_RETURN_IF_ERROR(Describe(run_.Stack(batch)));
      }
      return result;
    }

    absl::StatusOr<bool> Collect() {
      const int64_t first = input_.position();
      run_.Start(dataset().expected_rows());
      while (run_.size() < dataset().batch_size()) {
        HR_ASSIGN_OR_RETURN(const bool found, input_.GetNext(row_));
        if (!found) return run_.size() > 0 && !dataset().drop_remainder();
        if (own_transform_) {
          HR_RETURN_IF_ERROR(
              own_transform_->Apply(input_.position() - 1, row_));
        }
        if (run_.size() == 0) run_.Adopt(storage_->Find(first));
        run_.Add(row_);
      }
      return true;
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      if (!KnowsOfNoErrors() || input_.works_ahead())
        return IteratorBase::Skip(count);
      const int64_t before = input_.position();
      HR_RETURN_IF_ERROR(input_.DiscardUpTo(before + dataset().RowsOf(count)));
      storage_->Advance(input_.position());
      return dataset().BatchesOf(input_.position() - before);
    }

    void State(Archive& archive) override {
      archive.Input(input_);
      if (archive.restoring()) storage_->Advance(input_.position());
    }

    std::optional<BatchStorage> storage_;
    Stream input_;
    std::optional<PlacingTransform> own_transform_;  // If there is no queue.
    ElementRun run_;
    Element row_;
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    if (node().function_depth() > 0)
      return DatasetBase::NewRandomAccess(options);
    return StackedAccess(options);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  std::optional<CapturedFunction> function_;
  int64_t parallelism_ = 1;
};

HR_REGISTER_OP(
    "MapAndBatchDataset(input_dataset: variant, other_arguments: [Targuments], "
    "batch_size: int64, num_parallel_calls: int64, drop_remainder: bool) -> "
    "(handle: variant)")
    .Attr("f: func")
    .Attr("preserve_cardinality: bool = false")
    .Traits(kAsync | kBuffers | kBatching)
    .Sequential("BatchDatasetV2")
    .With(DatasetOp<ParallelBatchDataset>(
        [](InferenceContext& c) -> absl::StatusOr<ElementSpec> {
          HR_ASSIGN_OR_RETURN(ElementSpec element, MappedElement(c));
          return BatchedElement(c, std::move(element));
        }));

// It keeps the order whatever `deterministic` allows: nothing is gained by
// letting one copy overtake another.
HR_REGISTER_OP(
    "ParallelBatchDataset(input_dataset: variant, batch_size: int64, "
    "num_parallel_calls: int64, drop_remainder: bool) -> (handle: variant)")
    .Attr("parallel_copy: bool = false")
    .With(DeterministicAttr)
    .Traits(kAsync | kBuffers | kBatching)
    .Sequential("BatchDatasetV2")
    .With(DatasetOp<ParallelBatchDataset>(
        [](InferenceContext& c) -> absl::StatusOr<ElementSpec> {
          return BatchedElement(c, InputElement(c));
        }));

}  // namespace
}  // namespace headrace
