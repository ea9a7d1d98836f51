#include <algorithm>
#include <utility>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/data/batch_util.h"
#include "headrace/kernels/data/row_iterator.h"
#include "headrace/kernels/data/run_batch_builder.h"

namespace headrace {
namespace {

// Yields what unbatching and then batching would, errors included, but moves
// runs of rows. A batch that lies within one of the input's is a view of it.
template <typename Dataset>
class RebatchIterator : public RowIterator<Dataset> {
 protected:
  absl::StatusOr<bool> NextBatch(int64_t size, Element& element) {
    HR_ASSIGN_OR_RETURN(const bool found,
                        Collect(size, this->dataset().drop_remainder()));
    if (found) HR_RETURN_IF_ERROR(this->Describe(builder_.Finish(element)));
    return found;
  }

  // Puts the rows of the next batch, if there is one, into builder().
  absl::StatusOr<bool> Collect(int64_t size, bool drop_remainder) {
    builder_.Start();
    while (builder_.rows() < size) {
      HR_ASSIGN_OR_RETURN(const bool found, this->FindRows());
      if (!found) break;
      AddRows(std::min(size - builder_.rows(), this->rows_left()));
    }
    return builder_.rows() >= (drop_remainder ? size : 1);
  }
  RunBatchBuilder& builder() { return builder_; }

  // The state of unbatch | batch, with `more_batches` more of those after it.
  // Each result has `rows`, unless it is the last or an error.
  void FusedState(Archive& archive, int more_batches, int64_t rows) {
    const auto of_unbatch = [this](Archive& own) {
      RowIterator<Dataset>::State(own);
    };
    const AttrValue* const of_slices =
        this->dataset().node().attrs().Find(kOfSlicesAttr);
    if (this->context().has_layout_1) return of_unbatch(archive);
    if (of_slices == nullptr || !of_slices->b()) {
      return archive.Within(more_batches + 1, this->position(), of_unbatch);
    }
    archive.Within(more_batches, this->position(), [&](Archive& own) {
      const int64_t taken = MultiplyDims(this->position(), rows);
      IteratorState slices = {
          nullptr, taken < 0 ? kManyRows : std::min(taken, kManyRows)};
      own.Field("input", slices);
      if (own.restoring() && own.Check("slices", slices.fields == nullptr)) {
        own.Update(SkipSlices(slices.skip));
      }
    });
  }

 private:
  static constexpr int64_t kManyRows = int64_t{1} << 60;

  // All of the input's elements are the same.
  absl::Status SkipSlices(int64_t count) {
    while (count > 0) {
      HR_ASSIGN_OR_RETURN(const bool found, this->FindRows());
      if (!found) break;
      const int64_t each = this->rows_left();
      this->TakeRows(std::min(count, each));
      count = std::max<int64_t>(count - each, 0);
      HR_RETURN_IF_ERROR(this->input().Discard(count / each));
      count %= each;
    }
    return absl::OkStatus();
  }

  void AddRows(int64_t count) {
    const Element& from = this->batch();
    const int64_t first = this->TakeRows(count);
    if (from.origin.rows == nullptr) {
      return builder_.Add(from.components, first, count, from.origin);
    }
    builder_.AddEach(from.components, first, count, [&](int64_t row) {
      return from.origin.Row(row, from.components[0].dim(0));
    });
  }

  RunBatchBuilder builder_;
};

// Successive batches take their sizes from `batch_sizes`, in a cycle.
class RebatchDataset final : public DatasetBase {
 public:
  bool drop_remainder() const { return drop_remainder_; }

 private:
  absl::Status Initialize() override {
    const Tensor& sizes = arguments("batch_sizes")[0];
    sizes_ = sizes.flat<int64_t>();
    if (sizes.rank() > 1 || sizes_.empty() || std::ranges::min(sizes_) <= 0) {
      return InvalidArgument(
          "batch_sizes must be one or more numbers greater than zero, not ",
          SummarizeValues(sizes));
    }
    HR_ASSIGN_OR_RETURN(drop_remainder_, Scalar<bool>("drop_remainder"));
    return absl::OkStatus();
  }

  class Iterator final : public RebatchIterator<RebatchDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      const int64_t wanted = dataset().sizes_[turn_];
      if (++turn_ == std::ssize(dataset().sizes_)) turn_ = 0;
      return NextBatch(wanted, element);
    }

    void State(Archive& archive) override {
      archive.Field("turn", turn_);
      archive.Check("turn", 0 <= turn_ && turn_ < std::ssize(dataset().sizes_));
      RowIterator::State(archive);
    }

    int64_t turn_ = 0;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  absl::Span<const int64_t> sizes_;
  bool drop_remainder_ = false;
};

// The number of rows in every batch, if that is known.
int64_t FixedRows(const InferenceContext& c) {
  const Tensor* sizes = c.input_constant(1);
  if (sizes == nullptr || sizes->size() == 0) return kUnknownDim;
  const auto [size, largest] = std::ranges::minmax(sizes->flat<int64_t>());
  if (size != largest || size <= 0) return kUnknownDim;
  const Tensor* drop = c.input_constant(2);
  if (drop != nullptr && drop->size() == 1 && drop->scalar<bool>()) return size;
  for (const TensorSpec& component : InputElement(c)) {
    const int64_t rows = component.shape.dim(0);
    if (rows >= 0 && rows % size == 0) return size;
  }
  return kUnknownDim;
}

absl::StatusOr<ElementSpec> RebatchedElement(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec element, RowElement(c));
  const int64_t rows = FixedRows(c);
  for (TensorSpec& component : element) component.shape.InsertDim(0, rows);
  return element;
}

HR_REGISTER_OP(
    "RebatchDatasetV2(input_dataset: variant, batch_sizes: int64, "
    "drop_remainder: bool) -> (handle: variant)")
    .Traits(kGroups | kSplits | kReadsToEnd)
    .With(DatasetOp<RebatchDataset>(RebatchedElement));

// `count` and the result are cardinalities.
int64_t CountBatches(int64_t count, int64_t size, bool drop_remainder) {
  if (count < 0) return count;
  return count / size + (!drop_remainder && count % size != 0);
}

// Unlike a rebatch, this also has the cardinality and the element spec of the
// two ops that it stands for.
class UnbatchAndBatchDataset final : public BatchingDataset {
  int64_t ComputeCardinality() const override {
    return CountBatches(RowCardinality(input()), batch_size(),
                        drop_remainder());
  }

  class Iterator final : public RebatchIterator<UnbatchAndBatchDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      return NextBatch(dataset().batch_size(), element);
    }

    void State(Archive& archive) override {
      FusedState(archive, /*more_batches=*/0, dataset().batch_size());
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

absl::StatusOr<ElementSpec> BatchedRows(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec row, RowElement(c));
  return BatchedElement(c, std::move(row));
}

HR_REGISTER_OP(
    "_UnbatchAndBatchDataset(input_dataset: variant, batch_size: int64, "
    "drop_remainder: bool) -> (handle: variant)")
    .Traits(kReadsToEnd)
    .With(DatasetOp<UnbatchAndBatchDataset>(BatchedRows));

// unbatch | batch(inner_size, inner_drop_remainder) | batch. Each inner batch
// is joined in its row of the outer one, which saves a copy.
class UnbatchAndBatchTwiceDataset final : public BatchingDataset {
  // The outer batch may end far short of its size, so a larger one grows.
  static constexpr size_t kMaxPlacedBytes = size_t{1} << 26;

  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(inner_size_, Positive("inner_size"));
    HR_ASSIGN_OR_RETURN(inner_drops_, Scalar<bool>("inner_drop_remainder"));
    return BatchingDataset::Initialize();
  }

  int64_t ComputeCardinality() const override {
    return CountBatches(
        CountBatches(RowCardinality(input()), inner_size_, inner_drops_),
        batch_size(), drop_remainder());
  }

  class Iterator final : public RebatchIterator<UnbatchAndBatchTwiceDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      const int64_t size = dataset().batch_size();
      outer_.Start(size);
      BatchBuilder::Components storage;
      while (outer_.rows() < size) {
        HR_ASSIGN_OR_RETURN(const bool found, Collect(dataset().inner_size_,
                                                      dataset().inner_drops_));
        if (!found) break;
        BatchBuilder::Components places;
        for (const Tensor& whole : storage) {
          places.push_back(whole.size() > 0 ? whole.Row(outer_.rows())
                                            : Tensor());
        }
        HR_RETURN_IF_ERROR(
            Describe(builder().FinishAsRow(inner_, absl::MakeSpan(places))));
        if (outer_.rows() == 0) {
          for (const Tensor& row : inner_.components) {
            storage.push_back(StorageFor(row, size));
          }
          outer_.Adopt(storage);
        }
        outer_.Add(inner_);
      }
      if (outer_.rows() < (dataset().drop_remainder() ? size : 1)) return false;
      HR_RETURN_IF_ERROR(Describe(outer_.Finish(element)));
      return true;
    }

    void State(Archive& archive) override {
      FusedState(archive, /*more_batches=*/1,
                 MultiplyDims(dataset().batch_size(), dataset().inner_size_));
    }

    // An empty Tensor leaves the storage, and any error, to the builder.
    static Tensor StorageFor(const Tensor& row, int64_t rows) {
      if (row.size() == 0 || !IsIn(row.dtype(), kPlainTypes) ||
          rows > kMaxPlacedBytes / row.byte_size()) {
        return Tensor();
      }
      return Tensor::Allocate(row.dtype(),
                              TensorShape{rows}.Concatenate(row.shape()))
          .value_or(Tensor());
    }

    BatchBuilder outer_;
    Element inner_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t inner_size_ = 1;
  bool inner_drops_ = false;
};

absl::StatusOr<ElementSpec> TwiceBatchedRows(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec inner, RowElement(c));
  const int64_t size = c.input_int(1).value_or(0);
  const Tensor* drop = c.input_constant(2);
  const bool fixed =
      size > 0 && drop != nullptr && drop->size() == 1 && drop->scalar<bool>();
  for (TensorSpec& component : inner) {
    component.shape.InsertDim(0, fixed ? size : kUnknownDim);
  }
  return BatchedElement(c, std::move(inner));
}

HR_REGISTER_OP(
    "_UnbatchAndBatchTwiceDataset(input_dataset: variant, inner_size: int64, "
    "inner_drop_remainder: bool, batch_size: int64, drop_remainder: bool) -> "
    "(handle: variant)")
    .Traits(kReadsToEnd)
    .With(DatasetOp<UnbatchAndBatchTwiceDataset>(TwiceBatchedRows));

}  // namespace
}  // namespace headrace
