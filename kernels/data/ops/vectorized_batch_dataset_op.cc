// Maps and filters followed by a batch, with the functions called on runs of
// elements. A run that fails is done again element by element, so results,
// errors and batch boundaries are those of the separate ops.
//
// A run is no longer than what the batch still lacks. So nothing is left over
// between two batches, except the rest of a run in which an element failed.

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/data/batch_util.h"
#include "headrace/kernels/data/ops/marker.h"
#include "headrace/kernels/data/ops/run_batch_builder.h"
#include "headrace/kernels/data/ops/stage_chain.h"
#include "headrace/kernels/data/row_source.h"

namespace headrace {
namespace {

// A shorter run is cheaper element by element.
constexpr int64_t kMinRunRows = 4;
// A run and what is computed from it stay in the cache.
constexpr int64_t kMaxRunNumbers = 4096;

// Consecutive results of an iterator: rows of known shapes, stacked, and then
// perhaps one that is no such row, but an error or an element of other shapes.
class Run {
 public:
  using Components = ChainCaller::Components;

  // Reads up to `limit` results, and none only if the input has ended.
  absl::Status Read(IteratorBase& input, const ElementSpec& row_spec,
                    int64_t limit) {
    rows_ = 0;
    origins_.clear();
    last_ = false;
    HR_RETURN_IF_ERROR(Allocate(row_spec, limit));
    const auto* source = dynamic_cast<const RowSource*>(&input);
    while (rows_ < limit) {
      absl::StatusOr<bool> result = input.GetNext(element_);
      if (ABSL_PREDICT_FALSE(!result.ok() || !*result || !Append(row_spec))) {
        last_ = std::move(result);
        break;
      }
      ++rows_;
      if (source == nullptr) continue;
      const int64_t count =
          source->PeekRows(absl::MakeSpan(stacks_), rows_, limit - rows_);
      if (count == 0) source = nullptr;
      if (absl::Status status = input.Discard(count); !status.ok()) {
        last_ = std::move(status);
        break;
      }
      rows_ += count;
    }
    if (!origins_.empty()) origins_.resize(rows_);
    return absl::OkStatus();
  }

  int64_t rows() const { return rows_; }
  int64_t size() const { return rows_ + (!last_.ok() || *last_); }

  // `origins` is left empty if no row has one.
  void GetRows(Components& rows, std::vector<Origin>& origins) const {
    rows.clear();
    for (const Tensor& stack : stacks_) rows.push_back(stack.Rows(0, rows_));
    origins = origins_;
  }

  // Requires index < size().
  absl::Status Get(int64_t index, Element& element) {
    if (index == rows_) {
      if (last_.ok()) std::swap(element, element_);
      return last_.status();
    }
    element.components.clear();
    for (const Tensor& stack : stacks_) {
      element.components.push_back(stack.Row(index));
    }
    element.origin = origins_.empty() ? Origin() : origins_[index];
    return absl::OkStatus();
  }

 private:
  absl::Status Allocate(const ElementSpec& row_spec, int64_t rows) {
    stacks_.resize(row_spec.size());
    for (size_t i = 0; i < row_spec.size(); ++i) {
      TensorShape shape = row_spec[i].shape;
      shape.InsertDim(0, rows);
      HR_RETURN_IF_ERROR(
          stacks_[i].Reallocate(row_spec[i].dtype, std::move(shape)));
    }
    return absl::OkStatus();
  }

  // Returns false if `element_` cannot be the next row.
  bool Append(const ElementSpec& row_spec) {
    if (row_spec.empty()) return false;
    const Tensor* row = element_.components.data();
    Tensor* stack = stacks_.data();
    for (const TensorSpec& spec : row_spec) {
      if (spec.shape.is_scalar() ? !row->shape().is_scalar()
                                 : row->shape() != spec.shape) {
        return false;
      }
      const size_t bytes = row->byte_size();
      CopyRow(row++->data(), bytes, stack++->mutable_data() + rows_ * bytes);
    }
    if (ABSL_PREDICT_FALSE(!element_.origin.file.empty())) {
      origins_.resize(rows_);
      origins_.push_back(element_.origin);
    }
    return true;
  }

  // The common sizes need no call.
  static void CopyRow(const char* from, size_t bytes, char* to) {
    if (bytes == 8) {
      std::memcpy(to, from, 8);
    } else if (bytes == 4) {
      std::memcpy(to, from, 4);
    } else {
      std::memcpy(to, from, bytes);
    }
  }

  Components stacks_;
  std::vector<Origin> origins_;
  int64_t rows_ = 0;
  // What follows the rows: an error, `element_` if true, or nothing.
  absl::StatusOr<bool> last_ = false;
  Element element_;
};

class VectorizedBatchDataset final : public BatchingDataset {
 public:
  explicit VectorizedBatchDataset(std::shared_ptr<const StageChain> chain)
      : chain_(std::move(chain)) {
    int64_t numbers = 0;
    for (const TensorSpec& row : chain_->row_spec()) {
      numbers += row.shape.num_elements();
    }
    if (numbers > 0) run_rows_ = std::max<int64_t>(1, kMaxRunNumbers / numbers);
  }

 private:
  int64_t ComputeCardinality() const override {
    return chain_->has_filter() ? kUnknownCardinality
                                : BatchingDataset::ComputeCardinality();
  }

  class Iterator final : public UnaryIterator<VectorizedBatchDataset> {
    absl::Status Initialize() override {
      caller_.emplace(*dataset().chain_, context());
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& batch) override {
      const int64_t size = dataset().batch_size();
      builder_.Start();
      while (builder_.rows() < size) {
        if (used_ < run_.size()) {
          HR_RETURN_IF_ERROR(AddElement(used_++));
          continue;
        }
        used_ = 0;
        mark_ = marker_.Mark(input());
        HR_RETURN_IF_ERROR(
            run_.Read(input(), dataset().chain_->row_spec(),
                      std::min(size - builder_.rows(), dataset().run_rows_)));
        if (run_.size() == 0) break;
        if (run_.rows() >= kMinRunRows && AddRows()) used_ = run_.rows();
      }
      const int64_t fewest = dataset().drop_remainder() ? size : 1;
      if (builder_.rows() < fewest) return false;
      HR_RETURN_IF_ERROR(Describe(builder_.Finish(batch)));
      return true;
    }

    // Returns false, having added nothing, if any row fails.
    bool AddRows() {
      Run::Components rows;
      run_.GetRows(rows, origins_);
      if (!caller_->ApplyToRun(rows, origins_).ok()) return false;
      const int64_t count = rows[0].dim(0);
      if (!origins_.empty()) {
        builder_.AddEach(rows, 0, count, [&](int64_t row) -> const Origin& {
          return origins_[row];
        });
      } else if (count > 0) {
        builder_.Add(rows, 0, count, Origin());
      }
      return true;
    }

    absl::Status AddElement(int64_t index) {
      HR_RETURN_IF_ERROR(run_.Get(index, element_));
      const absl::StatusOr<bool> passes = caller_->ApplyToElement(element_);
      if (!passes.ok() || !*passes)
        return element_.origin.Blame(passes.status());
      for (Tensor& component : element_.components) {
        if (component.rank() == kMaxRank) {
          return Describe(InvalidArgument("a batch's rank would be too high"));
        }
        component =
            component.Reshaped(TensorShape{1}.Concatenate(component.shape()));
      }
      builder_.Add(element_.components, 0, 1, element_.origin);
      return absl::OkStatus();
    }

    // What is left of a run is no part of the state, but is read again.
    void State(Archive& archive) override {
      if (used_ == run_.size()) return archive.Input(input());
      IteratorState state = {mark_.fields, mark_.skip + used_};
      archive.Field("input", state);
      archive.Update(input().Save().refusal());
    }

    std::optional<ChainCaller> caller_;
    Run run_;
    int64_t used_ = 0;  // How many of the run's results have been dealt with.
    Marker marker_;
    IteratorState mark_;  // The input's state before `run_`.
    RunBatchBuilder builder_;
    std::vector<Origin> origins_;
    Element element_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  const std::shared_ptr<const StageChain> chain_;
  int64_t run_rows_ = 1;
};

absl::StatusOr<ElementSpec> BatchedResult(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec element, StageChain::ResultElement(c));
  return BatchedElement(c, std::move(element));
}

// The functions are vectorized once for the node, though a function that holds
// it makes a dataset at each call.
absl::StatusOr<Kernel> MakeDatasetKernel(const Node& node) {
  HR_ASSIGN_OR_RETURN(auto chain, StageChain::Compile(node));
  return [chain = std::move(chain)](KernelContext& ctx) {
    return DatasetBase::Build(std::make_shared<VectorizedBatchDataset>(chain),
                              ctx);
  };
}

HR_REGISTER_OP(
    "_VectorizedBatchDataset(input_dataset: variant, batch_size: int64, "
    "drop_remainder: bool) -> (handle: variant)")
    .Attr("functions: list(func)")
    .Attr("filters: list(bool)")
    .With([](OpBuilder& op) { DeclareDatasetOp(op, BatchedResult); })
    .Factory(MakeDatasetKernel);

}  // namespace
}  // namespace headrace
