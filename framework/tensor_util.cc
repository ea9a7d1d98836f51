#include "headrace/framework/tensor_util.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <type_traits>

#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace {
namespace {

template <typename T>
std::string Format(const T& value) {
  if constexpr (std::is_same_v<T, String>) {
    constexpr size_t kLimit = 200;
    return absl::StrCat("\"",
                        absl::Utf8SafeCEscape(value.view().substr(0, kLimit)),
                        value.size() > kLimit ? "\"..." : "\"");
  } else if constexpr (std::is_same_v<T, Variant>) {
    return absl::StrCat("<", value ? value->type_name() : "null", ">");
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (IsIn(kDataTypeOf<T>, kComplexTypes)) {
    return absl::StrCat("(", Format(value.real()), ",", Format(value.imag()),
                        ")");
  } else {
    char text[32];
    const auto result = std::to_chars(text, text + sizeof(text),
                                      static_cast<ComputeType<T>>(value));
    return std::string(text, result.ptr);
  }
}

std::string FormatElement(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DataType::kResource) {
    return Format(tensor.flat<Variant>()[index]);
  }
  const auto format = [&]<typename T>() -> absl::StatusOr<std::string> {
    return Format(tensor.flat<T>()[index]);
  };
  return Dispatch<kAllTypes>(tensor.dtype(), format).value_or("?");
}

// Appends the block at `axis` whose first element is `next`.
void AppendValues(const Tensor& tensor, int axis, int64_t limit, int64_t& next,
                  std::string& out) {
  if (axis == tensor.rank()) {
    out += FormatElement(tensor, next++);
    return;
  }
  out += '[';
  for (int64_t i = 0; i < tensor.dim(axis); ++i) {
    if (i > 0) out += ',';
    if (next >= limit || i >= limit) {
      out += "...";
      break;
    }
    AppendValues(tensor, axis + 1, limit, next, out);
  }
  out += ']';
}

// An owner that is smaller than the string only holds on to another library's
// memory, of which there may be any amount.
bool Pins(const String& text) {
  const Buffer* const owner = text.owner();
  return owner != nullptr &&
         (owner->size() / 2 > text.size() || owner->size() < text.size());
}

// Moves the strings that pin memory into one buffer.
void CompactStrings(absl::Span<String> strings) {
  size_t total = 0;
  for (const String& text : strings) total += Pins(text) ? text.size() : 0;
  const BufferPtr buffer(total == 0 ? nullptr : Buffer::Allocate(total));
  if (!buffer) return;
  char* next = buffer->data();
  for (String& text : strings) {
    if (!Pins(text)) continue;
    char* const begin =
        std::exchange(next, std::ranges::copy(text.view(), next).out);
    text = String(*buffer, {begin, next});
  }
}

}  // namespace

void CopyElements(const Tensor& from, int64_t from_offset, Tensor& to,
                  int64_t to_offset, int64_t count) {
  if (IsIn(from.dtype(), kPlainTypes)) {
    const size_t size = DataTypeSize(from.dtype());
    std::memcpy(to.mutable_data() + to_offset * size,
                from.data() + from_offset * size, count * size);
  } else if (from.dtype() == DataType::kString) {
    std::copy_n(from.flat<String>().data() + from_offset, count,
                to.mutable_flat<String>().data() + to_offset);
  } else {
    std::copy_n(from.flat<Variant>().data() + from_offset, count,
                to.mutable_flat<Variant>().data() + to_offset);
  }
}

void FillElements(const Tensor& value, Tensor& to, int64_t offset,
                  int64_t count) {
  const std::string_view bytes(value.data(), value.byte_size());
  if (IsIn(value.dtype(), kPlainTypes) &&
      bytes.find_first_not_of(bytes[0]) == bytes.npos) {
    std::memset(to.mutable_data() + offset * bytes.size(), bytes[0],
                count * bytes.size());
    return;
  }
  DispatchBySize(value.dtype(), [&]<typename T>() {
    std::fill_n(to.mutable_bits<T>().data() + offset, count,
                value.bits<T>()[0]);
  });
}

absl::StatusOr<Tensor> Zeros(DataType dtype, TensorShape shape) {
  HR_ASSIGN_OR_RETURN(Tensor zeros, Tensor::Allocate(dtype, std::move(shape)));
  std::memset(zeros.mutable_data(), 0, zeros.byte_size());
  return zeros;
}

absl::StatusOr<Tensor> DeepCopy(const Tensor& tensor) {
  HR_ASSIGN_OR_RETURN(Tensor copy,
                      Tensor::Allocate(tensor.dtype(), tensor.shape()));
  CopyElements(tensor, 0, copy, 0, tensor.size());
  return copy;
}

TensorShape::Dims IndexVector(const Tensor& tensor) {
  TensorShape::Dims values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) values[i] = IndexAt(tensor, i);
  return values;
}

absl::StatusOr<Tensor> IndexTensor(DataType dtype, TensorShape shape,
                                   absl::Span<const int64_t> values) {
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  for (size_t i = 0; i < values.size(); ++i) {
    if (dtype == DataType::kInt64) {
      tensor.mutable_flat<int64_t>()[i] = values[i];
    } else if (std::in_range<int32_t>(values[i])) {
      tensor.mutable_flat<int32_t>()[i] = static_cast<int32_t>(values[i]);
    } else {
      return InvalidArgument(values[i], " does not fit in int32");
    }
  }
  return tensor;
}

size_t MemorySize(const Tensor& tensor) {
  size_t bytes = tensor.byte_size();
  if (tensor.dtype() == DataType::kString) {
    for (const String& text : tensor.flat<String>()) {
      if (text.size() > String::kMaxInline) bytes += text.size();
    }
  }
  return bytes;
}

void Compact(Tensor& tensor) {
  const bool strings = tensor.dtype() == DataType::kString;
  if (Pins(tensor) || (strings && !tensor.is_exclusive())) {
    absl::StatusOr<Tensor> copy = DeepCopy(tensor);
    if (!copy.ok()) return;  // Without memory for a copy, go on sharing.
    tensor = *std::move(copy);
  }
  if (strings) CompactStrings(tensor.mutable_flat<String>());
}

bool SameContents(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.dtype() == DataType::kString)
    return a.flat<String>() == b.flat<String>();
  if (IsIn(a.dtype(), kHandleTypes)) {
    return a.flat<Variant>() == b.flat<Variant>();
  }
  return std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

std::string SummarizeValues(const Tensor& tensor, int64_t limit) {
  if (tensor.dtype() == DataType::kInvalid) return "<nothing>";
  std::string out;
  int64_t next = 0;
  AppendValues(tensor, 0, limit, next, out);
  return out;
}

std::string DebugString(const Tensor& tensor, int64_t limit) {
  return absl::StrCat(tensor.dtype(), tensor.shape(), " ",
                      SummarizeValues(tensor, limit));
}

}  // namespace headrace
