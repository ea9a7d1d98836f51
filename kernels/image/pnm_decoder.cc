// Netpbm's bitmaps, graymaps and pixmaps (PBM, PGM and PPM), as text or binary.

#include <algorithm>
#include <cstring>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/image/channels.h"
#include "headrace/kernels/image/codec.h"

namespace headrace::image {
namespace {

template <typename... Args>
absl::Status Failure(const Args&... cause) {
  return InvalidArgument("cannot decode the PNM image: ", cause...);
}

void SkipComment(std::string_view& text) {
  if (!text.starts_with('#')) return;
  text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
}

// Takes the next number, with the blanks and comments before it. The bits of a
// bitmap need nothing between them, so theirs is `one_digit`.
absl::StatusOr<int64_t> TakeNumber(std::string_view& text,
                                   bool one_digit = false) {
  for (SkipComment(text); !text.empty() && absl::ascii_isspace(text[0]);
       SkipComment(text)) {
    text.remove_prefix(1);
  }
  if (text.empty()) return Failure("the file ends too early");
  if (!absl::ascii_isdigit(text[0])) {
    return Failure("expected a number, but found \"",
                   absl::CHexEscape(text.substr(0, 8)), "\"");
  }
  int64_t value = 0;
  do {
    value = 10 * value + (text[0] - '0');
    if (value > std::numeric_limits<int32_t>::max()) {
      return Failure("a number is too large");
    }
    text.remove_prefix(1);
  } while (!one_digit && !text.empty() && absl::ascii_isdigit(text[0]));
  return value;
}

struct Header {
  int64_t samples() const {
    return layout.height * layout.width * layout.channels;
  }
  // Of a binary file.
  int64_t row_bytes() const {
    return is_bitmap ? (layout.width + 7) / 8
                     : layout.width * layout.pixel_bytes();
  }

  bool is_text = false;
  bool is_bitmap = false;  // Its 1 is black.
  int64_t most = 1;        // The largest value of a sample.
  Layout layout;
};

// Leaves `file` at the first sample.
absl::StatusOr<Header> TakeHeader(std::string_view& file) {
  const int kind = file[1] - '1';
  file.remove_prefix(2);
  Header header = {.is_text = kind < 3, .is_bitmap = kind % 3 == 0};
  header.layout.channels = kind % 3 == 2 ? 3 : 1;
  HR_ASSIGN_OR_RETURN(header.layout.width, TakeNumber(file));
  HR_ASSIGN_OR_RETURN(header.layout.height, TakeNumber(file));
  if (!header.is_bitmap) {
    HR_ASSIGN_OR_RETURN(header.most, TakeNumber(file));
    if (header.most < 1 || header.most > 65535) {
      return Failure("its largest value is ", header.most,
                     ", not from 1 to 65535");
    }
    if (header.most > 255) header.layout.sample = Sample::kUint16;
  }
  SkipComment(file);
  if (file.empty() || !absl::ascii_isspace(file[0])) {
    return Failure("its header does not end in a blank");
  }
  file.remove_prefix(1);
  return header;
}

// Sample `i` of a binary file.
int64_t SampleAt(const Header& header, const uint8_t* bytes, int64_t i) {
  if (header.is_bitmap) {
    const int64_t y = i / header.layout.width, x = i % header.layout.width;
    return bytes[y * header.row_bytes() + x / 8] >> (7 - x % 8) & 1;
  }
  return header.most > 255 ? bytes[2 * i] << 8 | bytes[2 * i + 1] : bytes[i];
}

template <typename T>
absl::Status ReadSamples(const Header& header, std::string_view data, T* out) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(data.data());
  const int64_t count = header.samples();
  for (int64_t i = 0; i < count; ++i) {
    int64_t value;
    if (header.is_text) {
      HR_ASSIGN_OR_RETURN(value, TakeNumber(data, header.is_bitmap));
    } else {
      value = SampleAt(header, bytes, i);
    }
    if (value > header.most) {
      return Failure("a sample is ", value, ", but its header allows at most ",
                     header.most);
    }
    if (header.is_bitmap) value = 1 - value;
    out[i] = header.most == kFullScale<T>
                 ? value
                 : (value * kFullScale<T> + header.most / 2) / header.most;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DecodePnm(std::string_view file, PixelAllocator allocate) {
  std::string_view data = file;
  HR_ASSIGN_OR_RETURN(const Header header, TakeHeader(data));
  const Layout& layout = header.layout;
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size()));
  const int64_t needed =
      header.is_text ? header.samples() : layout.height * header.row_bytes();
  if (data.size() < needed) return Failure("the file ends too early");

  HR_ASSIGN_OR_RETURN(uint8_t* const out, allocate(layout));
  if (!header.is_text && header.most == 255) {
    std::memcpy(out, data.data(), needed);
    return absl::OkStatus();
  }
  return layout.sample == Sample::kUint16
             ? ReadSamples(header, data, reinterpret_cast<uint16_t*>(out))
             : ReadSamples(header, data, out);
}

}  // namespace headrace::image
