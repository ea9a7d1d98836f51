#include "headrace/framework/text/syntax.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/text/graph_text.h"

namespace headrace {
namespace text {
namespace {

using Kind = Syntax::Kind;

class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source), rest_(source) {
    absl::ConsumePrefix(&rest_, "\xef\xbb\xbf");
  }

  absl::Status ExpectEnd() {
    SkipSpace();
    return rest_.empty() ? absl::OkStatus() : Expected("the end");
  }

  absl::Status Block(Syntax& function) {
    while (!Peek('}')) {
      HR_ASSIGN_OR_RETURN(Syntax item, Labelled());
      if (function.items.empty() && Accept(';')) {
        function.statements.push_back(std::move(item));
        continue;
      }
      if (!item.label.empty()) return Expected("';'");
      function.items.push_back(std::move(item));
      if (!Accept(',')) break;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TensorSpec> Spec() {
    HR_RETURN_IF_ERROR(Enter());
    const absl::Cleanup leave = [this] { --depth_; };
    const std::string_view name = Word();
    TensorSpec spec;
    if (name == "dataset") {
      HR_RETURN_IF_ERROR(Expect('<'));
      ElementSpec element;
      while (!Accept('>')) {
        if (!element.empty()) HR_RETURN_IF_ERROR(Expect(','));
        HR_ASSIGN_OR_RETURN(element.emplace_back(), Spec());
      }
      spec = TensorSpec::Dataset(std::move(element));
      if (!Peek('[') && !Peek('<')) return spec;
    } else if (const std::optional<DataType> dtype = DataTypeFromName(name)) {
      spec.dtype = *dtype;
    } else {
      return Expected("a dtype");
    }
    if (absl::ConsumePrefix(&rest_, "<unknown>")) {
      spec.shape = TensorShape::Unknown();
      return spec;
    }
    HR_RETURN_IF_ERROR(Expect('['));
    while (!Accept(']')) {
      if (spec.shape.rank() > 0) HR_RETURN_IF_ERROR(Expect(','));
      int64_t size = kUnknownDim;
      if (spec.shape.rank() == kMaxRank ||
          (!Accept('?') && (!absl::SimpleAtoi(Word(), &size) || size < 0))) {
        return Expected("a size");
      }
      spec.shape.AddDim(size);
    }
    return spec;
  }

 private:
  size_t offset() const { return source_.size() - rest_.size(); }

  void SkipSpace() {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    while (rest_.starts_with('#')) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    }
  }
  bool Peek(char c) {
    SkipSpace();
    return rest_.starts_with(c);
  }
  bool Accept(char c) {
    if (!Peek(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  absl::Status Expect(char c) {
    return Accept(c) ? absl::OkStatus() : Expected({'\'', c, '\''});
  }
  absl::Status Expected(const std::string& what) const {
    return Locate(InvalidArgument("expected ", what), source_, offset());
  }
  // Bounds the recursion here and in whatever walks the tree.
  absl::Status Enter() {
    if (!Exceeds(Limit::kTextNesting, ++depth_)) return absl::OkStatus();
    return Locate(
        LimitError(Limit::kTextNesting,
                   absl::StrCat("the text is nested ", depth_, " levels deep")),
        source_, offset());
  }

  // A name or a number.
  std::string_view Word() {
    SkipSpace();
    const auto end = std::ranges::find_if_not(rest_, [](char c) {
      return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-' ||
             c == '+';
    });
    const std::string_view word = rest_.substr(0, end - rest_.begin());
    rest_.remove_prefix(word.size());
    return word;
  }

  absl::StatusOr<Syntax> Labelled() {
    const std::string_view start = rest_;
    std::string_view label = Word();
    if (!Accept('=')) {
      rest_ = start;
      label = "";
    }
    HR_ASSIGN_OR_RETURN(Syntax value, Primary());
    if (Peek('|')) {
      Syntax pipe = {.kind = Kind::kPipe, .offset = value.offset};
      pipe.items.push_back(std::move(value));
      while (Accept('|')) {
        HR_ASSIGN_OR_RETURN(pipe.items.emplace_back(), Primary());
        if (pipe.items.back().kind != Kind::kCall) return Expected("'('");
      }
      value = std::move(pipe);
    }
    value.label = label;
    return value;
  }

  absl::Status Items(char end, std::vector<Syntax>& items) {
    while (!Accept(end)) {
      if (!items.empty()) HR_RETURN_IF_ERROR(Expect(','));
      HR_ASSIGN_OR_RETURN(items.emplace_back(), Labelled());
    }
    return absl::OkStatus();
  }

  absl::Status Quoted(std::string& text) {
    size_t end = 0;
    while (end < rest_.size() && rest_[end] != '"') {
      end += rest_[end] == '\\' ? 2 : 1;
    }
    if (end >= rest_.size() || !absl::CUnescape(rest_.substr(0, end), &text)) {
      return Expected("a string with valid escapes and a closing quote");
    }
    rest_.remove_prefix(end + 1);
    return absl::OkStatus();
  }

  absl::Status Function(Syntax& function) {
    while (!Accept(')')) {
      if (!function.parameters.empty()) HR_RETURN_IF_ERROR(Expect(','));
      Syntax& parameter = function.parameters.emplace_back();
      parameter.text = Word();
      if (parameter.text.empty()) return Expected("a parameter");
      if (!Accept(':')) continue;
      HR_ASSIGN_OR_RETURN(parameter.spec, Spec());
    }
    HR_RETURN_IF_ERROR(Expect('{'));
    HR_RETURN_IF_ERROR(Block(function));
    return Expect('}');
  }

  absl::StatusOr<Syntax> Primary() {
    HR_RETURN_IF_ERROR(Enter());
    const absl::Cleanup leave = [this] { --depth_; };
    SkipSpace();
    Syntax value = {.offset = offset()};
    if (Accept('"')) {
      value.kind = Kind::kString;
      HR_RETURN_IF_ERROR(Quoted(value.text));
    } else if (Accept('[')) {
      value.kind = Kind::kArray;
      HR_RETURN_IF_ERROR(Items(']', value.items));
    } else if (Accept('{')) {
      value.kind = Kind::kList;
      HR_RETURN_IF_ERROR(Items('}', value.items));
    } else if (value.text = Word(); value.text.empty()) {
      return Expected("a value");
    } else if (double number; absl::SimpleAtod(value.text, &number)) {
      value.kind = Kind::kNumber;
    } else if (Accept('(')) {
      if (Exceeds(Limit::kGraphNodes, ++calls_)) {
        return LimitError(
            Limit::kGraphNodes,
            absl::StrCat("the graph has at least ", calls_, " nodes"));
      }
      value.kind = value.text == "fn" ? Kind::kFunction : Kind::kCall;
      HR_RETURN_IF_ERROR(value.kind == Kind::kCall ? Items(')', value.items)
                                                   : Function(value));
    }
    if (Accept(':') && !absl::SimpleAtoi(Word(), &value.output)) {
      return Expected("the number of an output");
    }
    return value;
  }

  const std::string_view source_;
  std::string_view rest_;
  int depth_ = 0;
  int64_t calls_ = 0;
};

}  // namespace

absl::StatusOr<Syntax> ParseSyntax(std::string_view source) {
  if (Exceeds(Limit::kGraphBytes, source.size())) {
    return LimitError(Limit::kGraphBytes,
                      absl::StrCat("the graph has ", source.size(), " bytes"));
  }
  Scanner scanner(source);
  Syntax graph = {.kind = Kind::kFunction};
  HR_RETURN_IF_ERROR(scanner.Block(graph));
  HR_RETURN_IF_ERROR(scanner.ExpectEnd());
  return graph;
}

absl::Status Locate(const absl::Status& status, std::string_view source,
                    size_t offset) {
  if (status.ok() || status.message().starts_with("line ")) return status;
  const std::string_view before = source.substr(0, offset);
  return Annotate(status,
                  absl::StrCat("line ", std::ranges::count(before, '\n') + 1,
                               ", column ", offset - before.rfind('\n'), ": "));
}

}  // namespace text

absl::StatusOr<TensorSpec> ParseTensorSpec(std::string_view text) {
  text::Scanner scanner(text);
  HR_ASSIGN_OR_RETURN(TensorSpec spec, scanner.Spec());
  HR_RETURN_IF_ERROR(scanner.ExpectEnd());
  return spec;
}

}  // namespace headrace
