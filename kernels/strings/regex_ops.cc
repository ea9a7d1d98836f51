// Regular expressions, in RE2's syntax.

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "headrace/framework/batching/rules.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/strings/elementwise.h"
#include "headrace/kernels/strings/tokens.h"
#include "re2/re2.h"

namespace headrace {
namespace {

using Pattern = std::unique_ptr<const RE2>;

absl::StatusOr<Pattern> Compile(std::string_view text) {
  auto pattern = std::make_unique<const RE2>(text, RE2::Quiet);
  if (pattern->ok()) return pattern;
  return InvalidArgument("'", text,
                         "' is not a regular expression: ", pattern->error());
}

// Recognizes the usual spellings of one character or class, with an optional
// `+`. The first group is that `+`.
const RE2& CharacterClassSyntax() {
  return OnFirstUse([] {
    return RE2(R"((?:\[(?:[^\\\[\]]|\\.|\[:[a-z]+:\])+\])"
               R"(|\\[dDsSwWnrt[:punct:]]|\\[pP](?:\w|\{\^?\w+\}))"
               R"(|[^\\^$|?*+()\[\]{}])(\+?))");
  });
}

// Replaces the members of a character class in ASCII text by table lookup. RE2
// fills the table, so the two cannot disagree on what the class holds.
class ClassReplacer {
 public:
  // Null unless the pattern is one class and `rewrite` is literal.
  static std::optional<ClassReplacer> For(const RE2& pattern,
                                          std::string_view rewrite) {
    std::string_view plus;
    // In "[+-[:a:]]" the second bracket ends a range, and names no class.
    if (absl::StrContains(rewrite, '\\') ||
        absl::StrContains(pattern.pattern(), "-[") ||
        !RE2::FullMatch(pattern.pattern(), CharacterClassSyntax(), &plus)) {
      return std::nullopt;
    }
    return ClassReplacer(pattern, rewrite, /*whole_runs=*/!plus.empty());
  }

  // Requires IsAscii(text).
  absl::Status Replace(std::string_view text, std::string& buffer,
                       String& out) const {
    if (rewrite_.size() == 1 && !whole_runs_) {
      return MapBytes(text, [&](uint8_t c) { return translated_[c]; }, out);
    }
    buffer.clear();
    bool in_run = false;
    for (const uint8_t c : text) {
      if (!is_member_[c]) {
        buffer += c;
      } else if (!in_run) {
        buffer += rewrite_;
      }
      in_run = whole_runs_ && is_member_[c];
    }
    out = String(buffer);
    return absl::OkStatus();
  }

 private:
  static constexpr int kAsciiSize = 128;

  ClassReplacer(const RE2& pattern, std::string_view rewrite, bool whole_runs)
      : rewrite_(rewrite), whole_runs_(whole_runs) {
    for (int i = 0; i < kAsciiSize; ++i) {
      const char c = i;
      is_member_[i] = RE2::FullMatch({&c, 1}, pattern);
      translated_[i] = is_member_[i] ? rewrite_[0] : c;
    }
  }

  std::string rewrite_;
  bool whole_runs_;
  std::array<bool, kAsciiSize> is_member_;
  std::array<char, kAsciiSize> translated_;
};

struct Scratch : KernelScratch {
  std::string buffer;
  // For a pattern that is an input: the last one.
  Pattern pattern;
};

absl::StatusOr<const RE2*> PatternInput(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const std::string_view text = ctx.input(1).scalar<String>();
  Pattern& pattern = ctx.scratch<Scratch>().pattern;
  if (pattern == nullptr || pattern->pattern() != text) {
    HR_ASSIGN_OR_RETURN(pattern, Compile(text));
  }
  return pattern.get();
}

absl::Status PatternInputShape(InferenceContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i) {
    HR_RETURN_IF_ERROR(c.WithRank(i, 0).status());
  }
  return UnchangedShape(c);
}

absl::Status Replace(KernelContext& ctx, const RE2& pattern,
                     std::string_view rewrite, bool global,
                     const std::optional<ClassReplacer>& shortcut) {
  std::string& buffer = ctx.scratch<Scratch>().buffer;
  return MapElements<String>(ctx, [&](const String& text, String& out) {
    if (shortcut && IsAscii(text)) return shortcut->Replace(text, buffer, out);
    buffer = text.view();
    const bool changed = global ? RE2::GlobalReplace(&buffer, pattern, rewrite)
                                : RE2::Replace(&buffer, pattern, rewrite);
    out = changed ? String(buffer) : text;
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> MakeStaticReplace(const Node& node) {
  HR_ASSIGN_OR_RETURN(Pattern pattern, Compile(node.attr("pattern").s()));
  const std::string& rewrite = node.attr("rewrite").s();
  const bool global = node.attr("replace_global").b();
  std::optional<ClassReplacer> shortcut;
  if (global) shortcut = ClassReplacer::For(*pattern, rewrite);
  return [pattern = std::move(pattern), rewrite, global,
          shortcut](KernelContext& ctx) {
    return Replace(ctx, *pattern, rewrite, global, shortcut);
  };
}

HR_REGISTER_OP("StaticRegexReplace(input: string) -> (output: string)")
    .Attr("pattern: string")
    .Attr("rewrite: string")
    .Attr("replace_global: bool = true")
    .Traits(kElementwise)
    .Shape(UnchangedShape)
    .Factory(MakeStaticReplace);

HR_REGISTER_OP(
    "RegexReplace(input: string, pattern: string, rewrite: string) -> "
    "(output: string)")
    .Attr("replace_global: bool = true")
    .Shape(PatternInputShape)
    .Batching(batching::EachEntry<0>)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const RE2* pattern, PatternInput(ctx));
      return Replace(ctx, *pattern, ctx.input(2).scalar<String>(),
                     ctx.attr("replace_global").b(), std::nullopt);
    });

absl::Status FullMatch(KernelContext& ctx, const RE2& pattern) {
  return MapElements<bool>(ctx, [&](const String& text, bool& matches) {
    matches = RE2::FullMatch(text.view(), pattern);
  });
}

HR_REGISTER_OP("StaticRegexFullMatch(input: string) -> (output: bool)")
    .Attr("pattern: string")
    .Traits(kElementwise)
    .Shape(UnchangedShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      HR_ASSIGN_OR_RETURN(Pattern pattern, Compile(node.attr("pattern").s()));
      return [pattern = std::move(pattern)](KernelContext& ctx) {
        return FullMatch(ctx, *pattern);
      };
    });

HR_REGISTER_OP(
    "RegexFullMatch(input: string, pattern: string) -> (output: bool)")
    .Shape(PatternInputShape)
    .Batching(batching::EachEntry<0>)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const RE2* pattern, PatternInput(ctx));
      return FullMatch(ctx, *pattern);
    });

// As in TensorFlow Text, each search sees only the rest of the text, so `^`
// matches after every delimiter.
absl::Status SplitText(const String& text, const RE2& delimiter,
                       const RE2& kept, Tokens& tokens) {
  size_t start = 0;
  std::string_view match;
  while (start < text.size() &&
         delimiter.Match(text.view().substr(start), 0, text.size() - start,
                         RE2::UNANCHORED, &match, 1)) {
    if (match.empty()) {
      return InvalidArgument("the delimiter '", delimiter.pattern(),
                             "' matches an empty string");
    }
    const size_t at = match.data() - text.data();
    tokens.AddPart(text, start, at);
    start = at + match.size();
    if (RE2::FullMatch(match, kept)) tokens.AddPart(text, at, start);
  }
  tokens.AddPart(text, start, text.size());
  return absl::OkStatus();
}

// A delimiter is a token too if all of it matches `kept`.
HR_REGISTER_OP(
    "_RegexSplit(input: string) -> "
    "(tokens: string, starts: int64, ends: int64, counts: int64)")
    .Attr("delimiter: string")
    .Attr("kept: string = ''")
    .With(MakesTokens)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      HR_ASSIGN_OR_RETURN(Pattern delimiter,
                          Compile(node.attr("delimiter").s()));
      HR_ASSIGN_OR_RETURN(Pattern kept, Compile(node.attr("kept").s()));
      return [delimiter = std::move(delimiter),
              kept = std::move(kept)](KernelContext& ctx) {
        Tokens& tokens = ctx.scratch<Tokens>();
        return tokens.Compute(ctx, [&](const String& text) {
          return SplitText(text, *delimiter, *kept, tokens);
        });
      };
    });

}  // namespace
}  // namespace headrace
