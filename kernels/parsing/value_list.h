// The values of one Feature message, and the tensors that several make.

#ifndef HEADRACE_KERNELS_PARSING_VALUE_LIST_H_
#define HEADRACE_KERNELS_PARSING_VALUE_LIST_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/kernels/parsing/wire.h"

namespace headrace {

// A BytesList, FloatList or Int64List within a record, counted but not decoded.
// Error messages from this class continue a sentence about the feature.
class ValueList {
 public:
  // `feature` is a Feature message within `record`, which must outlast this. An
  // empty one gives no values. Fails unless its values are of `dtype`.
  absl::Status Open(const String& record, std::string_view feature,
                    DataType dtype);

  int64_t size() const { return size_; }

  // Writes the values to `out`, which has their dtype, from element `offset`.
  // Strings share the record's buffer.
  absl::Status CopyTo(Tensor& out, int64_t offset) const;
  // Fails where CopyTo would, but decodes nothing.
  absl::Status Check(DataType dtype) const;

 private:
  const String* record_ = nullptr;
  std::string_view list_;
  int64_t size_ = 0;
};

// A shortcut for the commonest feature: one value, written in the usual way.
// For anything else it returns false, and ValueList must be used.
template <typename T>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool ReadLoneValue(const String& record,
                                                       std::string_view feature,
                                                       T& value) {
  constexpr bool kIsString = std::is_same_v<T, String>;
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  constexpr int kKind = kIsString ? 1 : kIsFloat ? 2 : 3;
  const size_t size = feature.size();
  if (size < 4 || size - 2 >= 0x80) return false;
  uint32_t header;
  std::memcpy(&header, feature.data(), sizeof(header));
  if (header != (wire::Tag(kKind, wire::kBytes) | (size - 2) << 8 |
                 wire::Tag(1, wire::kBytes) << 16 | (size - 4) << 24)) {
    return false;
  }
  feature.remove_prefix(sizeof(header));
  if constexpr (kIsString) {
    if (feature.size() > String::kMaxInline) {
      value = record.Share(feature);
    } else {
      // Moving a string whose bytes were only just written would stall.
      std::destroy_at(&value);
      std::construct_at(&value, feature);
    }
    return true;
  } else if constexpr (kIsFloat) {
    if (feature.size() != sizeof(value)) return false;
    std::memcpy(&value, feature.data(), sizeof(value));
    return true;
  } else {
    const char* end = feature.data() + feature.size();
    uint64_t bits;
    if (wire::ReadVarint(feature.data(), end, bits) != end) return false;
    value = static_cast<int64_t>(bits);
    return true;
  }
}

// Makes an output that is the lists' values, end to end.
absl::Status OutputValues(KernelContext& ctx, int output,
                          absl::Span<const ValueList> lists);

// Makes an int32 or int64 output of the lists' offsets among those values.
absl::Status OutputRowSplits(KernelContext& ctx, int output,
                             absl::Span<const ValueList> lists);

int64_t TotalSize(absl::Span<const ValueList> lists);
int64_t LargestSize(absl::Span<const ValueList> lists);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_PARSING_VALUE_LIST_H_
