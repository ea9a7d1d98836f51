// _ReadTableFile: the keys and values of a table, from the lines of a file.

#include <algorithm>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/kernel_sources.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/framework/warnings.h"
#include "headrace/kernels/parsing/text.h"

namespace headrace::lookup {
namespace {

// What a column's index may be, besides the position of a field.
constexpr int64_t kLineNumber = -1;
constexpr int64_t kWholeLine = -2;

constexpr TypeSet kColumnTypes =
    kIndexTypes |
    TypesOf(DataType::kFloat32, DataType::kFloat64, DataType::kString);

// The first `count` lines, or all if that is negative.
absl::StatusOr<std::vector<std::string_view>> SplitLines(std::string_view text,
                                                         int64_t count) {
  if (LooksLikeUtf16(text)) {
    return InvalidArgument("it seems to be in UTF-16; convert it to UTF-8");
  }
  absl::ConsumePrefix(&text, kUtf8ByteOrderMark);
  // Where lines end in LF, a CR within one is part of a token.
  const std::string_view body = absl::StripSuffix(text, "\n");
  const char line_end = absl::StrContains(body, '\n') ? '\n' : '\r';
  std::vector<std::string_view> lines = absl::StrSplit(body, line_end);
  for (std::string_view& line : lines) absl::ConsumeSuffix(&line, "\r");
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  if (count > std::ssize(lines)) {
    return InvalidArgument("vocab_size is ", count, ", but there are only ",
                           lines.size(), " lines");
  }
  if (count >= 0) lines.resize(count);
  if (auto empty = std::ranges::find(lines, ""); empty != lines.end()) {
    return InvalidArgument("line ", empty - lines.begin() + 1, " is empty");
  }
  return lines;
}

struct Column {
  absl::StatusOr<std::string_view> FieldOf(std::string_view line) const {
    if (index == kWholeLine) return line;
    int64_t count = 0;
    for (std::string_view field : absl::StrSplit(line, delimiter)) {
      if (count++ == index) return field;
    }
    return InvalidArgument("column ", index, " is wanted, but ", Quoted(line),
                           " has only ", count, " when split at ",
                           Quoted({&delimiter, 1}));
  }

  template <typename T>
  absl::Status Parse(std::string_view line, int64_t number, T& value) const {
    if constexpr (std::is_same_v<T, int64_t>) {
      if (index == kLineNumber) {
        value = number + offset;
        return absl::OkStatus();
      }
    }
    HR_ASSIGN_OR_RETURN(const std::string_view field, FieldOf(line));
    if constexpr (std::is_same_v<T, String>) {
      value = String(field);
    } else if (!ParseNumber(field, value)) {
      return InvalidArgument(Quoted(field), " is not a valid ", kDataTypeOf<T>);
    }
    return absl::OkStatus();
  }

  int64_t index;
  char delimiter;
  int64_t offset;  // Added to line numbers.
};

// A token may be a space or end in one, so these are kept as they are.
void WarnOfSpaces(std::string_view path,
                  absl::Span<const std::string_view> lines) {
  if (lines.size() < 2) return;
  const auto is_padded = [](std::string_view line) {
    return line.ends_with(' ');
  };
  if (std::ranges::all_of(lines, is_padded)) {
    WarnOnce(
        absl::StrCat("Every line of ", path,
                     " ends in a space, which counts as a part of its text"));
  } else if (lines.back().size() > 1 &&
             lines.back().find_first_not_of(' ') == std::string_view::npos) {
    WarnOnce(absl::StrCat("The last line of ", path,
                          " has only spaces, and counts as an entry"));
  }
}

absl::Status ReadColumns(KernelContext& ctx, std::string_view path,
                         std::string_view text) {
  HR_ASSIGN_OR_RETURN(const std::vector<std::string_view> lines,
                      SplitLines(text, ctx.attr("vocab_size").i()));
  WarnOfSpaces(path, lines);
  for (int output : {0, 1}) {
    const Column column = {
        ctx.attr(output == 0 ? "key_index" : "value_index").i(),
        ctx.attr("delimiter").s()[0], ctx.attr("offset").i()};
    HR_ASSIGN_OR_RETURN(Tensor * out,
                        ctx.Allocate(output, {std::ssize(lines)}));
    HR_RETURN_IF_ERROR(Dispatch<kColumnTypes>(out->dtype(), [&]<typename T>() {
      for (size_t i = 0; i < lines.size(); ++i) {
        const absl::Status status =
            column.Parse(lines[i], i, out->mutable_flat<T>()[i]);
        if (!status.ok()) {
          return Annotate(status, absl::StrCat("line ", i + 1, ": "));
        }
      }
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::Status ReadTableFile(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const String path, ctx.ScalarInput<String>(0));
  const WaitingFor waiting(ctx.call().cancellation);
  SourceLog::NoteFile(SourcesOf(ctx), path);
  HR_ASSIGN_OR_RETURN(const String text, ReadWholeFile(path));
  const absl::Status status = ReadColumns(ctx, path, text);
  return status.ok() ? status
                     : Annotate(status, absl::StrCat(path.view(), ": "));
}

absl::Status ColumnsShape(InferenceContext& c) {
  if (c.attr("delimiter").s().size() != 1) {
    return InvalidArgument("the delimiter must be one byte, not ",
                           Quoted(c.attr("delimiter").s()));
  }
  if (c.attr("offset").i() > std::numeric_limits<int64_t>::max() / 2) {
    return InvalidArgument("offset must be below 2^62, not ",
                           c.attr("offset").i());
  }
  for (int output : {0, 1}) {
    const int64_t index = c.attr(output == 0 ? "key_index" : "value_index").i();
    const DataType dtype =
        c.attr(output == 0 ? "key_dtype" : "value_dtype").type();
    if (index < kWholeLine) {
      return InvalidArgument("a column's index must be at least -2, not ",
                             index);
    }
    if (index == kLineNumber && dtype != DataType::kInt64) {
      return InvalidArgument("line numbers are int64, not ", dtype);
    }
    c.set_output(output, {kUnknownDim});
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "_ReadTableFile(filename: string) -> (keys: key_dtype, values: "
    "value_dtype)")
    .Attr("key_dtype: {index, string}")
    .Attr("value_dtype: {index, float32, float64, string}")
    .Attr("key_index: int")
    .Attr("value_index: int")
    .Attr("vocab_size: int = -1")
    .Attr("delimiter: string")
    .Attr("offset: int = 0")
    .Traits(kExternal)
    .Shape(ColumnsShape)
    .Compute(ReadTableFile);

}  // namespace
}  // namespace headrace::lookup
