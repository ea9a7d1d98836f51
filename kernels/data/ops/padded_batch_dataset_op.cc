#include <algorithm>
#include <vector>

#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/data/batch_util.h"
#include "headrace/kernels/data/ops/element_specs.h"

namespace headrace {
namespace {

using Sizes = absl::Span<const int64_t>;

// Writes the array of shape `sizes` at `from` to one of shape `padded` at `to`,
// each element once, and advances both. `block` is the product of `padded`,
// which is not zero.
template <typename T>
void CopyPadded(const T*& from, Sizes sizes, T*& to, Sizes padded,
                int64_t block, const T& padding) {
  T* const end = to + block;
  if (sizes.empty()) {
    *to++ = *from++;
  } else if (sizes.subspan(1) == padded.subspan(1)) {
    const int64_t count = block / padded[0] * sizes[0];
    to = std::copy_n(from, count, to);
    from += count;
  } else {
    for (int64_t i = 0; i < sizes[0]; ++i) {
      CopyPadded(from, sizes.subspan(1), to, padded.subspan(1),
                 block / padded[0], padding);
    }
  }
  std::fill(to, end, padding);
  to = end;
}

// An error ends the batch that it falls in, whose earlier rows are dropped.
class PaddedBatchDataset final : public BatchingDataset {
  absl::Status Initialize() override {
    parallel_copy_ = attr("parallel_copy").b();
    shapes_ = arguments("padded_shapes");
    paddings_ = arguments("padding_values");
    for (size_t i = 0; i < shapes_.size(); ++i) {
      if (shapes_[i].rank() != 1 || paddings_[i].rank() != 0 ||
          std::ranges::any_of(shapes_[i].flat<int64_t>(),
                              [](int64_t size) { return size < -1; })) {
        return InvalidArgument("component ", i, " cannot be padded to shape ",
                               SummarizeValues(shapes_[i]), " with the value ",
                               SummarizeValues(paddings_[i]));
      }
    }
    return BatchingDataset::Initialize();
  }

  // The shape of component `index` of a batch of these rows.
  absl::StatusOr<TensorShape> BatchShape(absl::Span<const Element> rows,
                                         size_t index) const {
    const Sizes limits = shapes_[index].flat<int64_t>();
    TensorShape::Dims dims = {std::ssize(rows)};
    dims.insert(dims.end(), limits.begin(), limits.end());
    for (const Element& row : rows) {
      const Sizes sizes = row.components[index].shape().dims();
      bool fits = sizes.size() == limits.size();
      for (size_t axis = 0; fits && axis < sizes.size(); ++axis) {
        fits = limits[axis] == kUnknownDim || sizes[axis] <= limits[axis];
        dims[axis + 1] = std::max(dims[axis + 1], sizes[axis]);
      }
      if (ABSL_PREDICT_TRUE(fits)) continue;
      // The codes are TensorFlow's.
      return row.origin.Blame(absl::Status(
          sizes.size() == limits.size() ? absl::StatusCode::kDataLoss
                                        : absl::StatusCode::kInvalidArgument,
          absl::StrCat("component ", index, " has shape ",
                       row.components[index].shape().ToString(),
                       ", which cannot be padded to ",
                       TensorShape(limits).ToString())));
    }
    return TensorShape(dims);
  }

  absl::Status Stack(const IteratorContext& context,
                     absl::Span<const Element> rows, Element& batch) const {
    batch.components.resize(shapes_.size());
    for (size_t i = 0; i < shapes_.size(); ++i) {
      HR_ASSIGN_OR_RETURN(TensorShape shape, BatchShape(rows, i));
      Tensor& stacked = batch.components[i];
      HR_ASSIGN_OR_RETURN(
          stacked, Tensor::Allocate(paddings_[i].dtype(), std::move(shape)));
      if (stacked.size() == 0) continue;
      DispatchBySize(stacked.dtype(), [&]<typename T>() {
        const Sizes padded = stacked.shape().dims().subspan(1);
        const int64_t block = stacked.size() / stacked.dim(0);
        const T padding = paddings_[i].bits<T>()[0];
        T* const first = stacked.mutable_bits<T>().data();
        const auto copy = [&](int64_t begin, int64_t end) {
          T* to = first + begin * block;
          for (const Element& row : rows.subspan(begin, end - begin)) {
            const T* from = row.components[i].bits<T>().data();
            CopyPadded(from, row.components[i].shape().dims(), to, padded,
                       block, padding);
          }
        };
        if (parallel_copy_ && stacked.byte_size() >= kMinSplitBytes) {
          SplitCopy(context, std::ssize(rows), block * sizeof(T), copy);
        } else {
          copy(0, std::ssize(rows));
        }
      });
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
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  absl::Span<const Tensor> shapes_;
  absl::Span<const Tensor> paddings_;
  bool parallel_copy_ = false;
};

// What is known of the padded shape at input `index`.
absl::StatusOr<TensorShape> PaddedShape(const InferenceContext& c, int index) {
  HR_ASSIGN_OR_RETURN(const TensorShape vector, c.WithRank(index, 1));
  if (vector.dim(0) == kUnknownDim) return TensorShape::Unknown();
  if (vector.dim(0) >= kMaxRank) {
    return InvalidArgument("a padded shape cannot have rank ", vector.dim(0));
  }
  TensorShape shape = TensorShape::UnknownOfRank(vector.dim(0));
  if (const std::optional<PartialInts> sizes = c.input_ints(index)) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape.set_dim(axis, std::max((*sizes)[axis].value_or(-1), kUnknownDim));
    }
  }
  return shape;
}

absl::StatusOr<ElementSpec> PaddedElement(InferenceContext& c) {
  ElementSpec element = InputElement(c);
  const ArgRange shapes = c.node().input_range("padded_shapes");
  if (shapes.size != std::ssize(element)) {
    return InvalidArgument("the elements have ", element.size(),
                           " components, but there are ", shapes.size,
                           " padded shapes");
  }
  HR_RETURN_IF_ERROR(
      CommonElement(element, ArgumentSpecs(c, "padding_values")).status());
  for (int i = 0; i < shapes.size; ++i) {
    HR_ASSIGN_OR_RETURN(element[i].shape, PaddedShape(c, shapes.begin + i));
  }
  return BatchedElement(c, std::move(element));
}

HR_REGISTER_OP(
    "PaddedBatchDatasetV2(input_dataset: variant, batch_size: int64, "
    "padded_shapes: N*int64, padding_values: [Toutput_types], "
    "drop_remainder: bool) -> (handle: variant)")
    .Attr("parallel_copy: bool = false")
    .With(DatasetOp<PaddedBatchDataset>(PaddedElement));

}  // namespace
}  // namespace headrace
