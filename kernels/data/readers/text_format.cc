#include "headrace/kernels/data/readers/text_format.h"

#include "absl/strings/strip.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/limits.h"
#include "headrace/kernels/parsing/text.h"

namespace headrace {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kHeadBytes = 8;

// UTF-16 without a byte order mark shows by a NUL beside each Latin character.
bool StartsAsWideText(std::string_view head) {
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff") ||
      head.starts_with(std::string_view("\0\0\xfe\xff", 4))) {
    return true;
  }
  if (head.size() < kHeadBytes) return false;
  for (size_t i = 1; i < kHeadBytes; ++i) {
    if ((head[i] == '\0') == (head[i - 1] == '\0')) return false;
  }
  return true;
}

// A record of `size` bytes, which with its line break takes `framed`.
struct Extent {
  size_t size = kNone;
  size_t framed = kNone;
};

Extent FindLine(std::string_view text) {
  const size_t end = text.find('\n');
  if (end == kNone) return {};
  return {end > 0 && text[end - 1] == '\r' ? end - 1 : end, end + 1};
}

Extent FindCsvRecord(std::string_view text, const CsvDialect& dialect) {
  bool in_quotes = false;
  size_t closed_at = kNone;
  const auto next = [&](size_t from) {
    return FindAnyOf(text, from, '"', '\n', '\r');
  };
  for (size_t i = next(0); i < text.size(); i = next(i + 1)) {
    const char c = text[i];
    if (c == '"' && dialect.use_quotes) {
      // A stray quote opens nothing, so it spoils no record but its own.
      if (in_quotes) {
        in_quotes = false;
        closed_at = i;
      } else {
        in_quotes =
            i == 0 || text[i - 1] == dialect.delimiter || closed_at == i - 1;
      }
    } else if (c == '\n' && !in_quotes) {
      return {i, i + 1};
    } else if (c == '\r' && !in_quotes && i + 1 < text.size()) {
      return {i, text[i + 1] == '\n' ? i + 2 : i + 1};
    }
  }
  return {};
}

// The limit may have been passed before the record's end is in sight.
absl::Status CheckLength(BlockReader& reader, size_t size) {
  if (ABSL_PREDICT_TRUE(!Exceeds(Limit::kLineBytes, size)))
    return absl::OkStatus();
  reader.GiveUp();
  return LimitError(
      Limit::kLineBytes,
      absl::StrCat("the line at byte ", reader.offset(), " has more than ",
                   GetLimit(Limit::kLineBytes), " bytes"));
}

template <typename Find>
absl::StatusOr<bool> ReadUntil(BlockReader& reader, Find find,
                               std::string_view& record) {
  Extent extent = find(reader.available());
  // A blank line counts only once something is seen to follow it.
  while (extent.size == kNone ||
         (extent.size == 0 && extent.framed == reader.available().size())) {
    // A record has a break of at most two bytes, and one more must follow.
    constexpr size_t kSlack = 3;
    const size_t size = reader.available().size();
    if (size >= kSlack)
      HR_RETURN_IF_ERROR(CheckLength(reader, size - kSlack + 1));
    HR_ASSIGN_OR_RETURN(const bool extended,
                        reader.Extend(GetLimit(Limit::kLineBytes) + kSlack));
    const std::string_view text = reader.available();
    if (!extended) {
      if (extent.size == 0) return false;
      record = absl::StripSuffix(text, "\r");
      HR_RETURN_IF_ERROR(CheckLength(reader, record.size()));
      reader.Consume(text.size());
      return !record.empty();
    }
    extent = find(text);
  }
  HR_RETURN_IF_ERROR(CheckLength(reader, extent.size));
  record = reader.available().substr(0, extent.size);
  reader.Consume(extent.framed);
  return true;
}

}  // namespace

absl::Status BeginText(BlockReader& reader) {
  const std::string_view head = reader.Peek(kSignatureBytes);
  if (StartsAsWideText(head)) {
    return InvalidArgument(
        "the text is in UTF-16 or UTF-32; convert it to UTF-8");
  }
  if (IsCompressed(head)) {
    return InvalidArgument("not a text file", CompressionHint(head));
  }
  if (head.starts_with(kUtf8ByteOrderMark)) {
    reader.Consume(kUtf8ByteOrderMark.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ReadLine(BlockReader& reader, std::string_view& record) {
  return ReadUntil(
      reader, [](std::string_view text) { return FindLine(text); }, record);
}

absl::StatusOr<bool> ReadCsvRecord(BlockReader& reader,
                                   const CsvDialect& dialect,
                                   std::string_view& record) {
  return ReadUntil(
      reader,
      [&](std::string_view text) { return FindCsvRecord(text, dialect); },
      record);
}

}  // namespace headrace
