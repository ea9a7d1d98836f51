#include "headrace/kernels/data/readers/tar_reader.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/limits.h"

namespace headrace {
namespace {

constexpr size_t kBlock = 512;
// Far more than any name, and than any size; sums of these cannot overflow.
constexpr uint64_t kMaxExtensionBytes = uint64_t{1} << 24;
constexpr uint64_t kMaxMemberBytes = uint64_t{1} << 55;

struct Field {
  std::string_view In(std::string_view header) const {
    return header.substr(offset, size);
  }

  size_t offset;
  size_t size;
};
constexpr Field kName = {0, 100};
constexpr Field kSize = {124, 12};
constexpr Field kChecksum = {148, 8};
constexpr Field kType = {156, 1};
constexpr Field kTarget = {157, 100};
constexpr Field kMagic = {257, 6};
constexpr Field kPrefix = {345, 155};

std::string_view UpToNul(std::string_view text) {
  return text.substr(0, text.find('\0'));
}

bool IsZero(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

uint64_t Padded(uint64_t size) { return (size + kBlock - 1) / kBlock * kBlock; }

// Octal, or GNU's big-endian binary after a byte of 0x80.
std::optional<uint64_t> ParseNumber(std::string_view field) {
  const bool binary = field[0] == '\x80';
  const std::string_view digits =
      binary ? field.substr(1) : absl::StripAsciiWhitespace(UpToNul(field));
  uint64_t value = 0;
  for (const unsigned char digit : digits) {
    if (!binary && (digit < '0' || digit > '7')) return std::nullopt;
    value = binary ? value * 256 + digit : value * 8 + (digit - '0');
    if (value > kMaxMemberBytes) return std::nullopt;
  }
  return value;
}

bool HasGoodChecksum(std::string_view header) {
  // The field itself counts as spaces. Old programs summed signed bytes.
  int sum = kChecksum.size * ' ';
  int high_bytes = 0;
  for (const std::string_view part :
       {header.substr(0, kChecksum.offset), header.substr(kType.offset)}) {
    for (const unsigned char byte : part) {
      sum += byte;
      high_bytes += byte >> 7;
    }
  }
  const std::optional<uint64_t> stated = ParseNumber(kChecksum.In(header));
  return stated && (std::cmp_equal(*stated, sum) ||
                    std::cmp_equal(*stated, sum - 256 * high_bytes));
}

std::string NameIn(std::string_view header) {
  const std::string_view name = UpToNul(kName.In(header));
  const std::string_view prefix = UpToNul(kPrefix.In(header));
  // GNU's magic is "ustar ", and it keeps other things in the prefix's place.
  return UpToNul(kMagic.In(header)) == "ustar" && !prefix.empty()
             ? absl::StrCat(prefix, "/", name)
             : std::string(name);
}

absl::Status CutShort(const TarReader::Member& member) {
  return DataLoss("the archive ends within '", absl::CHexEscape(member.name),
                  "', which should have ", member.size, " bytes");
}

absl::Status Sparse() {
  return Unimplemented(
      "the archive has a sparse file. Write it again without tar's --sparse");
}

}  // namespace

absl::StatusOr<std::unique_ptr<TarReader>> TarReader::Open(
    std::string_view path, const Options& options) {
  std::unique_ptr<TarReader> reader;
  const auto open = [&](Compression compression) -> absl::Status {
    HR_ASSIGN_OR_RETURN(
        auto stream,
        options.stage != nullptr
            ? InputStream::Open(path, compression, *options.stage)
            : InputStream::Open(path, compression, options.cancellation));
    reader =
        absl::WrapUnique(new TarReader(std::move(stream), options.block_size,
                                       compression != Compression::kNone));
    return absl::OkStatus();
  };
  HR_RETURN_IF_ERROR(open(Compression::kNone));
  if (!options.known_plain) {
    HR_ASSIGN_OR_RETURN(const bool whole, reader->blocks_.Ensure(kBlock));
    const std::string_view head = reader->blocks_.available().substr(0, kBlock);
    // A plain archive starts with a name, which may look like a signature.
    if (!(whole && HasGoodChecksum(head)) && !CompressionHint(head).empty()) {
      if (GuessCompression(head) == Compression::kNone) {
        return DataLoss("not a tar archive", CompressionHint(head));
      }
      HR_RETURN_IF_ERROR(open(GuessCompression(head)));
    }
  }
  HR_RETURN_IF_ERROR(reader->blocks_.Skip(options.offset));
  reader->offset_ = options.offset;
  return reader;
}

absl::StatusOr<const TarReader::Member*> TarReader::Peek() {
  if (failure_.ok() && !member_ && !ended_) failure_ = FindMember();
  HR_RETURN_IF_ERROR(failure_);
  return member_ ? &*member_ : nullptr;
}

absl::StatusOr<String> TarReader::Read() {
  absl::StatusOr<String> contents = ReadContents(*member_);
  HR_RETURN_IF_ERROR(Advance(contents.status()));
  return contents;
}

absl::Status TarReader::Skip() { return Advance(SkipContents(*member_)); }

absl::Status TarReader::Advance(const absl::Status& status) {
  member_.reset();
  if (status.ok()) offset_ = blocks_.offset();
  return failure_ = status;
}

absl::StatusOr<bool> TarReader::FindHeader() {
  for (bool marked = false;; marked = true) {
    HR_ASSIGN_OR_RETURN(const bool whole, blocks_.Ensure(kBlock));
    const bool zero = IsZero(blocks_.available().substr(0, kBlock));
    if (!whole) {
      if (marked && zero) return false;
      return DataLoss("the archive ends at byte ",
                      blocks_.offset() + blocks_.available().size(),
                      " without its end marker, so it is cut short or is no "
                      "tar file");
    }
    if (!zero) return true;
    blocks_.Consume(kBlock);
  }
}

absl::Status TarReader::FindMember() {
  for (Overrides overrides;;) {
    HR_ASSIGN_OR_RETURN(const bool found, FindHeader());
    ended_ = !found;
    if (ended_) return absl::OkStatus();
    const std::string_view header = blocks_.available().substr(0, kBlock);
    const std::optional<uint64_t> size = ParseNumber(kSize.In(header));
    if (!HasGoodChecksum(header) || !size) {
      return DataLoss(
          "the tar header at byte ", blocks_.offset(), " has a wrong ",
          HasGoodChecksum(header) ? "size" : "checksum",
          blocks_.offset() == 0 ? ". The file must be a tar archive, plain or "
                                  "in gzip, zstd, xz or bzip2"
                                : "");
    }
    const char type = kType.In(header)[0];
    Member member = {NameIn(header), *size};
    if (type == '1' || type == '2') {
      member.kind = type == '1' ? Member::kHardLink : Member::kSymbolicLink;
      member.target = UpToNul(kTarget.In(header));
    }
    blocks_.Consume(kBlock);
    if (std::string_view("xXgLK").find(type) != std::string_view::npos) {
      HR_RETURN_IF_ERROR(ReadExtension(type, member, overrides));
      continue;
    }
    if (type == 'S') return Sparse();
    if (overrides.name) member.name = *std::move(overrides.name);
    member.size = overrides.size.value_or(member.size);
    const bool is_link = member.kind != Member::kFile;
    if (is_link) {
      member.size = 0;
      member.target = overrides.target.value_or(member.target);
    }
    overrides = {};
    if ((is_link || type == '0' || type == '\0' || type == '7') &&
        !member.name.ends_with('/')) {
      member_ = std::move(member);
      return absl::OkStatus();
    }
    // Links, devices and directories have no contents, whatever their size.
    if (type < '1' || type > '6') HR_RETURN_IF_ERROR(SkipContents(member));
  }
}

absl::Status TarReader::ReadExtension(char type, const Member& member,
                                      Overrides& overrides) {
  if (type == 'g') return SkipContents(member);  // Global settings.
  const auto damaged = [at = blocks_.offset() - kBlock] {
    return DataLoss("the extended tar header at byte ", at, " is damaged");
  };
  if (member.size > kMaxExtensionBytes) return damaged();
  HR_ASSIGN_OR_RETURN(const String contents, ReadContents(member));
  if (type == 'L' || type == 'K') {
    (type == 'L' ? overrides.name : overrides.target) = UpToNul(contents);
    return absl::OkStatus();
  }
  // Each record is "<its length> <key>=<value>\n".
  for (std::string_view rest = contents; !IsZero(rest);) {
    const size_t space = rest.find(' ');
    const size_t equals = rest.find('=', space);
    size_t length = 0;
    if (!absl::SimpleAtoi(rest.substr(0, space), &length) ||
        length > rest.size() || equals >= length || rest[length - 1] != '\n') {
      return damaged();
    }
    const std::string_view key = rest.substr(space + 1, equals - space - 1);
    const std::string_view value = rest.substr(equals + 1, length - equals - 2);
    rest.remove_prefix(length);
    if (key.starts_with("GNU.sparse.")) return Sparse();
    if (key == "path") overrides.name = value;
    if (key == "linkpath") overrides.target = value;
    if (key == "size" && (!absl::SimpleAtoi(value, &overrides.size.emplace()) ||
                          *overrides.size > kMaxMemberBytes)) {
      return damaged();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<String> TarReader::ReadContents(const Member& member) {
  const int64_t left = blocks_.remaining();
  if (left >= 0 && std::cmp_less(left, member.size)) return CutShort(member);
  if (Exceeds(Limit::kRecordBytes, member.size)) {
    return LimitError(Limit::kRecordBytes,
                      absl::StrCat("'", absl::CHexEscape(member.name), "' has ",
                                   member.size, " bytes"));
  }
  HR_ASSIGN_OR_RETURN(const bool whole, blocks_.Ensure(member.size));
  if (!whole) return CutShort(member);
  String contents = blocks_.Share(blocks_.available().substr(0, member.size));
  HR_RETURN_IF_ERROR(blocks_.Skip(Padded(member.size)));
  return contents;
}

absl::Status TarReader::SkipContents(const Member& member) {
  if (member.size == 0) return absl::OkStatus();
  // Skipping stops quietly at the end, so the last byte is read.
  HR_RETURN_IF_ERROR(blocks_.Skip(member.size - 1));
  HR_ASSIGN_OR_RETURN(const bool whole, blocks_.Ensure(1));
  if (!whole) return CutShort(member);
  return blocks_.Skip(Padded(member.size) - member.size + 1);
}

}  // namespace headrace
