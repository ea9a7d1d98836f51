#include "headrace/framework/types.h"

#include <utility>

#include "hwy/base.h"

namespace headrace {
namespace {

constexpr std::pair<DataType, std::string_view> kNames[] = {
    {DataType::kBool, "bool"},
    {DataType::kInt8, "int8"},
    {DataType::kInt16, "int16"},
    {DataType::kInt32, "int32"},
    {DataType::kInt64, "int64"},
    {DataType::kUint8, "uint8"},
    {DataType::kUint16, "uint16"},
    {DataType::kUint32, "uint32"},
    {DataType::kUint64, "uint64"},
    {DataType::kFloat16, "float16"},
    {DataType::kBFloat16, "bfloat16"},
    {DataType::kFloat32, "float32"},
    {DataType::kFloat64, "float64"},
    {DataType::kComplex64, "complex64"},
    {DataType::kComplex128, "complex128"},
    {DataType::kString, "string"},
    {DataType::kResource, "resource"},
    {DataType::kVariant, "variant"},
};

}  // namespace

// Rounds to nearest, ties to even. The compiler's _Float16 would need a newer
// libgcc than the wheel may ask for.
Float16::Float16(float value) {
  const uint32_t word = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = word & 0x7fffffff;
  uint32_t result;
  if (magnitude >= 0x47800000) {  // 65536 or more, or NaN.
    result = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  } else if (magnitude < 0x38800000) {
    // Adding 0.5 shifts a subnormal's bits into place, and rounds them.
    result = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) -
             0x3f000000;
  } else {
    result = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  }
  bits = static_cast<uint16_t>(result | (word >> 16 & 0x8000));
}

Float16::operator float() const {
  const uint32_t rest = uint32_t{bits & 0x7fffu} << 13;
  const float magnitude = rest >= 0x0f800000
                              ? std::bit_cast<float>(rest | 0x7f800000)
                              : std::bit_cast<float>(rest) * 0x1p112f;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

BFloat16::BFloat16(float value)
    : bits(hwy::BitCastScalar<uint16_t>(hwy::BF16FromF32(value))) {}

std::string_view DataTypeName(DataType type) {
  for (const auto& [candidate, name] : kNames) {
    if (candidate == type) return name;
  }
  return "invalid";
}

std::optional<DataType> DataTypeFromName(std::string_view name) {
  for (const auto& [type, candidate] : kNames) {
    if (candidate == name) return type;
  }
  return std::nullopt;
}

std::optional<DataType> DataTypeFromNumber(int number) {
  for (const auto& [type, name] : kNames) {
    if (static_cast<int>(type) == number) return type;
  }
  return std::nullopt;
}

}  // namespace headrace
