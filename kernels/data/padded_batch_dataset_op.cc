#include <algorithm>
#include <vector>

#include "headrace/framework/compactor.h"
#include "headrace/kernels/data/batch_util.h"
#include "headrace/kernels/data/padder.h"

namespace headrace {
namespace {

// An error ends the batch that it falls in, whose earlier rows are dropped.
class PaddedBatchDataset final : public BatchingDataset {
  absl::Status Initialize() override {
    HR_RETURN_IF_ERROR(padder_.Initialize(*this));
    return BatchingDataset::Initialize();
  }

  absl::Status Stack(const IteratorContext& context,
                     absl::Span<const Element> rows, Element& batch) const {
    batch.components.resize(rows[0].components.size());
    std::vector<Padder::Row> arrays(rows.size());
    for (size_t i = 0; i < batch.components.size(); ++i) {
      std::ranges::transform(rows, arrays.begin(), [i](const Element& row) {
        const Tensor& array = row.components[i];
        return Padder::Row{array.data(), array.shape().dims()};
      });
      HR_ASSIGN_OR_RETURN(batch.components[i],
                          padder_.Pad(context, i, arrays, [&](int64_t row) {
                            return rows[row].origin;
                          }));
    }
    BatchOrigin origin;
    origin.Start(rows[0].origin, std::ssize(rows));
    for (const Element& row : rows) origin.Add(row.origin);
    batch.origin = origin.Finish();
    return absl::OkStatus();
  }

  class Iterator final : public UnaryIterator<PaddedBatchDataset> {
    absl::StatusOr<bool> Next(Element& batch) override {
      rows_.clear();
      while (std::ssize(rows_) < dataset().batch_size()) {
        HR_ASSIGN_OR_RETURN(const bool found,
                            input().GetNext(rows_.emplace_back()));
        compactor_.Keep(absl::MakeSpan(rows_.back().components));
        if (found) continue;
        rows_.pop_back();
        if (rows_.empty() || dataset().drop_remainder()) return false;
        break;
      }
      HR_RETURN_IF_ERROR(Describe(dataset().Stack(context(), rows_, batch)));
      rows_.clear();
      return true;
    }

    std::vector<Element> rows_;
    Compactor compactor_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  Padder padder_;
};

HR_REGISTER_OP(
    "PaddedBatchDatasetV2(input_dataset: variant, batch_size: int64, "
    "padded_shapes: N*int64, padding_values: [Toutput_types], "
    "drop_remainder: bool) -> (handle: variant)")
    .Attr("parallel_copy: bool = false")
    .Traits(kBatching)
    .With(DatasetOp<PaddedBatchDataset>([](InferenceContext& c) {
      return PaddedElement(c, InputElement(c));
    }));

}  // namespace
}  // namespace headrace
