// Numbers in the headers of media files.

#ifndef HEADRACE_KERNELS_BYTE_VIEW_H_
#define HEADRACE_KERNELS_BYTE_VIEW_H_

#include <bit>
#include <cstdint>
#include <string_view>

namespace headrace {

// Bytes with a byte order. Any offset is safe: what lies past the end is empty,
// or zero. The bytes must outlive it.
class ByteView {
 public:
  ByteView(std::string_view bytes, std::endian order)
      : bytes_(bytes), order_(order) {}

  uint64_t size() const { return bytes_.size(); }
  std::endian order() const { return order_; }

  // As many as there are of the `count` bytes at `offset`.
  std::string_view Bytes(uint64_t offset, uint64_t count = UINT64_MAX) const {
    return offset < size() ? bytes_.substr(offset, count) : std::string_view();
  }

  // The number in `width` bytes, which is at most 8.
  uint64_t Unsigned(uint64_t offset, int width) const {
    const std::string_view field = Bytes(offset, width);
    if (field.size() < width) return 0;
    uint64_t value = 0;
    for (int i = 0; i < width; ++i) {
      const int at = order_ == std::endian::big ? i : width - 1 - i;
      value = value << 8 | static_cast<uint8_t>(field[at]);
    }
    return value;
  }
  uint8_t U8(uint64_t offset) const { return Unsigned(offset, 1); }
  uint16_t U16(uint64_t offset) const { return Unsigned(offset, 2); }
  uint32_t U32(uint64_t offset) const { return Unsigned(offset, 4); }

 private:
  std::string_view bytes_;
  std::endian order_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_BYTE_VIEW_H_
