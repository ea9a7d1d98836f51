#include "headrace/kernels/data/padder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/data/batch_util.h"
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
  return BatchedElement(c, std::move(element));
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

absl::StatusOr<Tensor> Padder::Pad(
    const IteratorContext& context, size_t index, absl::Span<const Row> rows,
    absl::FunctionRef<Origin(int64_t row)> origin_of) const {
  const Sizes limits = shapes_[index].flat<int64_t>();
  TensorShape::Dims dims = {std::ssize(rows)};
  dims.insert(dims.end(), limits.begin(), limits.end());
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    const Sizes sizes = rows[row].sizes;
    bool fits = sizes.size() == limits.size();
    for (size_t axis = 0; fits && axis < sizes.size(); ++axis) {
      fits = limits[axis] == kUnknownDim || sizes[axis] <= limits[axis];
      dims[axis + 1] = std::max(dims[axis + 1], sizes[axis]);
    }
    if (ABSL_PREDICT_TRUE(fits)) continue;
    // The codes are TensorFlow's.
    return origin_of(row).Blame(absl::Status(
        sizes.size() == limits.size() ? absl::StatusCode::kDataLoss
                                      : absl::StatusCode::kInvalidArgument,
        absl::StrCat(
            "component ", index, " has shape ", TensorShape(sizes).ToString(),
            ", which cannot be padded to ", TensorShape(limits).ToString())));
  }
  HR_ASSIGN_OR_RETURN(Tensor batch, Tensor::Allocate(paddings_[index].dtype(),
                                                     TensorShape(dims)));
  if (batch.size() == 0) return batch;
  DispatchBySize(batch.dtype(), [&]<typename T>() {
    const Sizes padded = batch.shape().dims().subspan(1);
    const int64_t block = batch.size() / batch.dim(0);
    const T padding = paddings_[index].bits<T>()[0];
    T* const first = batch.mutable_bits<T>().data();
    const auto copy = [&](int64_t begin, int64_t end) {
      T* to = first + begin * block;
      // Short sequences are the usual case. One long fill is cheaper for them
      // than many whose lengths cannot be predicted.
      const bool prefilled = padded.size() == 1 && block <= kMaxPrefilledLength;
      if (prefilled) std::fill_n(to, (end - begin) * block, padding);
      for (const Row& row : rows.subspan(begin, end - begin)) {
        const T* from = reinterpret_cast<const T*>(row.data);
        if (prefilled) {
          std::copy_n(from, row.sizes[0], to);
          to += block;
        } else {
          CopyPadded(from, row.sizes, to, padded, block, padding);
        }
      }
    };
    if (parallel_copy_ && batch.byte_size() >= kMinSplitBytes) {
      SplitCopy(context, std::ssize(rows), block * sizeof(T), copy);
    } else {
      copy(0, std::ssize(rows));
    }
  });
  return batch;
}

}  // namespace headrace
