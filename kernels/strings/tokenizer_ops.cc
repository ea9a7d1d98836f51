// Cutting text into words at white space, and words into the pieces that a
// vocabulary has.

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/kernels/lookup/table.h"
#include "headrace/kernels/strings/tokens.h"
#include "headrace/kernels/strings/unicode.h"

namespace headrace {
namespace {

absl::Status SplitAtWhiteSpace(KernelContext& ctx) {
  Tokens& tokens = ctx.scratch<Tokens>();
  return tokens.Compute(ctx, [&](const String& text) {
    size_t start = 0;
    for (CharacterReader reader(text, Encoding::kUtf8); !reader.done();) {
      const size_t at = text.size() - reader.remaining();
      if (!IsWhiteSpace(reader.Next())) continue;
      tokens.AddPart(text, start, at);
      start = text.size() - reader.remaining();
    }
    tokens.AddPart(text, start, text.size());
    return absl::OkStatus();
  });
}

HR_REGISTER_OP(
    "_WhitespaceTokenize(input: string) -> "
    "(tokens: string, starts: int64, ends: int64, counts: int64)")
    .With(MakesTokens)
    .Compute(SplitAtWhiteSpace);

// Takes the longest known piece from the front of a word, again and again.
class WordpieceCutter final : public Tokens {
 public:
  explicit WordpieceCutter(const Node& node)
      : suffix_indicator_(node.attr("suffix_indicator").s()),
        unknown_(node.attr("unknown_token").s()),
        max_bytes_(node.attr("max_bytes_per_word").i()),
        max_characters_(node.attr("max_chars_per_token").i()),
        splits_unknown_(node.attr("split_unknown_characters").b()) {}

  void Cut(const String& word, const lookup::Table& vocabulary) {
    if (std::cmp_greater(word.size(), max_bytes_)) {
      // TensorFlow Text's end is the token's length here, not the word's.
      const String token = OrUnknown(word);
      Add(token, 0, token.size());
      return;
    }
    edges_.assign(1, 0);
    for (CharacterReader reader(word, Encoding::kUtf8); !reader.done();) {
      reader.Next();
      edges_.push_back(word.size() - reader.remaining());
    }
    const size_t before = size();
    const size_t length = edges_.size() - 1;
    for (size_t first = 0, last = 0; first < length; first = last) {
      last = max_characters_ > 0
                 ? first + std::min<size_t>(length - first, max_characters_)
                 : length;
      piece_ = first > 0 ? std::string_view(suffix_indicator_) : "";
      piece_ += word.view().substr(edges_[first], edges_[last] - edges_[first]);
      bool known = vocabulary.Contains(piece_);
      for (; !known && last > first + 1; --last) {
        piece_.resize(piece_.size() - (edges_[last] - edges_[last - 1]));
        known = vocabulary.Contains(piece_);
      }
      if (!known && !splits_unknown_) {
        Truncate(before);
        Add(OrUnknown(word), 0, word.size());
        return;
      }
      if (!known && !unknown_.empty()) {
        piece_.resize(first > 0 ? suffix_indicator_.size() : 0);
        piece_ += unknown_.view();
      }
      Add(String(piece_), edges_[first], edges_[last]);
    }
  }

 private:
  String OrUnknown(const String& text) const {
    return unknown_.empty() ? text : unknown_;
  }

  const std::string suffix_indicator_;
  const String unknown_;
  const int64_t max_bytes_;
  const int64_t max_characters_;
  const bool splits_unknown_;
  std::vector<size_t> edges_;  // Of the word's characters.
  std::string piece_;
};

absl::Status CutWordpieces(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const lookup::Table* vocabulary,
                      lookup::Table::FromTensor(ctx.input(1)));
  if (vocabulary->keys().dtype() != DataType::kString) {
    return InvalidArgument("the vocabulary's keys must be strings, not ",
                           vocabulary->keys().dtype());
  }
  auto& cutter = ctx.scratch<WordpieceCutter>(ctx.node());
  return cutter.Compute(ctx, [&](const String& word) {
    cutter.Cut(word, *vocabulary);
    return absl::OkStatus();
  });
}

// With an empty `unknown_token`, what is unknown stays as it is.
HR_REGISTER_OP(
    "_WordpieceTokenize(input: string, vocabulary: resource) -> "
    "(tokens: string, starts: int64, ends: int64, counts: int64)")
    .Attr("suffix_indicator: string")
    .Attr("unknown_token: string")
    .Attr("max_bytes_per_word: int")
    .Attr("max_chars_per_token: int = 0")
    .Attr("split_unknown_characters: bool = false")
    .With(MakesTokens)
    .Compute(CutWordpieces);

}  // namespace
}  // namespace headrace
