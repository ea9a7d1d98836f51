// Splitting strings. The pieces share the buffers of the strings they are from.

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"

namespace headrace {
namespace {

// The pieces of a tensor's strings.
class Pieces : public KernelScratch {
 public:
  // Calls `split(text)`, which adds the pieces, for each string.
  template <typename Split>
  void Reset(const Tensor& input, Split split) {
    pieces_.clear();
    row_splits_.assign(1, 0);
    for (const String& text : input.flat<String>()) {
      split(text.view());
      row_splits_.push_back(pieces_.size());
    }
  }

  // Python's str.split. A negative `max_splits` is no limit.
  void AddSeparated(std::string_view text, std::string_view separator,
                    int64_t max_splits);
  void AddWords(std::string_view text, int64_t max_splits);
  // Splits at any of `delimiters`, or if there are none after every byte.
  void AddDelimited(std::string_view text, std::string_view delimiters,
                    bool skip_empty);

  absl::Status OutputRagged(KernelContext& ctx) const;
  absl::Status OutputSparse(KernelContext& ctx) const;

 private:
  absl::Status OutputValues(KernelContext& ctx, int output) const;

  std::vector<std::string_view> pieces_;
  std::vector<int64_t> row_splits_;
};

void Pieces::AddSeparated(std::string_view text, std::string_view separator,
                          int64_t max_splits) {
  for (int64_t splits = 0; max_splits < 0 || splits < max_splits; ++splits) {
    const size_t at = text.find(separator);
    if (at == text.npos) break;
    pieces_.push_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  pieces_.push_back(text);
}

// Word lengths are unpredictable, so the edges of the words in a block are
// collected first, without a branch.
void Pieces::AddWords(std::string_view text, int64_t max_splits) {
  constexpr size_t kBlockSize = 256;
  const size_t first_piece = pieces_.size();
  size_t edges[kBlockSize + 2];
  size_t count = 0;
  bool in_word = false;
  for (size_t i = 0; i < text.size();) {
    for (const size_t end = std::min(i + kBlockSize, text.size()); i < end;
         ++i) {
      const bool is_word = !absl::ascii_isspace(text[i]);
      edges[count] = i;
      count += is_word != in_word;
      in_word = is_word;
    }
    if (i == text.size() && in_word) edges[count++] = i;
    for (size_t edge = 0; edge + 1 < count; edge += 2) {
      if (std::cmp_equal(pieces_.size() - first_piece, max_splits)) {
        pieces_.push_back(text.substr(edges[edge]));
        return;
      }
      pieces_.emplace_back(text.data() + edges[edge],
                           edges[edge + 1] - edges[edge]);
    }
    if (count % 2 == 1) edges[0] = edges[count - 1];
    count %= 2;
  }
  // Unlike Python, TensorFlow gives the rest even if that is empty.
  if (std::cmp_equal(pieces_.size() - first_piece, max_splits)) {
    pieces_.push_back(text.substr(text.size()));
  }
}

void Pieces::AddDelimited(std::string_view text, std::string_view delimiters,
                          bool skip_empty) {
  if (text.empty()) return;
  if (delimiters.empty()) {
    for (const char& byte : text) pieces_.emplace_back(&byte, 1);
    return;
  }
  while (true) {
    const size_t at = text.find_first_of(delimiters);
    const std::string_view piece = text.substr(0, at);
    if (!skip_empty || !piece.empty()) pieces_.push_back(piece);
    if (at == text.npos) return;
    text.remove_prefix(at + 1);
  }
}

// Sets `out` to a part of `text`. Most parts are copied as a fixed number of
// bytes, since a branch on their length would often be mispredicted.
void SetPiece(const String& text, std::string_view piece, String& out) {
  constexpr ptrdiff_t kCopied = 16;
  static_assert(kCopied <= String::kMaxInline);
  if (std::ssize(piece) <= kCopied &&
      text.data() + text.size() - piece.data() >= kCopied) {
    std::memcpy(out.Allocate(piece.size()), piece.data(), kCopied);
  } else if (piece.size() <= String::kMaxInline) {
    std::destroy_at(&out);
    std::construct_at(&out, piece);
  } else {
    out = text.Share(piece);
  }
}

absl::Status Pieces::OutputValues(KernelContext& ctx, int output) const {
  HR_ASSIGN_OR_RETURN(absl::Span<String> values,
                      ctx.Allocate<String>(output, {std::ssize(pieces_)}));
  const absl::Span<const String> texts = ctx.input(0).flat<String>();
  for (size_t row = 0; row < texts.size(); ++row) {
    for (int64_t i = row_splits_[row]; i < row_splits_[row + 1]; ++i) {
      SetPiece(texts[row], pieces_[i], values[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status Pieces::OutputRagged(KernelContext& ctx) const {
  HR_ASSIGN_OR_RETURN(absl::Span<int64_t> splits,
                      ctx.Allocate<int64_t>(1, {std::ssize(row_splits_)}));
  std::ranges::copy(row_splits_, splits.begin());
  return OutputValues(ctx, 0);
}

absl::Status Pieces::OutputSparse(KernelContext& ctx) const {
  HR_ASSIGN_OR_RETURN(absl::Span<int64_t> indices,
                      ctx.Allocate<int64_t>(0, {std::ssize(pieces_), 2}));
  HR_ASSIGN_OR_RETURN(absl::Span<int64_t> shape, ctx.Allocate<int64_t>(2, {2}));
  shape[0] = ctx.input(0).size();
  shape[1] = 0;
  int64_t* index = indices.data();
  for (int64_t row = 0; row < shape[0]; ++row) {
    const int64_t length = row_splits_[row + 1] - row_splits_[row];
    shape[1] = std::max(shape[1], length);
    for (int64_t i = 0; i < length; ++i) {
      *index++ = row;
      *index++ = i;
    }
  }
  return OutputValues(ctx, 1);
}

const Pieces& SplitAsPython(KernelContext& ctx, int64_t max_splits) {
  const std::string_view separator = ctx.input(1).scalar<String>();
  Pieces& pieces = ctx.scratch<Pieces>();
  pieces.Reset(ctx.input(0), [&](std::string_view text) {
    // With a limit of 0, TensorFlow keeps even the white space.
    if (separator.empty() && max_splits != 0) {
      pieces.AddWords(text, max_splits);
    } else {
      pieces.AddSeparated(text, separator, max_splits);
    }
  });
  return pieces;
}

// StringSplitV2 without the detour through sparse indices. Each element of the
// input, whatever its rank, makes a row.
HR_REGISTER_OP(
    "_StringSplitToRagged(input: string, sep: string) -> "
    "(values: string, row_splits: int64)")
    .Attr("maxsplit: int = -1")
    .Shape([](InferenceContext& c) {
      c.set_output(0, {kUnknownDim});
      // TensorFlow does not know the number of rows, and code may branch on it.
      c.set_output(1, {kUnknownDim});
      return c.WithRank(1, 0).status();
    })
    .Batching(batching::RowOfString<0, 1>)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [max_splits = node.attr("maxsplit").i()](KernelContext& ctx) {
        if (ctx.input(1).rank() != 0) return ctx.InferShapes().status();
        return SplitAsPython(ctx, max_splits).OutputRagged(ctx);
      };
    });

absl::Status SparseSplitShape(InferenceContext& c) {
  c.set_output(0, {kUnknownDim, 2});
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {2});
  HR_RETURN_IF_ERROR(c.WithRank(0, 1).status());
  return c.WithRank(1, 0).status();
}

HR_REGISTER_OP(
    "StringSplitV2(input: string, sep: string) -> "
    "(indices: int64, values: string, shape: int64)")
    .Attr("maxsplit: int = -1")
    .Shape(SparseSplitShape)
    .Compute([](KernelContext& ctx) {
      HR_RETURN_IF_ERROR(ctx.InferShapes().status());
      return SplitAsPython(ctx, ctx.attr("maxsplit").i()).OutputSparse(ctx);
    });

HR_REGISTER_OP(
    "StringSplit(input: string, delimiter: string) -> "
    "(indices: int64, values: string, shape: int64)")
    .Attr("skip_empty: bool = true")
    .Shape(SparseSplitShape)
    .Compute([](KernelContext& ctx) {
      HR_RETURN_IF_ERROR(ctx.InferShapes().status());
      const bool skip_empty = ctx.attr("skip_empty").b();
      Pieces& pieces = ctx.scratch<Pieces>();
      pieces.Reset(ctx.input(0), [&](std::string_view text) {
        pieces.AddDelimited(text, ctx.input(1).scalar<String>(), skip_empty);
      });
      return pieces.OutputSparse(ctx);
    });

}  // namespace
}  // namespace headrace
