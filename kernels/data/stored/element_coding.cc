#include "headrace/kernels/data/stored/element_coding.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "headrace/framework/errors.h"
#include "headrace/framework/storable_value.h"

namespace headrace::stored {
namespace {

static_assert(std::endian::native == std::endian::little);

// How deeply variants may hold variants. It bounds the recursion.
constexpr int kMaxNesting = 16;

void PutNumber(uint64_t number, std::string& out) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

void PutBytes(std::string_view bytes, std::string& out) {
  PutNumber(bytes.size(), out);
  out.append(bytes);
}

// Puts the length of what follows `start` before it.
void Frame(size_t start, std::string& out) {
  std::string length;
  PutNumber(out.size() - start, length);
  out.insert(start, length);
}

absl::Status PutTensor(const Tensor& tensor, int nesting, std::string& out);

absl::Status PutVariant(const Variant& value, int nesting, std::string& out) {
  PutBytes(value == nullptr ? "" : value->type_name(), out);
  if (value == nullptr) return absl::OkStatus();
  const auto* storable = dynamic_cast<const StorableValue*>(value.get());
  if (storable == nullptr) {
    return Unimplemented("cannot store a ", value->type_name(), " in a file");
  }
  if (nesting == kMaxNesting) {
    return Unimplemented("cannot store values that are nested more than ",
                         kMaxNesting, " deep");
  }
  const std::vector<Tensor> parts = storable->Parts();
  PutNumber(parts.size(), out);
  for (const Tensor& part : parts) {
    HR_RETURN_IF_ERROR(PutTensor(part, nesting + 1, out));
  }
  return absl::OkStatus();
}

absl::Status PutTensor(const Tensor& tensor, int nesting, std::string& out) {
  PutNumber(static_cast<uint64_t>(tensor.dtype()), out);
  PutNumber(tensor.rank(), out);
  for (int64_t size : tensor.shape().dims()) PutNumber(size, out);
  if (tensor.dtype() == DataType::kString) {
    for (const String& text : tensor.flat<String>()) PutBytes(text, out);
  } else if (IsIn(tensor.dtype(), kHandleTypes)) {
    for (const Variant& value : tensor.flat<Variant>()) {
      HR_RETURN_IF_ERROR(PutVariant(value, nesting, out));
    }
  } else {
    out.append(tensor.data(), tensor.byte_size());
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> TakeNumber(std::string_view& rest, uint64_t most) {
  uint64_t number = 0;
  for (int shift = 0; shift < 63 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    number |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if (byte >= 0x80) continue;
    if (number <= most) return number;
    break;
  }
  return DataLoss("a number is cut off or out of range");
}

absl::StatusOr<std::string_view> TakeBytes(std::string_view& rest) {
  HR_ASSIGN_OR_RETURN(const uint64_t size, TakeNumber(rest, rest.size()));
  if (size > rest.size()) return DataLoss("a length is too large");
  const std::string_view bytes = rest.substr(0, size);
  rest.remove_prefix(size);
  return bytes;
}

class Decoder {
 public:
  Decoder(const String& block, std::string_view bytes)
      : block_(block), rest_(bytes) {}

  bool done() const { return rest_.empty(); }

  absl::Status TakeTensor(int nesting, Tensor& tensor) {
    HR_ASSIGN_OR_RETURN(const uint64_t number, TakeNumber(rest_, 0xff));
    const std::optional<DataType> dtype =
        DataTypeFromNumber(static_cast<int>(number));
    if (!dtype || !IsIn(*dtype, kAllTypes)) {
      return DataLoss("there is no dtype ", number);
    }
    HR_ASSIGN_OR_RETURN(TensorShape shape, TakeShape());
    // Nothing is allocated for more values than there are bytes.
    const bool is_plain = IsIn(*dtype, kPlainTypes);
    const int64_t count = shape.num_elements();
    if (count < 0 || static_cast<uint64_t>(count) >
                         rest_.size() / (is_plain ? DataTypeSize(*dtype) : 1)) {
      return DataLoss("a tensor of shape ", shape, " is cut off");
    }
    HR_RETURN_IF_ERROR(tensor.Reallocate(*dtype, std::move(shape)));
    if (is_plain) return TakePlain(tensor);
    if (*dtype == DataType::kString) {
      for (String& text : tensor.mutable_flat<String>()) {
        HR_ASSIGN_OR_RETURN(const std::string_view bytes, TakeBytes(rest_));
        text = block_.Share(bytes);
      }
      return absl::OkStatus();
    }
    for (Variant& value : tensor.mutable_flat<Variant>()) {
      HR_ASSIGN_OR_RETURN(value, TakeVariant(nesting));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<TensorShape> TakeShape() {
    HR_ASSIGN_OR_RETURN(const uint64_t rank, TakeNumber(rest_, kMaxRank));
    TensorShape shape;
    for (uint64_t axis = 0; axis < rank; ++axis) {
      HR_ASSIGN_OR_RETURN(
          const uint64_t size,
          TakeNumber(rest_, std::numeric_limits<int64_t>::max()));
      shape.AddDim(static_cast<int64_t>(size));
    }
    return shape;
  }

  absl::Status TakePlain(Tensor& tensor) {
    const std::string_view bytes = rest_.substr(0, tensor.byte_size());
    rest_.remove_prefix(bytes.size());
    if (tensor.dtype() == DataType::kBool) {
      std::ranges::transform(bytes, tensor.mutable_flat<bool>().begin(),
                             [](char byte) { return byte != 0; });
    } else {
      std::ranges::copy(bytes, tensor.mutable_data());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Variant> TakeVariant(int nesting) {
    HR_ASSIGN_OR_RETURN(const std::string_view type, TakeBytes(rest_));
    if (type.empty()) return Variant();
    if (nesting == kMaxNesting) return DataLoss("values are nested too deeply");
    HR_ASSIGN_OR_RETURN(uint64_t count, TakeNumber(rest_, rest_.size()));
    std::vector<Tensor> parts;
    for (; count > 0; --count) {
      HR_RETURN_IF_ERROR(TakeTensor(nesting + 1, parts.emplace_back()));
    }
    return StorableValue::Load(type, std::move(parts));
  }

  const String& block_;
  std::string_view rest_;
};

}  // namespace

absl::Status EncodeElement(absl::Span<const Tensor> components,
                           std::string& block) {
  const size_t start = block.size();
  PutNumber(static_cast<uint64_t>(absl::StatusCode::kOk), block);
  for (const Tensor& component : components) {
    HR_RETURN_IF_ERROR(PutTensor(component, 0, block));
  }
  Frame(start, block);
  return absl::OkStatus();
}

void EncodeError(const absl::Status& error, std::string& block) {
  const size_t start = block.size();
  PutNumber(static_cast<uint64_t>(error.code()), block);
  block.append(error.message());
  Frame(start, block);
}

absl::StatusOr<std::string_view> TakeResult(std::string_view& rest) {
  return TakeBytes(rest);
}

absl::Status DecodeResult(const String& block, std::string_view result,
                          const ElementSpec& spec, Element& element,
                          absl::Status& error) {
  constexpr auto kLastCode =
      static_cast<uint64_t>(absl::StatusCode::kUnauthenticated);
  HR_ASSIGN_OR_RETURN(const uint64_t code, TakeNumber(result, kLastCode));
  if (code != 0) {
    error = absl::Status(static_cast<absl::StatusCode>(code), result);
    return absl::OkStatus();
  }
  Decoder decoder(block, result);
  element.components.resize(spec.size());
  for (size_t i = 0; i < spec.size(); ++i) {
    Tensor& component = element.components[i];
    HR_RETURN_IF_ERROR(decoder.TakeTensor(0, component));
    if (component.dtype() != spec[i].dtype ||
        !spec[i].shape.IsCompatibleWith(component.shape())) {
      return InvalidArgument("component ", i, " is ",
                             TensorSpec::Of(component).ToString(), ", not ",
                             spec[i].ToString());
    }
  }
  if (!decoder.done()) return DataLoss("bytes follow the last component");
  return absl::OkStatus();
}

}  // namespace headrace::stored
