#include "headrace/kernels/data/padder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "headrace/framework/split_copy.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/data/element_specs.h"

namespace headrace {
namespace {

using Sizes = absl::Span<const int64_t>;

constexpr int64_t kMaxPrefilledLength = 64;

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

// The arrays in a column, which lie end to end.
class RowCursor {
 public:
  explicit RowCursor(const RowBlock::Column& column)
      : values_(column.values),
        splits_(column.is_ragged() ? column.splits.flat<int64_t>().data()
                                   : nullptr) {
    if (splits_ != nullptr) {
      sizes_.assign(values_.shape().dims().begin(),
                    values_.shape().dims().end());
    }
  }

  // Valid until the next call.
  Sizes SizesOf(int64_t row) {
    if (splits_ == nullptr) return values_.shape().dims().subspan(1);
    sizes_[0] = splits_[row + 1] - splits_[row];
    return sizes_;
  }
  template <typename T>
  const T* Data(int64_t row) const {
    const int64_t first = splits_ != nullptr ? splits_[row] : row;
    return values_.bits<T>().data() +
           (first == 0 ? 0 : first * (values_.size() / values_.dim(0)));
  }

 private:
  const Tensor& values_;
  const int64_t* const splits_;
  TensorShape::Dims sizes_;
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

}  // namespace

absl::StatusOr<ElementSpec> PaddedElement(InferenceContext& c,
                                          ElementSpec element) {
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
  return element;
}

absl::Status Padder::Initialize(const DatasetBase& dataset) {
  const AttrValue* parallel_copy = dataset.node().attrs().Find("parallel_copy");
  parallel_copy_ = parallel_copy != nullptr && parallel_copy->b();
  shapes_ = dataset.arguments("padded_shapes");
  paddings_ = dataset.arguments("padding_values");
  for (size_t i = 0; i < shapes_.size(); ++i) {
    if (shapes_[i].rank() != 1 || paddings_[i].rank() != 0 ||
        std::ranges::any_of(shapes_[i].flat<int64_t>(),
                            [](int64_t size) { return size < -1; })) {
      return InvalidArgument("component ", i, " cannot be padded to shape ",
                             SummarizeValues(shapes_[i]), " with the value ",
                             SummarizeValues(paddings_[i]));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorShape> Padder::ShapeOf(
    size_t index, int64_t count, absl::Span<const RowBlock> blocks) const {
  const Sizes limits = shapes_[index].flat<int64_t>();
  TensorShape::Dims dims = {count};
  dims.insert(dims.end(), limits.begin(), limits.end());
  const auto admit = [&](Sizes sizes) {
    bool fits = sizes.size() == limits.size();
    for (size_t axis = 0; fits && axis < sizes.size(); ++axis) {
      fits = limits[axis] == kUnknownDim || sizes[axis] <= limits[axis];
      dims[axis + 1] = std::max(dims[axis + 1], sizes[axis]);
    }
    return fits;
  };
  for (const RowBlock& block : blocks) {
    const RowBlock::Column& column = block.columns[index];
    RowCursor cursor(column);
    for (int64_t row = 0; row < (column.is_ragged() ? block.size : 1); ++row) {
      const Sizes sizes = cursor.SizesOf(row);
      if (ABSL_PREDICT_TRUE(admit(sizes))) continue;
      // The codes are TensorFlow's.
      return block.origins.At(row).Blame(absl::Status(
          sizes.size() == limits.size() ? absl::StatusCode::kDataLoss
                                        : absl::StatusCode::kInvalidArgument,
          absl::StrCat(
              "component ", index, " has shape ", TensorShape(sizes).ToString(),
              ", which cannot be padded to ", TensorShape(limits).ToString())));
    }
  }
  return TensorShape(dims);
}

void Padder::Fill(const IteratorContext& context, size_t index,
                  absl::Span<const RowBlock> blocks, Tensor& batch) const {
  DispatchBySize(batch.dtype(), [&]<typename T>() {
    const Sizes padded = batch.shape().dims().subspan(1);
    const int64_t width = batch.size() / batch.dim(0);
    const T padding = paddings_[index].bits<T>()[0];
    // Short sequences are the usual case. One long fill is cheaper for them
    // than many whose lengths cannot be predicted.
    const bool prefilled = padded.size() == 1 && width <= kMaxPrefilledLength;
    const auto copy = [&](int64_t begin, int64_t end) {
      T* to = batch.mutable_bits<T>().data() + begin * width;
      if (prefilled) std::fill_n(to, (end - begin) * width, padding);
      for (const RowBlock* block = blocks.data(); end > 0;
           begin -= block->size, end -= block++->size) {
        if (begin >= block->size) continue;
        RowCursor cursor(block->columns[index]);
        int64_t row = std::max<int64_t>(begin, 0);
        const T* from = cursor.Data<T>(row);
        for (; row < std::min(end, block->size); ++row) {
          const Sizes sizes = cursor.SizesOf(row);
          if (prefilled) {
            std::copy_n(std::exchange(from, from + sizes[0]), sizes[0], to);
            to += width;
          } else {
            CopyPadded(from, sizes, to, padded, width, padding);
          }
        }
      }
    };
    if (parallel_copy_ && batch.byte_size() >= kMinSplitBytes) {
      SplitCopy(context, batch.dim(0), width * sizeof(T), copy);
    } else {
      copy(0, batch.dim(0));
    }
  });
}

absl::Status Padder::Pad(const IteratorContext& context, ElementRun& run,
                         Element& batch) const {
  batch.origin = run.origin();
  batch.components.resize(shapes_.size());
  for (size_t i = 0; i < shapes_.size(); ++i) {
    HR_ASSIGN_OR_RETURN(TensorShape shape,
                        ShapeOf(i, run.size(), run.blocks()));
    Tensor& padded = batch.components[i];
    HR_ASSIGN_OR_RETURN(
        padded, Tensor::Allocate(paddings_[i].dtype(), std::move(shape)));
    if (padded.size() > 0) Fill(context, i, run.blocks(), padded);
  }
  run.Start(0);
  return absl::OkStatus();
}

}  // namespace headrace
