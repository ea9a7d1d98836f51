#include "headrace/kernels/parsing/feature_list_parser.h"

#include <algorithm>

#include "headrace/framework/tensor_util.h"

namespace headrace {

FeatureListLayout::FeatureListLayout(const Node& node)
    : sparse_keys(node.input_range("feature_list_sparse_keys").begin),
      dense_keys(node.input_range("feature_list_dense_keys").begin),
      ragged_keys(node.input_range("feature_list_ragged_keys").begin),
      dense_may_be_missing(
          node.input_range("feature_list_dense_missing_assumed_empty").begin),
      sparse_indices(node.output_range("feature_list_sparse_indices")),
      sparse_values(node.output_range("feature_list_sparse_values")),
      sparse_shapes(node.output_range("feature_list_sparse_shapes")),
      dense_values(node.output_range("feature_list_dense_values")),
      dense_lengths(node.output_range("feature_list_dense_lengths")),
      ragged_values(node.output_range("feature_list_ragged_values")),
      ragged_outer_splits(
          node.output_range("feature_list_ragged_outer_splits")),
      ragged_inner_splits(
          node.output_range("feature_list_ragged_inner_splits")),
      dense_shapes(node.attr("feature_list_dense_shapes").list()) {}

absl::Status InferFeatureListShapes(InferenceContext& c,
                                    const FeatureListLayout& layout) {
  const TensorShape& batch = c.input(0);
  const int num_sparse = layout.sparse_values.size;
  const int num_dense = layout.dense_values.size;
  const int num_ragged = layout.ragged_values.size;
  if (layout.sparse_indices.size != num_sparse ||
      layout.dense_lengths.size != num_dense ||
      std::ssize(layout.dense_shapes) != num_dense ||
      layout.ragged_outer_splits.size != num_ragged) {
    return InvalidArgument(
        "the attributes disagree on the number of feature lists");
  }
  HR_RETURN_IF_ERROR(
      CheckKeyCount(c, layout.sparse_keys, num_sparse, "sparse"));
  HR_RETURN_IF_ERROR(CheckKeyCount(c, layout.dense_keys, num_dense, "dense"));
  HR_RETURN_IF_ERROR(
      CheckKeyCount(c, layout.dense_may_be_missing, num_dense, "dense"));
  HR_RETURN_IF_ERROR(
      CheckKeyCount(c, layout.ragged_keys, num_ragged, "ragged"));

  const int64_t sparse_rank = AddDims(batch.rank(), 2);
  for (int i = 0; i < num_sparse; ++i) {
    c.set_output(layout.sparse_indices.begin + i, {kUnknownDim, sparse_rank});
    c.set_output(layout.sparse_values.begin + i, {kUnknownDim});
    c.set_output(layout.sparse_shapes.begin + i, {sparse_rank});
  }
  for (int i = 0; i < num_dense; ++i) {
    const TensorShape& shape = layout.dense_shapes[i].shape();
    if (shape.num_elements() < 0) {
      return InvalidArgument(
          "the shape of a feature list's steps must be known, but is ", shape);
    }
    c.set_output(layout.dense_values.begin + i,
                 batch.Concatenate({kUnknownDim}).Concatenate(shape));
    c.set_output(layout.dense_lengths.begin + i, batch);
  }
  for (int i = 0; i < num_ragged; ++i) {
    c.set_output(layout.ragged_values.begin + i, {kUnknownDim});
    c.set_output(layout.ragged_outer_splits.begin + i,
                 {AddDims(batch.num_elements(), 1)});
    c.set_output(layout.ragged_inner_splits.begin + i, {kUnknownDim});
  }
  return absl::OkStatus();
}

int64_t FeatureListParser::List::longest() const {
  int64_t longest = 0;
  for (int64_t row = 0; row + 1 < std::ssize(ends); ++row) {
    longest = std::max(longest, length(row));
  }
  return longest;
}

FeatureListParser::FeatureListParser(const KernelContext& ctx,
                                     const FeatureListLayout& layout)
    : layout_(layout) {
  const auto add = [&](List::Form form, int keys, ArgRange values) {
    for (int i = 0; i < values.size; ++i) {
      lists_.push_back({form, i,
                        finder_.AddKey(ctx.input(keys).flat<String>()[i]),
                        ctx.node().output(values.begin + i).spec.dtype});
    }
  };
  add(List::Form::kDense, layout.dense_keys, layout.dense_values);
  for (List& list : lists_) {
    list.may_be_missing =
        ctx.input(layout.dense_may_be_missing).flat<bool>()[list.index];
  }
  add(List::Form::kSparse, layout.sparse_keys, layout.sparse_values);
  add(List::Form::kRagged, layout.ragged_keys, layout.ragged_values);
}

absl::Status FeatureListParser::OpenSteps(const String& record,
                                          List& list) const {
  const std::string_view found = finder_.found(list.slot);
  if (found.data() == nullptr && !list.may_be_missing) {
    return InvalidArgument("is missing, and allow_missing is not set");
  }
  const TensorShape* shape = list.form == List::Form::kDense
                                 ? &layout_.dense_shapes[list.index].shape()
                                 : nullptr;
  const int64_t wanted = shape != nullptr ? shape->num_elements() : -1;
  wire::Reader reader(found);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag != wire::Tag(1, wire::kBytes)) continue;
    const int64_t number = std::ssize(list.steps) - list.ends.back();
    ValueList& step = list.steps.emplace_back();
    absl::Status status = step.Open(record, field.payload, list.dtype);
    if (status.ok() && shape != nullptr && step.size() != wanted) {
      status = InvalidArgument("has ", step.size(), " values, but shape ",
                               *shape, " needs ", wanted);
    }
    if (!status.ok()) {
      return Annotate(status, absl::StrCat("at step ", number, " "));
    }
  }
  list.ends.push_back(std::ssize(list.steps));
  return reader.done() ? absl::OkStatus() : InvalidArgument("is malformed");
}

absl::Status FeatureListParser::OutputDense(KernelContext& ctx,
                                            const List& list) const {
  const Records records(ctx);
  const TensorShape& shape = layout_.dense_shapes[list.index].shape();
  const int64_t longest = list.longest();
  HR_ASSIGN_OR_RETURN(
      Tensor * out,
      ctx.Allocate(layout_.dense_values.begin + list.index,
                   records.Shape(TensorShape({longest}).Concatenate(shape))));
  HR_ASSIGN_OR_RETURN(
      absl::Span<int64_t> lengths,
      ctx.Allocate<int64_t>(layout_.dense_lengths.begin + list.index,
                            records.Shape(TensorShape())));
  HR_ASSIGN_OR_RETURN(const Tensor zero, Zeros(list.dtype, TensorShape()));
  const int64_t step_size = shape.num_elements();
  int64_t offset = 0;
  for (int64_t row = 0; row < records.size(); ++row) {
    lengths[row] = list.length(row);
    for (int64_t i = list.ends[row]; i < list.ends[row + 1]; ++i) {
      HR_RETURN_IF_ERROR(list.steps[i].CopyTo(*out, offset));
      offset += step_size;
    }
    const int64_t padding = (longest - lengths[row]) * step_size;
    FillElements(zero, *out, offset, padding);
    offset += padding;
  }
  return absl::OkStatus();
}

absl::Status FeatureListParser::OutputSparse(KernelContext& ctx,
                                             const List& list) const {
  const Records records(ctx);
  const int rank = records.batched() ? 3 : 2;
  HR_ASSIGN_OR_RETURN(
      absl::Span<int64_t> indices,
      ctx.Allocate<int64_t>(layout_.sparse_indices.begin + list.index,
                            {TotalSize(list.steps), rank}));
  int64_t* index = indices.data();
  for (int64_t row = 0; row < records.size(); ++row) {
    for (int64_t step = 0; step < list.length(row); ++step) {
      for (int64_t i = 0; i < list.steps[list.ends[row] + step].size(); ++i) {
        if (records.batched()) *index++ = row;
        *index++ = step;
        *index++ = i;
      }
    }
  }
  HR_ASSIGN_OR_RETURN(
      absl::Span<int64_t> shape,
      ctx.Allocate<int64_t>(layout_.sparse_shapes.begin + list.index, {rank}));
  shape[0] = records.size();
  shape[rank - 2] = list.longest();
  shape[rank - 1] = LargestSize(list.steps);
  return OutputValues(ctx, layout_.sparse_values.begin + list.index,
                      list.steps);
}

absl::Status FeatureListParser::OutputRagged(KernelContext& ctx,
                                             const List& list) const {
  const int outer = layout_.ragged_outer_splits.begin + list.index;
  HR_ASSIGN_OR_RETURN(ctx.output(outer),
                      IndexTensor(ctx.node().output(outer).spec.dtype,
                                  {std::ssize(list.ends)}, list.ends));
  HR_RETURN_IF_ERROR(OutputRowSplits(
      ctx, layout_.ragged_inner_splits.begin + list.index, list.steps));
  return OutputValues(ctx, layout_.ragged_values.begin + list.index,
                      list.steps);
}

absl::Status FeatureListParser::Parse(KernelContext& ctx) {
  const Records records(ctx);
  const auto blame = [&](const absl::Status& status, int slot, int64_t row) {
    return records.Blame(status, "feature list", finder_.key(slot), row);
  };
  for (List& list : lists_) {
    list.steps.clear();
    list.ends.assign(1, 0);
  }
  for (int64_t row = 0; row < records.size(); ++row) {
    if (!finder_.Scan(records[row])) {
      return records.NotParsable(row, "SequenceExample");
    }
    for (List& list : lists_) {
      const absl::Status status = OpenSteps(records[row], list);
      if (!status.ok()) return blame(status, list.slot, row);
    }
  }
  for (const List& list : lists_) {
    const absl::Status status =
        list.form == List::Form::kDense    ? OutputDense(ctx, list)
        : list.form == List::Form::kSparse ? OutputSparse(ctx, list)
                                           : OutputRagged(ctx, list);
    if (!status.ok()) return blame(status, list.slot, -1);
  }
  return absl::OkStatus();
}

}  // namespace headrace
