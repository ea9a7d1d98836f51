#include "headrace/kernels/image/jpeg_huffman.h"

#include <algorithm>

namespace headrace::image {

bool ScanData::Assign(std::string_view escaped) {
  constexpr uint8_t kFirstRestart = 0xd0, kEndOfImage = 0xd9;
  bytes_.resize(std::max(bytes_.size(), escaped.size() + kSlack));
  starts_.assign(1, 0);
  for (size_t size = 0;;) {
    const size_t plain = escaped.find('\xff');
    if (plain == escaped.npos || plain + 1 == escaped.size()) return false;
    std::memcpy(&bytes_[size], escaped.data(), plain + 1);
    size += plain;
    const uint8_t marker = escaped[plain + 1];
    escaped.remove_prefix(plain + 2);
    if (marker == 0) {
      ++size;
      continue;
    }
    starts_.push_back(size);
    if (marker == kEndOfImage) return true;
    if (marker != kFirstRestart + (num_intervals() - 1) % 8) return false;
  }
}

bool HuffmanCode::Assign(std::span<const uint8_t, 16> counts,
                         std::span<const uint8_t, 256> symbols) {
  short_.fill({});
  int32_t code = 0, index = 0;
  for (uint8_t length = 1; length <= 16; ++length, code *= 2) {
    const int count = counts[length - 1];
    // No code may be all ones.
    if (code + count >= 1 << length || index + count > symbols_.size()) {
      return false;
    }
    offsets_[length] = index - code;
    ends_[length] = code + count;
    for (; code < ends_[length]; ++code, ++index) {
      symbols_[index] = symbols[index];
      if (const int spare = kLookupBits - length; spare >= 0) {
        std::fill_n(&short_[code << spare], 1 << spare,
                    Match{length, symbols[index]});
      }
    }
  }
  return true;
}

bool AcCode::Assign(std::span<const uint8_t, 16> counts,
                    std::span<const uint8_t, 256> symbols) {
  // The files of one source mostly share their tables, which take as long to
  // make as a thumbnail takes to decode.
  Definition definition;
  std::copy_n(symbols.begin(), symbols.size(),
              std::copy_n(counts.begin(), counts.size(), definition.begin()));
  if (definition == definition_) return true;
  definition_.reset();
  if (!code_.Assign(counts, symbols)) return false;
  definition_ = definition;
  for (int bits = 0; bits < steps_.size(); ++bits) {
    const auto prefix = [bits](int count) {
      return bits >> (kLookupBits - count);
    };
    // Leaves the number of `last` to be read, which comes after `known` bits.
    const auto ending_with = [&](HuffmanCode::Match last, int known,
                                 int first_advance, int advance, int number) {
      const int size = last.symbol % 16;
      return Step(known + size, first_advance, advance + Advance(last.symbol),
                  number, (1 - prefix(known)) * (1 << size));
    };
    const HuffmanCode::Match first = code_.Short(bits);
    const int size = first.symbol % 16, used = first.length + size;
    const int advance = Advance(first.symbol);
    const HuffmanCode::Match next =
        code_.Short((uint64_t{1} << used) * bits % steps_.size());
    if (first.length == 0 || size > kMaxTabledSize) {
      steps_[bits] = Step();
    } else if (advance == kPastTheEnd || size > 7 || next.length == 0 ||
               used + next.length > kLookupBits ||
               next.symbol % 16 > kMaxTabledSize) {
      steps_[bits] = ending_with(first, first.length, 1, 0, 0);
    } else {
      steps_[bits] = ending_with(next, used + next.length, advance, advance,
                                 ExtendSign(prefix(used) % (1 << size), size));
    }
  }
  return true;
}

}  // namespace headrace::image
