// The protocol buffer wire format, for messages that are read in place.

#ifndef HEADRACE_KERNELS_PARSING_WIRE_H_
#define HEADRACE_KERNELS_PARSING_WIRE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"

namespace headrace::wire {

enum Type : uint32_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr uint32_t Tag(uint32_t number, Type type) {
  return number << 3 | type;
}

// Returns the end of the varint at `p`, or null if it is cut off or too long.
inline const char* ReadVarint(const char* p, const char* end, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && p != end; shift += 7) {
    const uint8_t byte = *p++;
    value |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return p;
  }
  return nullptr;
}

struct Field {
  uint32_t number() const { return tag >> 3; }
  // Requires the type kVarint.
  uint64_t varint() const {
    uint64_t value;
    ReadVarint(payload.data(), payload.data() + payload.size(), value);
    return value;
  }

  uint32_t tag = 0;
  // The bytes after the tag and any length. So an item of a repeated field
  // looks like a packed list of one.
  std::string_view payload;
};

// Walks over the fields of a message:
//
//   for (Field field; reader.Next(field);) ...
//   if (!reader.done()) ...
class Reader {
 public:
  explicit Reader(std::string_view message)
      : p_(message.data()), end_(p_ + message.size()) {}

  // False at the end of the message, or at a malformed field.
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool Next(Field& field) {
    if (p_ == end_) return false;
    // Most fields have a one-byte tag followed by a one-byte length.
    const uint8_t tag = p_[0];
    if (ABSL_PREDICT_TRUE((tag & 0x87) == kBytes && tag > 7 && end_ - p_ > 1)) {
      const uint8_t size = p_[1];
      if (ABSL_PREDICT_TRUE(size < 0x80 && size <= end_ - p_ - 2)) {
        field = {tag, std::string_view(p_ + 2, size)};
        p_ += 2 + size;
        return true;
      }
    }
    field = ReadAnyField(p_, end_);
    if (field.tag == 0) return false;
    p_ = field.payload.data() + field.payload.size();
    return true;
  }

  // Whether all of the message has been read.
  bool done() const { return p_ == end_; }

 private:
  // Gives a tag of 0 if the field is malformed.
  static Field ReadAnyField(const char* p, const char* end);

  const char* p_;
  const char* end_;
};

// The number of varints in a packed list, or -1 if the last is cut off.
int64_t CountVarints(std::string_view packed);

// Writes the CountVarints(packed) values, which must not be -1, to `out`.
// False if one of them is longer than ten bytes.
bool DecodeVarints(std::string_view packed, int64_t* out);

// Whether DecodeVarints would succeed.
bool HasOnlyValidVarints(std::string_view packed);

void AppendVarint(uint64_t value, std::string& out);
void AppendVarintField(uint32_t number, uint64_t value, std::string& out);
void AppendBytesField(uint32_t number, std::string_view bytes,
                      std::string& out);

}  // namespace headrace::wire

#endif  // HEADRACE_KERNELS_PARSING_WIRE_H_
