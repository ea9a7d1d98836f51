// Joining strings.

#include <algorithm>
#include <bitset>
#include <string>
#include <vector>

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/ragged/row_splits.h"
#include "headrace/kernels/strings/elementwise.h"

namespace headrace {
namespace {

// Sets `out` to `part(0)` ... `part(count - 1)`, with separators between them.
template <typename Part>
absl::Status Join(int64_t count, Part part, std::string_view separator,
                  String& out) {
  size_t size = count == 0 ? 0 : (count - 1) * separator.size();
  for (int64_t i = 0; i < count; ++i) size += part(i).size();
  char* bytes = out.Allocate(size);
  if (bytes == nullptr) return ResourceExhausted("out of memory for a string");
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) bytes = std::ranges::copy(separator, bytes).out;
    bytes = std::ranges::copy(part(i), bytes).out;
  }
  return absl::OkStatus();
}

absl::Status StringJoin(KernelContext& ctx, std::string_view separator) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  for (int64_t i = 0; i < out->size(); ++i) {
    const auto part = [&](int index) {
      const Tensor& input = ctx.input(index);
      return input.flat<String>()[BroadcastIndex(input, *out, i)].view();
    };
    HR_RETURN_IF_ERROR(Join(ctx.num_inputs(), part, separator,
                            out->mutable_flat<String>()[i]));
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("StringJoin(inputs: N*string) -> (output: string)")
    .Attr("separator: string = ''")
    .Traits(kElementwise)
    .Shape(BroadcastShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [separator = node.attr("separator").s()](KernelContext& ctx) {
        return StringJoin(ctx, separator);
      };
    });

absl::Status ReduceJoinShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRankAtMost(1, 1).status());
  const TensorShape& input = c.input(0);
  const bool keep_dims = c.attr("keep_dims").b();
  const Tensor* axes = c.input_constant(1);
  if (!input.has_rank()) return absl::OkStatus();
  if (axes == nullptr) {
    if (keep_dims) c.set_output(0, TensorShape::UnknownOfRank(input.rank()));
    return absl::OkStatus();
  }
  std::bitset<kMaxRank> reduced;
  for (const int32_t given : axes->flat<int32_t>()) {
    HR_ASSIGN_OR_RETURN(const int axis, CanonicalAxis(given, input.rank()));
    if (reduced[axis]) return InvalidArgument("axis ", axis, " is given twice");
    reduced[axis] = true;
  }
  TensorShape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis]) shape.AddDim(input.dim(axis));
    if (reduced[axis] && keep_dims) shape.AddDim(1);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

// The offsets of the elements along `axes`, the first of which varies fastest.
// Requires that the tensor is not empty.
std::vector<int64_t> OffsetsAlong(const Tensor& tensor,
                                  absl::Span<const int> axes) {
  std::vector<int64_t> offsets = {0};
  for (const int axis : axes) {
    const int64_t stride = tensor.shape().Subshape(axis + 1).num_elements();
    const size_t count = offsets.size();
    for (int64_t step = 1; step < tensor.dim(axis); ++step) {
      for (size_t i = 0; i < count; ++i) {
        offsets.push_back(offsets[i] + step * stride);
      }
    }
  }
  return offsets;
}

absl::Status ReduceJoin(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  const Tensor& input = ctx.input(0);
  const absl::Span<String> results = out->mutable_flat<String>();
  if (input.size() == 0) {
    std::ranges::fill(results, String());
    return absl::OkStatus();
  }
  std::vector<int> reduced;
  for (const int axis : ctx.input(1).flat<int32_t>()) {
    reduced.push_back(axis < 0 ? axis + input.rank() : axis);
  }
  std::vector<int> kept;
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(reduced, axis) == 0) kept.push_back(axis);
  }
  const std::vector<int64_t> starts = OffsetsAlong(input, kept);
  const std::vector<int64_t> offsets = OffsetsAlong(input, reduced);
  const std::string& separator = ctx.attr("separator").s();
  for (size_t i = 0; i < results.size(); ++i) {
    const auto part = [&](int64_t index) {
      return input.flat<String>()[starts[i] + offsets[index]].view();
    };
    HR_RETURN_IF_ERROR(Join(offsets.size(), part, separator, results[i]));
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "ReduceJoin(inputs: string, reduction_indices: int32) -> (output: string)")
    .Attr("keep_dims: bool = false")
    .Attr("separator: string = ''")
    .Shape(ReduceJoinShape)
    .Batching(batching::AlongAxes<0, 1>)
    .Compute(ReduceJoin);

absl::Status SegmentJoinShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(2, 0).status());
  const std::optional<int64_t> count = c.input_int(2);
  if (count.value_or(0) < 0) {
    return InvalidArgument("num_segments must not be negative, got ", *count);
  }
  const TensorShape& data = c.input(0);
  const TensorShape& ids = c.input(1);
  if (!data.has_rank() || !ids.has_rank()) return absl::OkStatus();
  if (ids.rank() > data.rank() ||
      !data.Subshape(0, ids.rank()).IsCompatibleWith(ids)) {
    return InvalidArgument("the shape of inputs, ", data,
                           ", must start with that of segment_ids, ", ids);
  }
  c.set_output(0, TensorShape({count.value_or(kUnknownDim)})
                      .Concatenate(data.Subshape(ids.rank())));
  return absl::OkStatus();
}

absl::Status UnsortedSegmentJoin(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  const TensorShape::Dims ids = IndexVector(ctx.input(1));
  std::vector<std::pair<int64_t, int64_t>> members;  // Segment and row.
  for (const int64_t id : ids) {
    if (id < 0 || id >= out->dim(0)) {
      return InvalidArgument("segment id ", id, " is not in [0, ", out->dim(0),
                             ")");
    }
    members.emplace_back(id, members.size());
  }
  if (out->size() == 0) return absl::OkStatus();
  std::ranges::sort(members);

  const std::string& separator = ctx.attr("separator").s();
  const absl::Span<const String> data = ctx.input(0).flat<String>();
  const int64_t width = out->size() / out->dim(0);
  String* result = out->mutable_flat<String>().data();
  size_t end = 0;
  for (int64_t segment = 0; segment < out->dim(0); ++segment) {
    const size_t begin = end;
    while (end < members.size() && members[end].first == segment) ++end;
    for (int64_t column = 0; column < width; ++column) {
      size_t first = begin;
      const auto part = [&](int64_t i) {
        return data[members[first + i].second * width + column].view();
      };
      // As in TensorFlow, no separator follows the empty strings at the start.
      while (first < end && part(0).empty()) ++first;
      HR_RETURN_IF_ERROR(Join(end - first, part, separator, *result++));
    }
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, "
    "num_segments: Tnumsegments) -> (output: string)")
    .Attr("separator: string = ''")
    .Attr("Tindices: index")
    .Attr("Tnumsegments: index = int32")
    .Shape(SegmentJoinShape)
    .Compute(UnsortedSegmentJoin);

// With padding, the size of the n-grams grows as the square of their width.
constexpr int64_t kMaxNGramWidth = 1 << 12;

absl::Status NGramsShape(InferenceContext& c) {
  for (const int64_t width : c.attr("ngram_widths").ints()) {
    if (width < 1 || width > kMaxNGramWidth) {
      return InvalidArgument("an n-gram's width must be between 1 and ",
                             kMaxNGramWidth, ", not ", width);
    }
  }
  if (const int64_t width = c.attr("pad_width").i(); width > kMaxNGramWidth) {
    return InvalidArgument("the padding's width must be at most ",
                           kMaxNGramWidth, ", not ", width);
  }
  HR_ASSIGN_OR_RETURN(TensorShape splits, c.WithRank(1, 1));
  c.set_output(0, {kUnknownDim});
  c.set_output(1, std::move(splits));
  return c.WithRank(0, 1).status();
}

class NGrams {
 public:
  explicit NGrams(const Node& node)
      : separator_(node.attr("separator").s()),
        left_pad_(node.attr("left_pad").s()),
        right_pad_(node.attr("right_pad").s()),
        widths_(node.attr("ngram_widths").ints()),
        pad_width_(node.attr("pad_width").i()),
        preserve_short_(node.attr("preserve_short_sequences").b()) {}

  absl::Status operator()(KernelContext& ctx) const {
    HR_RETURN_IF_ERROR(ctx.InferShapes().status());
    const absl::Span<const String> data = ctx.input(0).flat<String>();
    HR_ASSIGN_OR_RETURN(const RowSplits splits,
                        RowSplits::Of(ctx.input(1), data.size()));
    std::vector<String> grams;
    std::vector<int64_t> gram_splits(splits.num_rows() + 1);
    // As in TensorFlow, there are no n-grams of padding unless there is data.
    for (int64_t row = 1; row <= splits.num_rows() && !data.empty(); ++row) {
      const int64_t begin = splits[row - 1];
      HR_RETURN_IF_ERROR(
          AddRow(data.subspan(begin, splits[row] - begin), grams));
      gram_splits[row] = grams.size();
    }
    ctx.set_output(0, Tensor::Vector<String>(grams));
    HR_ASSIGN_OR_RETURN(
        ctx.output(1),
        IndexTensor(ctx.input(1).dtype(), ctx.input(1).shape(), gram_splits));
    return absl::OkStatus();
  }

 private:
  absl::Status AddRow(absl::Span<const String> words,
                      std::vector<String>& grams) const {
    const size_t before = grams.size();
    for (const int64_t width : widths_) {
      const int64_t pad =
          pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1);
      HR_RETURN_IF_ERROR(AddGrams(words, width, pad, grams));
    }
    if (!preserve_short_ || grams.size() > before || words.empty()) {
      return absl::OkStatus();
    }
    const int64_t pad = std::max<int64_t>(pad_width_, 0);
    return AddGrams(words, words.size() + 2 * pad, pad, grams);
  }

  absl::Status AddGrams(absl::Span<const String> words, int64_t width,
                        int64_t pad, std::vector<String>& grams) const {
    const int64_t size = words.size();
    for (int64_t first = -pad; first + width <= size + pad; ++first) {
      const auto part = [&](int64_t i) -> std::string_view {
        if (first + i < 0) return left_pad_;
        return first + i < size ? words[first + i].view() : right_pad_;
      };
      HR_RETURN_IF_ERROR(Join(width, part, separator_, grams.emplace_back()));
    }
    return absl::OkStatus();
  }

  std::string separator_;
  std::string left_pad_;
  std::string right_pad_;
  std::vector<int64_t> widths_;
  int64_t pad_width_;  // Negative for as much as each width can use.
  bool preserve_short_;
};

HR_REGISTER_OP(
    "StringNGrams(data: string, data_splits: Tsplits) -> "
    "(ngrams: string, ngrams_splits: Tsplits)")
    .Attr("separator: string")
    .Attr("ngram_widths: list(int)")
    .Attr("left_pad: string")
    .Attr("right_pad: string")
    .Attr("pad_width: int")
    .Attr("preserve_short_sequences: bool")
    .Attr("Tsplits: index = int64")
    .Shape(NGramsShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return NGrams(node);
    });

}  // namespace
}  // namespace headrace
