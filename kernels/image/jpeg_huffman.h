// The entropy coding of a sequential JPEG (ITU-T T.81, annexes C and F.2.2).

#ifndef HEADRACE_KERNELS_IMAGE_JPEG_HUFFMAN_H_
#define HEADRACE_KERNELS_IMAGE_JPEG_HUFFMAN_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "headrace/kernels/image/jpeg_pixels.h"

namespace headrace::image {

// Reads from the highest bit of each byte, without looking for the end.
class BitReader {
 public:
  BitReader() = default;
  explicit BitReader(const uint8_t* data) : next_(data) { Refill(); }

  // Makes at least 56 bits available.
  ABSL_ATTRIBUTE_ALWAYS_INLINE void Refill() {
    static_assert(std::endian::native == std::endian::little);
    uint64_t word;
    std::memcpy(&word, next_, sizeof(word));
    bits_ |= __builtin_bswap64(word) >> available_;
    next_ += (available_ ^ 63) / 8;
    available_ |= 56;
  }
  // `count` is positive.
  uint64_t Peek(uint32_t count) const { return bits_ >> (-count & 63); }
  void Drop(uint32_t count) {
    bits_ <<= count;
    available_ -= count;
  }

  bool HasReadPast(const uint8_t* end) const {
    return next_ - available_ / 8 > end;
  }

 private:
  const uint8_t* next_ = nullptr;
  uint64_t bits_ = 0;
  uint64_t available_ = 0;
};

// A scan's data without its escapes, cut at the restart markers.
class ScanData {
 public:
  // A BitReader may run this far past the end: the most that six blocks take.
  static constexpr size_t kSlack = 6 * 64 * 4 + 16;

  // Takes the bytes after the scan's header. False unless they have only
  // restart markers, in order, before an end marker.
  bool Assign(std::string_view escaped);

  size_t num_intervals() const { return starts_.size() - 1; }
  const uint8_t* begin(size_t interval) const {
    return bytes_.data() + starts_[interval];
  }
  const uint8_t* end(size_t interval) const { return begin(interval + 1); }

 private:
  std::vector<uint8_t> bytes_;
  std::vector<size_t> starts_;
};

// Codes of up to this length are found in one step. With more, the tables would
// crowd the first-level cache.
inline constexpr int kLookupBits = 10;

// The number that the `size` bits after a symbol stand for.
constexpr int ExtendSign(int raw, int size) {
  return 2 * raw < (1 << size) ? raw - (1 << size) + 1 : raw;
}

class HuffmanCode {
 public:
  struct Match {
    uint8_t length = 0;  // 0 if there is no such code.
    uint8_t symbol = 0;
  };

  // `counts[i]` codes have i + 1 bits. False if they do not make a code.
  bool Assign(std::span<const uint8_t, 16> counts,
              std::span<const uint8_t, 256> symbols);

  // The code that starts these kLookupBits bits, if it is no longer.
  Match Short(uint32_t bits) const { return short_[bits]; }

  // Reads a symbol and the number after it, whose size is in the symbol's low
  // half. Returns the symbol, or -1 for a code that is not in the table. Needs
  // kLookupBits bits to be available, and leaves as many.
  ABSL_ATTRIBUTE_ALWAYS_INLINE int Read(BitReader& in, int& number) const {
    Match match = short_[in.Peek(kLookupBits)];
    in.Refill();
    if (ABSL_PREDICT_FALSE(match.length == 0)) {
      match = Long(in.Peek(16));
      if (match.length == 0) return -1;
    }
    const int size = match.symbol & 15;
    number = ExtendSign(in.Peek(match.length + size) & ((1 << size) - 1), size);
    in.Drop(match.length + size);
    return match.symbol;
  }

 private:
  ABSL_ATTRIBUTE_ALWAYS_INLINE Match Long(int32_t bits) const {
    for (uint8_t length = kLookupBits + 1; length <= 16; ++length) {
      const int32_t code = bits >> (16 - length);
      if (code < ends_[length]) {
        return {length, symbols_[code + offsets_[length]]};
      }
    }
    return {};
  }

  std::array<Match, 1 << kLookupBits> short_;
  // For each length, one past its last code, and what makes a code an index.
  std::array<int32_t, 17> ends_, offsets_;
  std::array<uint8_t, 256> symbols_;
};

// The code of a block's 63 AC coefficients. Each lookup must wait for the one
// before, so it yields two coefficients where it can, and without a branch.
class AcCode {
 public:
  bool Assign(std::span<const uint8_t, 16> counts,
              std::span<const uint8_t, 256> symbols);

  // Reads one block. With kKeep, it is written to `block`, which must be zeros
  // and lie in a BlockGroup. Available bits and failure are as for HuffmanCode.
  template <bool kKeep>
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool Read(BitReader& in, int16_t* block) const {
    size_t last = 0;
    Step step = steps_[in.Peek(kLookupBits)];
    in.Refill();
    do {
      const size_t first = last + step.first_advance();
      // If the first coefficient ends the block, the second is not one.
      if (ABSL_PREDICT_TRUE(first < 63)) {
        last += step.advance();
        const int8_t first_number = step.first_number();
        const size_t index = in.Peek(step.length()) + step.number_offset();
        in.Drop(step.length());
        // Every load comes before the stores. In many virtual machines a load
        // waits until the addresses of all earlier stores are known.
        step = steps_[in.Peek(kLookupBits)];
        in.Refill();
        if constexpr (kKeep) {
          const int16_t number = kNumbers[index];
          const size_t first_place = kPlaces[first], place = kPlaces[last];
          block[first_place] = first_number;
          block[place] = number;
        }
      } else {
        int number;
        const int symbol = code_.Read(in, number);
        if (symbol < 0) return false;
        last += Advance(symbol);
        step = steps_[in.Peek(kLookupBits)];
        in.Refill();
        if constexpr (kKeep) block[kPlaces[last]] = number;
      }
    } while (last < 63);
    return true;
  }

 private:
  static constexpr int kMaxTabledSize = 10;
  static constexpr uint8_t kPastTheEnd = 64;

  // A whole coefficient and the symbol of the next, in one register. Where only
  // one symbol fits, the first coefficient is a zero that changes nothing.
  class Step {
   public:
    Step() : Step(0, kPastTheEnd, 0, 0, 0) {}
    Step(uint8_t length, uint8_t first_advance, uint8_t advance,
         uint8_t first_number, uint32_t number_offset)
        : word_(length | first_advance << 8 | advance << 16 |
                uint64_t{first_number} << 24 | uint64_t{number_offset} << 32) {}

    // In bits, with the second coefficient's number.
    uint32_t length() const { return word_ & 63; }
    uint8_t first_advance() const { return word_ >> 8; }
    uint8_t advance() const { return word_ >> 16; }
    int8_t first_number() const { return static_cast<int8_t>(word_ >> 24); }
    // Turns those bits into an index of kNumbers.
    int64_t number_offset() const { return static_cast<int64_t>(word_) >> 32; }

   private:
    uint64_t word_;
  };

  // The end of a block and a run of 16 zeros count as coefficients of 0.
  static constexpr uint8_t Advance(int symbol) {
    return symbol % 16 == 0 && symbol != 0xf0 ? kPastTheEnd : symbol / 16 + 1;
  }

  // ExtendSign(raw, size), at index 2^size + raw.
  static constexpr auto kNumbers = [] {
    std::array<int16_t, 2 << kMaxTabledSize> numbers = {};
    for (int size = 0; size <= kMaxTabledSize; ++size) {
      for (int raw = 0; raw < 1 << size; ++raw) {
        numbers[(1 << size) + raw] = ExtendSign(raw, size);
      }
    }
    return numbers;
  }();

  // Undoes the zigzag order. As in libjpeg, the last place takes any overrun.
  static constexpr auto kPlaces = [] {
    std::array<uint8_t, 2 * kPastTheEnd> places = {};
    size_t next = 0;
    for (int diagonal = 0; diagonal < 15; ++diagonal) {
      for (int i = 0; i <= diagonal; ++i) {
        const int row = diagonal % 2 == 1 ? i : diagonal - i;
        const int column = diagonal - row;
        if (row < 8 && column < 8) {
          places[next++] = row * BlockGroup::kWidth + column;
        }
      }
    }
    std::fill(places.begin() + next, places.end(), places[next - 1]);
    return places;
  }();

  std::array<Step, 1 << kLookupBits> steps_;
  HuffmanCode code_;
  // The counts and symbols that these were made from.
  using Definition = std::array<uint8_t, 16 + 256>;
  std::optional<Definition> definition_;
};

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_JPEG_HUFFMAN_H_
