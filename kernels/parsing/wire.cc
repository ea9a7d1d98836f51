#include "headrace/kernels/parsing/wire.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "headrace/kernels/parsing/short_varints.h"

namespace headrace::wire {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kHighBits = 0x8080808080808080;
constexpr ptrdiff_t kBlockSize = 64;

uint64_t Load(const char* p) {
  uint64_t word;
  std::memcpy(&word, p, sizeof(word));
  return word;
}

// Bit i is set if byte i of the block ends a varint.
uint64_t LastBytes(const char* block) {
  uint64_t mask = 0;
  for (int i = 0; i < kBlockSize; i += 8) {
    mask |= ((~Load(block + i) & kHighBits) * 0x0002040810204081 >> 56) << i;
  }
  return mask;
}

// The varint in the low bytes of `word`, which holds all of it.
uint64_t Squeeze(uint64_t word) {
  const uint64_t last_bytes = ~word & kHighBits;
  word &= (last_bytes ^ (last_bytes - 1)) & ~kHighBits;
  word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
  word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
  return (word & 0x000000000fffffff) | (word >> 32) << 28;
}

}  // namespace

Field Reader::ReadAnyField(const char* p, const char* end) {
  uint64_t tag;
  p = ReadVarint(p, end, tag);
  if (p == nullptr || tag < 8 || tag > std::numeric_limits<uint32_t>::max()) {
    return {};
  }
  uint64_t size;
  switch (tag & 7) {
    case kVarint: {
      const char* after = ReadVarint(p, end, size);
      if (after == nullptr) return {};
      size = after - p;
      break;
    }
    case kFixed64:
      size = 8;
      break;
    case kBytes:
      p = ReadVarint(p, end, size);
      if (p == nullptr) return {};
      break;
    case kFixed32:
      size = 4;
      break;
    default:
      return {};
  }
  if (size > static_cast<uint64_t>(end - p)) return {};
  return {static_cast<uint32_t>(tag), std::string_view(p, size)};
}

int64_t CountVarints(std::string_view packed) {
  if (!packed.empty() && (packed.back() & 0x80) != 0) return -1;
  int64_t count = 0;
  size_t i = 0;
  // The compiler makes vector instructions of this loop.
  for (; i + kBlockSize <= packed.size(); i += kBlockSize) {
    uint8_t ends = 0;
    for (int k = 0; k < kBlockSize; ++k) ends += (packed[i + k] & 0x80) == 0;
    count += ends;
  }
  for (; i + 8 <= packed.size(); i += 8) {
    const uint64_t ones = (~Load(packed.data() + i) & kHighBits) >> 7;
    count += ones * 0x0101010101010101 >> 56;
  }
  for (; i < packed.size(); ++i) count += (packed[i] & 0x80) == 0;
  return count;
}

// Lengths vary at random, so a branch on each byte would often be mispredicted.
// This finds all the ends in a block first, and then decodes without branching.
bool DecodeVarints(std::string_view packed, int64_t* out) {
  if (std::ssize(packed) >= kBlockSize) out = DecodeShortVarints(packed, out);
  const char* p = packed.data();
  const char* const end = p + packed.size();
  char padded[kBlockSize + 8];
  uint64_t value;
  while (end - p > 8) {
    const char* block = p;
    if (end - p < std::ssize(padded)) {
      std::memset(padded, 0x80, sizeof(padded));
      std::memcpy(padded, p, end - p);
      block = padded;
    }
    int begin = 0;
    for (uint64_t ends = LastBytes(block); ends != 0; ends &= ends - 1) {
      const int after = std::countr_zero(ends) + 1;
      if (ABSL_PREDICT_TRUE(after - begin <= 8)) {
        value = Squeeze(Load(block + begin));
      } else if (ReadVarint(block + begin, block + after, value) == nullptr) {
        return false;
      }
      *out++ = static_cast<int64_t>(value);
      begin = after;
    }
    if (begin == 0) return false;
    p += begin;
  }
  while (p != end) {
    p = ReadVarint(p, end, value);
    *out++ = static_cast<int64_t>(value);
  }
  return true;
}

bool HasOnlyValidVarints(std::string_view packed) {
  // Eleven bytes or more cover an aligned group of four that all go on.
  constexpr size_t kGroup = sizeof(uint32_t);
  constexpr auto kAllGoOn = static_cast<uint32_t>(kHighBits);
  uint32_t suspects = 0;
  for (size_t i = 0; i + kGroup <= packed.size(); i += kGroup) {
    uint32_t group;
    std::memcpy(&group, packed.data() + i, kGroup);
    suspects |= (group & kAllGoOn) == kAllGoOn;
  }
  if (suspects == 0) return true;
  const char* p = packed.data();
  const char* const end = p + packed.size();
  for (uint64_t value; p != end && p != nullptr;) p = ReadVarint(p, end, value);
  return p != nullptr;
}

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void AppendVarintField(uint32_t number, uint64_t value, std::string& out) {
  AppendVarint(Tag(number, kVarint), out);
  AppendVarint(value, out);
}

void AppendBytesField(uint32_t number, std::string_view bytes,
                      std::string& out) {
  AppendVarint(Tag(number, kBytes), out);
  AppendVarint(bytes.size(), out);
  out += bytes;
}

}  // namespace headrace::wire
