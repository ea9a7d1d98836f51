#include "headrace/kernels/parsing/example_parser.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

bool IsPadded(const TensorShape& shape) {
  return shape.rank() > 0 && shape.dim(0) == kUnknownDim;
}

absl::Status CheckDenseFeature(const TensorShape& shape,
                               const TensorShape& default_shape) {
  const bool padded = IsPadded(shape);
  if (!shape.has_rank() || shape.Subshape(padded).num_elements() <= 0) {
    return InvalidArgument(
        "a dense feature's sizes must be known and "
        "positive, apart from the first, but they are ",
        shape);
  }
  const int64_t default_size = default_shape.num_elements();
  if (default_size < 0) return absl::OkStatus();
  if (padded && default_size != 1) {
    return InvalidArgument("a feature of shape ", shape,
                           " is padded with one value, but its default has "
                           "shape ",
                           default_shape);
  }
  if (!padded && default_size != 0 && default_shape != shape) {
    return InvalidArgument("a feature has shape ", shape,
                           ", but its default has shape ", default_shape);
  }
  return absl::OkStatus();
}

}  // namespace

std::string Records::Where(int64_t row) const {
  if (row < 0) return "";
  std::string text = batched() ? absl::StrCat(" in row ", row) : "";
  if (row < names_.size()) {
    absl::StrAppend(&text, " of '",
                    absl::Utf8SafeCEscape(names_.flat<String>()[row]), "'");
  }
  return text;
}

absl::Status Records::NotParsable(int64_t row, std::string_view message) const {
  const std::string_view record = (*this)[row];
  return AtRow(InvalidArgument("the record", Where(row),
                               " is not a serialized ", message, "; it has ",
                               record.size(), " bytes and starts with \"",
                               absl::CHexEscape(record.substr(0, 24)), "\""),
               batched() ? row : -1, size());
}

absl::Status Records::Blame(const absl::Status& status, std::string_view noun,
                            std::string_view key, int64_t row) const {
  if (!absl::IsInvalidArgument(status)) return status;
  return AtRow(
      Annotate(status, absl::StrCat(noun, " '", absl::Utf8SafeCEscape(key), "'",
                                    Where(row), " ")),
      batched() ? row : -1, size());
}

FeatureLayout::FeatureLayout(const Node& node, std::string_view prefix) {
  const auto input = [&](std::string_view name) {
    return node.input_range(absl::StrCat(prefix, name));
  };
  const auto output = [&](std::string_view name) {
    return node.output_range(absl::StrCat(prefix, name));
  };
  sparse_keys = input("sparse_keys").begin;
  dense_keys = input("dense_keys").begin;
  ragged_keys = input("ragged_keys").begin;
  dense_defaults = input("dense_defaults");
  sparse_indices = output("sparse_indices");
  sparse_values = output("sparse_values");
  sparse_shapes = output("sparse_shapes");
  dense_values = output("dense_values");
  ragged_values = output("ragged_values");
  ragged_row_splits = output("ragged_row_splits");
  dense_shapes = node.attr(absl::StrCat(prefix, "dense_shapes")).list();
  if (const AttrValue* unused = node.attrs().Find("unused_keys")) {
    unused_keys = unused->list();
  }
}

bool FeatureLayout::IsUnused(std::string_view key) const {
  return std::ranges::any_of(
      unused_keys, [&](const AttrValue& unused) { return unused.s() == key; });
}

absl::Status CheckKeyCount(const InferenceContext& c, int index, int count,
                           std::string_view kind) {
  const int64_t given = c.input(index).num_elements();
  if (given < 0 || given == count) return absl::OkStatus();
  return InvalidArgument("there are ", count, " ", kind, " features, but ",
                         given, " keys for them");
}

absl::Status InferFeatureShapes(InferenceContext& c,
                                const FeatureLayout& layout) {
  HR_ASSIGN_OR_RETURN(const TensorShape batch, c.WithRankAtMost(0, 1));
  if (const int64_t names = c.input(1).num_elements();
      names > 0 && batch.is_fully_defined() && names != batch.num_elements()) {
    return InvalidArgument("there are ", batch.num_elements(), " records, but ",
                           names, " names for them");
  }
  const int num_sparse = layout.sparse_values.size;
  const int num_dense = layout.dense_values.size;
  const int num_ragged = layout.ragged_values.size;
  if (layout.sparse_indices.size != num_sparse ||
      std::ssize(layout.dense_shapes) != num_dense ||
      layout.ragged_row_splits.size != num_ragged) {
    return InvalidArgument("the attributes disagree on the number of features");
  }
  HR_RETURN_IF_ERROR(
      CheckKeyCount(c, layout.sparse_keys, num_sparse, "sparse"));
  HR_RETURN_IF_ERROR(CheckKeyCount(c, layout.dense_keys, num_dense, "dense"));
  HR_RETURN_IF_ERROR(
      CheckKeyCount(c, layout.ragged_keys, num_ragged, "ragged"));

  const int64_t sparse_rank = AddDims(batch.rank(), 1);
  for (int i = 0; i < num_sparse; ++i) {
    c.set_output(layout.sparse_indices.begin + i, {kUnknownDim, sparse_rank});
    c.set_output(layout.sparse_values.begin + i, {kUnknownDim});
    c.set_output(layout.sparse_shapes.begin + i, {sparse_rank});
  }
  const Tensor* dense_keys = c.input_constant(layout.dense_keys);
  if (dense_keys == nullptr && !layout.unused_keys.empty()) {
    return InvalidArgument("with unused_keys, dense_keys must be a constant");
  }
  for (int i = 0; i < num_dense; ++i) {
    const TensorShape& shape = layout.dense_shapes[i].shape();
    HR_RETURN_IF_ERROR(
        CheckDenseFeature(shape, c.input(layout.dense_defaults.begin + i)));
    const bool unused =
        dense_keys != nullptr && layout.IsUnused(dense_keys->flat<String>()[i]);
    c.set_output(layout.dense_values.begin + i,
                 unused ? TensorShape{0} : batch.Concatenate(shape));
  }
  for (int i = 0; i < num_ragged; ++i) {
    c.set_output(layout.ragged_values.begin + i, {kUnknownDim});
    c.set_output(layout.ragged_row_splits.begin + i,
                 {AddDims(batch.num_elements(), 1)});
  }
  return absl::OkStatus();
}

bool HasFixedConfiguration(const Node& node) {
  return node.input(0).shape().has_rank() &&
         std::ranges::all_of(node.inputs().subspan(1), [](const Output& input) {
           return input.constant() != nullptr;
         });
}

ExampleParser::ExampleParser(const KernelContext& ctx,
                             const FeatureLayout& layout)
    : layout_(layout) {
  using Form = VariableFeature::Form;
  const auto slot = [&](int keys, int i) {
    return finder_.AddKey(ctx.input(keys).flat<String>()[i]);
  };
  const auto dtype = [&](ArgRange outputs, int i) {
    return ctx.node().output(outputs.begin + i).spec.dtype;
  };
  for (int i = 0; i < layout.dense_values.size; ++i) {
    const TensorShape& shape = layout.dense_shapes[i].shape();
    if (IsPadded(shape)) {
      variable_.push_back({Form::kPadded, i, slot(layout.dense_keys, i),
                           dtype(layout.dense_values, i),
                           shape.Subshape(1).num_elements()});
    } else {
      fixed_.push_back({slot(layout.dense_keys, i),
                        dtype(layout.dense_values, i), shape,
                        shape.num_elements(), layout.dense_defaults.begin + i,
                        layout.dense_values.begin + i, shape.is_scalar()});
    }
  }
  for (int i = 0; i < layout.sparse_values.size; ++i) {
    variable_.push_back({Form::kSparse, i, slot(layout.sparse_keys, i),
                         dtype(layout.sparse_values, i)});
  }
  for (int i = 0; i < layout.ragged_values.size; ++i) {
    variable_.push_back({Form::kRagged, i, slot(layout.ragged_keys, i),
                         dtype(layout.ragged_values, i)});
  }
  for (FixedFeature& feature : fixed_) {
    feature.unused = layout.IsUnused(finder_.key(feature.slot));
  }
  for (VariableFeature& feature : variable_) {
    feature.unused = layout.IsUnused(finder_.key(feature.slot));
  }
}

absl::Status ExampleParser::AllocateFixed(KernelContext& ctx,
                                          const Records& records) {
  const bool batched = records.batched();
  for (FixedFeature& feature : fixed_) {
    feature.out = &ctx.output(feature.output);
    feature.fallback = &ctx.input(feature.default_input);
    if (feature.unused) {
      HR_RETURN_IF_ERROR(ctx.Allocate(feature.output, {0}).status());
      continue;
    }
    if (feature.is_scalar && !batched) continue;  // ReadLone makes it.
    HR_RETURN_IF_ERROR(
        ctx.Allocate(feature.output, records.Shape(feature.shape)).status());
  }
  return absl::OkStatus();
}

template <typename T>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool ExampleParser::ReadLone(
    const String& record, bool batched, const FixedFeature& feature,
    int64_t row) const {
  Tensor& out = *feature.out;
  const std::string_view found = finder_.found(feature.slot);
  if (feature.unused) {
    T value = {};
    return found.empty() ? feature.fallback->size() != 0
                         : ReadLoneValue(record, found, value);
  }
  if (feature.is_scalar && !batched) out.SetScalar(T());
  T& value = out.mutable_flat<T>()[row];
  if (!found.empty()) return ReadLoneValue(record, found, value);
  const Tensor& fallback = *feature.fallback;
  if (fallback.size() == 0) return false;
  value = fallback.scalar<T>();
  return true;
}

absl::Status ExampleParser::ReadFixed(const String& record,
                                      const FixedFeature& feature,
                                      int64_t row) const {
  Tensor& out = *feature.out;
  const std::string_view found = finder_.found(feature.slot);
  if (found.empty()) {
    const Tensor& fallback = *feature.fallback;
    if (fallback.size() == 0) {
      return InvalidArgument("is missing, and has no default value");
    }
    if (feature.unused) return absl::OkStatus();
    CopyElements(fallback, 0, out, row * feature.size, feature.size);
    return absl::OkStatus();
  }
  ValueList list;
  HR_RETURN_IF_ERROR(list.Open(record, found, feature.dtype));
  if (list.size() != feature.size) {
    return InvalidArgument("has ", list.size(), " values, but shape ",
                           feature.shape, " needs ", feature.size);
  }
  return feature.unused ? list.Check(feature.dtype)
                        : list.CopyTo(out, row * feature.size);
}

absl::Status ExampleParser::OpenVariable(const String& record, int64_t row,
                                         VariableFeature& feature) const {
  ValueList& list = feature.rows[row];
  HR_RETURN_IF_ERROR(
      list.Open(record, finder_.found(feature.slot), feature.dtype));
  if (feature.step != 1 && list.size() % feature.step != 0) {
    return InvalidArgument("has ", list.size(), " values, but shape ",
                           layout_.dense_shapes[feature.index].shape(),
                           " needs a multiple of ", feature.step);
  }
  return absl::OkStatus();
}

absl::Status ExampleParser::OutputPadded(KernelContext& ctx,
                                         const Records& records,
                                         const VariableFeature& feature) const {
  const int64_t width = LargestSize(feature.rows);
  TensorShape shape = layout_.dense_shapes[feature.index].shape();
  shape.set_dim(0, width / feature.step);
  HR_ASSIGN_OR_RETURN(Tensor * out,
                      ctx.Allocate(layout_.dense_values.begin + feature.index,
                                   records.Shape(shape)));
  const Tensor& padding =
      ctx.input(layout_.dense_defaults.begin + feature.index);
  int64_t offset = 0;
  for (const ValueList& list : feature.rows) {
    HR_RETURN_IF_ERROR(list.CopyTo(*out, offset));
    if (list.size() < width) {
      FillElements(padding, *out, offset + list.size(), width - list.size());
    }
    offset += width;
  }
  return absl::OkStatus();
}

absl::Status ExampleParser::OutputSparseShape(
    KernelContext& ctx, const Records& records,
    const VariableFeature& feature) const {
  const int rank = records.batched() ? 2 : 1;
  HR_ASSIGN_OR_RETURN(absl::Span<int64_t> shape,
                      ctx.Allocate<int64_t>(
                          layout_.sparse_shapes.begin + feature.index, {rank}));
  shape.front() = records.size();
  shape.back() = LargestSize(feature.rows);
  return absl::OkStatus();
}

absl::Status ExampleParser::OutputSparse(KernelContext& ctx,
                                         const Records& records,
                                         const VariableFeature& feature) const {
  const int rank = records.batched() ? 2 : 1;
  HR_ASSIGN_OR_RETURN(
      absl::Span<int64_t> indices,
      ctx.Allocate<int64_t>(layout_.sparse_indices.begin + feature.index,
                            {TotalSize(feature.rows), rank}));
  int64_t* index = indices.data();
  for (int64_t row = 0; row < records.size(); ++row) {
    for (int64_t i = 0; i < feature.rows[row].size(); ++i) {
      if (rank == 2) *index++ = row;
      *index++ = i;
    }
  }
  HR_RETURN_IF_ERROR(OutputSparseShape(ctx, records, feature));
  return OutputValues(ctx, layout_.sparse_values.begin + feature.index,
                      feature.rows);
}

absl::Status ExampleParser::OutputUnused(KernelContext& ctx,
                                         const Records& records,
                                         const VariableFeature& feature) const {
  using Form = VariableFeature::Form;
  for (const ValueList& list : feature.rows) {
    HR_RETURN_IF_ERROR(list.Check(feature.dtype));
  }
  const auto make = [&](ArgRange outputs, TensorShape shape) {
    return ctx.Allocate(outputs.begin + feature.index, std::move(shape))
        .status();
  };
  if (feature.form == Form::kPadded) return make(layout_.dense_values, {0});
  if (feature.form == Form::kRagged) {
    HR_RETURN_IF_ERROR(make(layout_.ragged_values, {0}));
    return OutputRowSplits(ctx, layout_.ragged_row_splits.begin + feature.index,
                           feature.rows);
  }
  HR_RETURN_IF_ERROR(
      make(layout_.sparse_indices, {0, records.batched() ? 2 : 1}));
  HR_RETURN_IF_ERROR(make(layout_.sparse_values, {0}));
  return OutputSparseShape(ctx, records, feature);
}

absl::Status ExampleParser::OutputVariable(
    KernelContext& ctx, const Records& records,
    const VariableFeature& feature) const {
  using Form = VariableFeature::Form;
  if (feature.unused) return OutputUnused(ctx, records, feature);
  if (feature.form == Form::kPadded) return OutputPadded(ctx, records, feature);
  if (feature.form == Form::kSparse) return OutputSparse(ctx, records, feature);
  HR_RETURN_IF_ERROR(OutputRowSplits(
      ctx, layout_.ragged_row_splits.begin + feature.index, feature.rows));
  return OutputValues(ctx, layout_.ragged_values.begin + feature.index,
                      feature.rows);
}

absl::Status ExampleParser::Parse(KernelContext& ctx,
                                  std::string_view message) {
  const Records records(ctx);
  const auto blame = [&](const absl::Status& status, int slot, int64_t row) {
    return records.Blame(status, "feature", finder_.key(slot), row);
  };
  const bool batched = records.batched();
  HR_RETURN_IF_ERROR(AllocateFixed(ctx, records));
  for (VariableFeature& feature : variable_) {
    feature.rows.resize(records.size());
  }

  for (int64_t row = 0; row < records.size(); ++row) {
    const String& record = records[row];
    if (!finder_.Scan(record)) return records.NotParsable(row, message);
    for (const FixedFeature& feature : fixed_) {
      if (feature.size == 1 &&
          (feature.dtype == DataType::kString
               ? ReadLone<String>(record, batched, feature, row)
           : feature.dtype == DataType::kFloat32
               ? ReadLone<float>(record, batched, feature, row)
               : ReadLone<int64_t>(record, batched, feature, row))) {
        continue;
      }
      const absl::Status status = ReadFixed(record, feature, row);
      if (!status.ok()) return blame(status, feature.slot, row);
    }
    for (VariableFeature& feature : variable_) {
      const absl::Status status = OpenVariable(record, row, feature);
      if (!status.ok()) return blame(status, feature.slot, row);
    }
  }
  for (const VariableFeature& feature : variable_) {
    const absl::Status status = OutputVariable(ctx, records, feature);
    if (!status.ok()) return blame(status, feature.slot, -1);
  }
  return absl::OkStatus();
}

}  // namespace headrace
