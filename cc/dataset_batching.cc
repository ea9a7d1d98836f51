// The methods of Dataset that make batches and take them apart.

#include <algorithm>
#include <utility>
#include <vector>

#include "headrace/cc/dataset.h"
#include "headrace/cc/internal/composing.h"
#include "headrace/cc/ops.h"
#include "headrace/cc/ragged.h"
#include "headrace/cc/raw_ops.h"

namespace headrace::data {

namespace {

// A scalar for each component, from `given` or else zeros.
Values Padding(const ElementSpec& element, const Values& given) {
  if (element.empty()) return {InvalidArgument("nothing to pad")};
  if (!given.empty() && given.size() != element.size()) {
    return {InvalidArgument("there are ", given.size(), " padding values for ",
                            element.size(), " components")};
  }
  Values scalars;
  for (size_t i = 0; i < element.size(); ++i) {
    scalars.push_back(given.empty() ? Zero(element[i].dtype)
                                    : given[i].As(element[i].dtype));
  }
  return scalars;
}

// A vector of sizes for each component, from `given` or else its own. The sizes
// that are left open become `open`.
Values PaddedShapes(const ElementSpec& element, std::vector<TensorShape> given,
                    const Value& open = int64_t{-1}) {
  for (size_t i = given.empty() ? 0 : element.size(); i < element.size(); ++i)
    given.push_back(element[i].shape);
  Values vectors;
  for (const TensorShape& shape : given) {
    if (!shape.has_rank())
      return {InvalidArgument("the rank of a component is unknown")};
    const Value sizes = Tensor::Vector<int64_t>(shape.dims());
    vectors.push_back(raw::SelectV2(sizes < 0, open, sizes));
  }
  return vectors;
}

// The last axis whose size is not known, or -1.
int LastOpenAxis(const TensorShape& shape) {
  int axis = shape.rank() - 1;
  while (axis >= 0 && shape.dim(axis) != kUnknownDim) --axis;
  return std::max(axis, -1);
}

}  // namespace

Dataset Dataset::Batch(const Value& size, bool drop_remainder) const {
  return Dataset(raw::BatchDatasetV2(value_, size, drop_remainder));
}

Dataset Dataset::PaddedBatch(const Value& size,
                             const PaddingOptions& options) const {
  return Derive(*this, [&](const ElementSpec& element) {
    return raw::PaddedBatchDatasetV2(
        value_, size, PaddedShapes(element, options.shapes),
        Padding(element, options.values), options.drop_remainder);
  });
}

Dataset Dataset::RaggedBatch(const Value& size, bool drop_remainder) const {
  const auto to_rows = [](Values element) {
    for (Value& part : element) {
      const int axis = LastOpenAxis(part.graph()->spec().shape);
      if (axis >= 0) part = Ragged::FromDense(part, axis).AsComponent();
    }
    return element;
  };
  return Map(to_rows).Batch(size, drop_remainder);
}

Dataset Dataset::SparseBatch(const Value& size,
                             const TensorShape& row_shape) const {
  return Derive(*this, [&](const ElementSpec& element) -> Value {
    if (element.size() != 1 || !row_shape.has_rank()) {
      return InvalidArgument(
          "a sparse batch needs one component, and a row_shape of known rank");
    }
    return Dataset(raw::DenseToSparseBatchDataset(
                       value_, size, Tensor::Vector<int64_t>(row_shape.dims())))
        .Map([&](const Value& packed) -> Values {
          const auto [indices, values, shape] =
              raw::DeserializeSparse(packed, element[0].dtype);
          return {indices, values, shape};
        });
  });
}

Dataset Dataset::Unbatch() const {
  return Dataset(raw::UnbatchDataset(value_));
}

Dataset Dataset::Rebatch(const Value& size, bool drop_remainder) const {
  return Dataset(raw::RebatchDatasetV2(value_, size, drop_remainder));
}

Dataset Dataset::BucketBySequenceLength(const Fn& length,
                                        const std::vector<int64_t>& boundaries,
                                        const std::vector<int64_t>& batch_sizes,
                                        const BucketOptions& options) const {
  if (batch_sizes.size() != boundaries.size() + 1 ||
      !std::ranges::is_sorted(boundaries)) {
    return Dataset(InvalidArgument(
        "the boundaries must rise, and be one fewer than the batch sizes"));
  }
  const Value limits = Tensor::Vector<int64_t>(boundaries);
  const auto bucket_of = [&](const Values& element) {
    return raw::Sum(Cast(IntegerOf(length, element, "a length") >= limits,
                         DataType::kInt64),
                    0);
  };
  const auto size_of = [&](const Value& bucket) {
    return raw::GatherV2(Tensor::Vector<int64_t>(batch_sizes), bucket, 0);
  };
  const auto to_batch = [&](const Value& bucket, const Dataset& window) {
    if (!options.pad_to_boundary)
      return window.PaddedBatch(size_of(bucket), options.padding);
    raw::Assert(
        bucket < boundaries.size(),
        {"every length must be below the last of the boundaries", limits});
    return Derive(window, [&](const ElementSpec& element) {
      return raw::PaddedBatchDatasetV2(
          window, size_of(bucket),
          PaddedShapes(element, options.padding.shapes,
                       raw::GatherV2(limits, bucket, 0) - 1),
          Padding(element, options.padding.values),
          options.padding.drop_remainder);
    });
  };
  // A bucket's elements need not be neighbours, so ranks may each fill their
  // own.
  return GroupWindows(*this, bucket_of, to_batch, size_of, {{"_separable", 1}});
}

Dataset Dataset::BatchBySize(const Fn& size, const Value& max_size,
                             const Values& padding,
                             const Value& max_wait) const {
  return Derive(*this, [&](const ElementSpec& element) {
    return OpCall("_BatchBySizeDataset",
                  {Value(WithSizes(*this, size)), max_size, max_wait,
                   PaddedShapes(element, {}), Padding(element, padding)},
                  {})
        .first();
  });
}

Dataset Dataset::Pack(const std::vector<int64_t>& lengths,
                      const PackOptions& options) const {
  const std::string mode =
      options.mode.value_or(lengths.size() == 1 ? "split" : "first_fit");
  return Derive(*this, [&](const ElementSpec& element) {
    return Apply("_PackDataset",
                 Join({value_}, Padding(element, options.padding)),
                 {{"lengths", AttrValue::ListOf(lengths)},
                  {"mode", mode},
                  {"overlong", options.overlong},
                  {"open_rows", options.open_rows},
                  {"drop_remainder", options.drop_remainder}});
  });
}

}  // namespace headrace::data
