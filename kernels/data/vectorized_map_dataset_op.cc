// Maps and filters whose functions are called on runs of elements, and whose
// results are yielded one by one.

#include <memory>
#include <utility>

#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/data/chain_stream.h"

namespace headrace {
namespace {

// A copy, since a view that a shuffle kept would keep the whole run.
absl::Status CopyRow(const Column& column, int64_t row, Tensor& to) {
  TensorShape shape = column.values.shape().Subshape(1);
  const int64_t width = shape.num_elements();
  int64_t first = row;
  if (column.is_ragged()) {
    const absl::Span<const int64_t> splits = column.splits.flat<int64_t>();
    first = splits[row];
    shape.InsertDim(0, splits[row + 1] - first);
  }
  HR_RETURN_IF_ERROR(to.Reallocate(column.values.dtype(), std::move(shape)));
  CopyElements(column.values, first * width, to, 0, to.size());
  return absl::OkStatus();
}

class VectorizedMapDataset final : public DatasetBase {
 public:
  explicit VectorizedMapDataset(ChainPlan plan) : plan_(std::move(plan)) {}

 private:
  int64_t ComputeCardinality() const override {
    return plan_.chain->has_filter() ? kUnknownCardinality
                                     : input().cardinality();
  }

  class Iterator final : public DatasetIterator<VectorizedMapDataset> {
    absl::Status Initialize() override {
      const VectorizedMapDataset& op = dataset();
      may_read_ahead_ = !op.input().Involves(kBlocking | kSideEffect);
      return stream_.Open(op.plan_, op.inputs()[0], *this, model_node());
    }

    absl::StatusOr<bool> Next(Element& element) override {
      HR_ASSIGN_OR_RETURN(
          const ChainStream::Part part,
          stream_.Take(1, may_read_ahead_ ? GrowingRunLength(position()) : 1));
      if (part.size() == 0) return false;
      const auto& [positions, columns] = *part.rows;
      element.components.resize(columns.size());
      for (size_t i = 0; i < columns.size(); ++i) {
        HR_RETURN_IF_ERROR(
            CopyRow(columns[i], part.begin, element.components[i]));
      }
      element.origin = part.run->origins().Get(
          positions.flat<int64_t>()[part.begin] - part.run->position());
      return true;
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      if (dataset().plan_.chain->has_filter()) return IteratorBase::Skip(count);
      return stream_.Discard(count, context());
    }

    // Maps alone have no state but their input's.
    bool has_own_state() const {
      return dataset().plan_.chain->has_filter() || context().has_layout_1;
    }
    IteratorState Save() override {
      return has_own_state() ? IteratorBase::Save() : stream_.Save();
    }
    absl::Status Restore(const IteratorState& state) override {
      if (has_own_state()) return IteratorBase::Restore(state);
      HR_ASSIGN_OR_RETURN(const int64_t position, stream_.Restore(state));
      set_position(position);
      return absl::OkStatus();
    }
    void State(Archive& archive) override {
      stream_.State(*this, /*later=*/0, archive);
    }

    ChainStream stream_;
    bool may_read_ahead_ = false;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  const ChainPlan plan_;
};

HR_REGISTER_OP(
    "_VectorizedMapDataset(input_dataset: variant) -> (handle: variant)")
    .With(VectorizedOp<VectorizedMapDataset>(StageChain::ResultElement));

}  // namespace
}  // namespace headrace
