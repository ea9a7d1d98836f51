// The element types of tensors.

#ifndef HEADRACE_FRAMEWORK_TYPES_H_
#define HEADRACE_FRAMEWORK_TYPES_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "headrace/framework/tstring.h"
#include "headrace/framework/variant.h"

namespace headrace {

// The numbers are those of TensorFlow's wire format.
enum class DataType : uint8_t {
  kInvalid = 0,
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kBFloat16 = 14,
  kUint16 = 17,
  kComplex128 = 18,
  kFloat16 = 19,
  kResource = 20,
  kVariant = 21,
  kUint32 = 22,
  kUint64 = 23,
};

// A set of dtypes, as a bit mask.
using TypeSet = uint32_t;

template <typename... Types>
constexpr TypeSet TypesOf(Types... types) {
  return ((TypeSet{1} << static_cast<int>(types)) | ...);
}
constexpr bool IsIn(DataType type, TypeSet set) {
  return (TypesOf(type) & set) != 0;
}

inline constexpr TypeSet kIndexTypes =
    TypesOf(DataType::kInt32, DataType::kInt64);
inline constexpr TypeSet kSignedTypes =
    kIndexTypes | TypesOf(DataType::kInt8, DataType::kInt16);
inline constexpr TypeSet kUnsignedTypes = TypesOf(
    DataType::kUint8, DataType::kUint16, DataType::kUint32, DataType::kUint64);
inline constexpr TypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr TypeSet kHalfTypes =
    TypesOf(DataType::kFloat16, DataType::kBFloat16);
inline constexpr TypeSet kFloatTypes =
    kHalfTypes | TypesOf(DataType::kFloat32, DataType::kFloat64);
inline constexpr TypeSet kComplexTypes =
    TypesOf(DataType::kComplex64, DataType::kComplex128);
inline constexpr TypeSet kRealTypes = kIntegerTypes | kFloatTypes;
inline constexpr TypeSet kNumberTypes = kRealTypes | kComplexTypes;
// The types that memcpy can copy.
inline constexpr TypeSet kPlainTypes = kNumberTypes | TypesOf(DataType::kBool);
inline constexpr TypeSet kHandleTypes =
    TypesOf(DataType::kResource, DataType::kVariant);
inline constexpr TypeSet kAllTypes =
    kPlainTypes | kHandleTypes | TypesOf(DataType::kString);

// The two 16-bit floats are for storage: arithmetic is done in float.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  operator float() const;  // NOLINT

  uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  operator float() const {  // NOLINT
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits;
};

// The dtype of a C++ type. type_dispatch.h adds the complex ones.
template <typename T>
inline constexpr DataType kDataTypeOf = DataType::kInvalid;

#define HR_MAP_DATA_TYPE(cpp_type, enumerator) \
  template <>                                  \
  inline constexpr DataType kDataTypeOf<cpp_type> = DataType::enumerator

HR_MAP_DATA_TYPE(bool, kBool);
HR_MAP_DATA_TYPE(int8_t, kInt8);
HR_MAP_DATA_TYPE(int16_t, kInt16);
HR_MAP_DATA_TYPE(int32_t, kInt32);
HR_MAP_DATA_TYPE(int64_t, kInt64);
HR_MAP_DATA_TYPE(uint8_t, kUint8);
HR_MAP_DATA_TYPE(uint16_t, kUint16);
HR_MAP_DATA_TYPE(uint32_t, kUint32);
HR_MAP_DATA_TYPE(uint64_t, kUint64);
HR_MAP_DATA_TYPE(Float16, kFloat16);
HR_MAP_DATA_TYPE(BFloat16, kBFloat16);
HR_MAP_DATA_TYPE(float, kFloat32);
HR_MAP_DATA_TYPE(double, kFloat64);
HR_MAP_DATA_TYPE(String, kString);
HR_MAP_DATA_TYPE(Variant, kVariant);

// Bytes per element.
constexpr size_t DataTypeSize(DataType type) {
  static_assert(sizeof(String) == 24 && sizeof(Variant) == 16);
  constexpr uint8_t kSizes[] = {0, 4, 8, 4, 1, 2, 1,  24, 8,  8,  1, 0,
                                0, 0, 2, 0, 0, 2, 16, 2,  16, 16, 4, 8};
  return kSizes[static_cast<int>(type)];
}

// The names are Python's: "float32", "string", "variant".
std::string_view DataTypeName(DataType type);
std::optional<DataType> DataTypeFromName(std::string_view name);
std::optional<DataType> DataTypeFromNumber(int number);

template <typename Sink>
void AbslStringify(Sink& sink, DataType type) {
  sink.Append(DataTypeName(type));
}

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TYPES_H_
