#include "headrace/kernels/data/element_packer.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "absl/base/prefetch.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

// For each component the bytes are a Header, the sizes, and the numbers, or
// else each string's size and contents.
struct Header {
  uint8_t dtype;
  uint8_t rank;
};
using Size = uint16_t;

// Beyond these, two copies cost more than they save.
constexpr size_t kMaxArrayBytes = 256;
constexpr size_t kMaxPackedBytes = 2048;
constexpr size_t kTooLarge = kMaxPackedBytes + 1;

constexpr size_t kBlockBytes = (size_t{32} << 10) - 64;

size_t PackedSize(const Tensor& tensor) {
  if (tensor.byte_size() > kMaxArrayBytes ||
      IsIn(tensor.dtype(), kHandleTypes)) {
    return kTooLarge;
  }
  size_t bytes = sizeof(Header);
  for (const int64_t size : tensor.shape().dims()) {
    bytes += size > std::numeric_limits<Size>::max() ? kTooLarge : sizeof(Size);
  }
  if (tensor.dtype() != DataType::kString) return bytes + tensor.byte_size();
  for (const String& text : tensor.flat<String>()) {
    bytes += sizeof(Size) + text.size();
  }
  return bytes;
}

template <typename T>
char* Store(T value, char* to) {
  return CopyBytes(&value, sizeof(value), to);
}

template <typename T>
T Load(const char*& from) {
  T value;
  std::memcpy(&value, std::exchange(from, from + sizeof(T)), sizeof(T));
  return value;
}

char* Write(const Tensor& tensor, char* to) {
  to = Store(Header{static_cast<uint8_t>(tensor.dtype()),
                    static_cast<uint8_t>(tensor.rank())},
             to);
  for (const int64_t size : tensor.shape().dims()) to = Store<Size>(size, to);
  if (tensor.dtype() != DataType::kString) {
    return CopyBytes(tensor.data(), tensor.byte_size(), to);
  }
  for (const String& text : tensor.flat<String>()) {
    to = CopyBytes(text.data(), text.size(), Store<Size>(text.size(), to));
  }
  return to;
}

void PrefetchBytes(const void* data, size_t size) {
  for (size_t i = 0; i < size + ABSL_CACHELINE_SIZE; i += ABSL_CACHELINE_SIZE) {
    absl::PrefetchToLocalCache(static_cast<const char*>(data) +
                               std::min(i, size));
  }
}

}  // namespace

void ElementPacker::Packed::Prefetch() const {
  if (whole_ != nullptr) return PrefetchBytes(whole_.get(), sizeof(Element));
  if (bytes_.size() <= String::kMaxInline) return;
  PrefetchBytes(bytes_.data() - sizeof(Buffer), sizeof(Buffer) + bytes_.size());
}

size_t ElementPacker::Packed::MemorySize() const {
  if (whole_ == nullptr) {
    return bytes_.size() > String::kMaxInline ? sizeof(Buffer) + bytes_.size()
                                              : 0;
  }
  size_t bytes = sizeof(Element);
  for (const Tensor& component : whole_->components) {
    bytes += headrace::MemorySize(component);
  }
  return bytes;
}

void ElementPacker::Pack(Element& element, Packed& packed) {
  const Origin& origin = element.origin;
  size_t size =
      origin.batch_size == 1 && origin.rows == nullptr ? 0 : kTooLarge;
  for (const Tensor& component : element.components) {
    size += PackedSize(component);
  }
  char* to = size <= kMaxPackedBytes ? packed.bytes_.Allocate(size) : nullptr;
  if (to == nullptr) return KeepWhole(element, packed);
  for (const Tensor& component : element.components) to = Write(component, to);
  if (origin.file.empty()) return;
  packed.file_ = &*files_.try_emplace(origin.file).first;
  ++packed.file_->second;
  packed.record_ = origin.record;
}

void ElementPacker::KeepWhole(Element& element, Packed& packed) {
  for (Tensor& component : element.components) {
    // A slice of data that the dataset itself holds pins nothing.
    if (component.dtype() == DataType::kString || component.is_exclusive()) {
      Compact(component);
    }
  }
  packed.whole_ = spare_ ? std::move(spare_) : std::make_unique<Element>();
  *packed.whole_ = std::move(element);
}

absl::Status ElementPacker::Unpack(Packed& packed, Element& element) {
  if (packed.whole_ != nullptr) {
    spare_ = std::move(packed.whole_);
    element = std::move(*spare_);
    return absl::OkStatus();
  }
  if (File* const file = std::exchange(packed.file_, nullptr)) {
    element.origin.file = file->first;
    element.origin.record = packed.record_;
    element.origin.batch_size = 1;
    element.origin.rows = nullptr;
    if (--file->second == 0) files_.erase(element.origin.file);
  } else {
    element.origin.Clear();
  }
  absl::Status status = Read(packed.bytes_, element);
  packed.bytes_ = String();
  return status;
}

absl::Status ElementPacker::Read(std::string_view bytes, Element& element) {
  size_t count = 0;
  for (const char* from = bytes.data(); from != bytes.data() + bytes.size();) {
    if (count == element.components.size()) element.components.emplace_back();
    Tensor& tensor = element.components[count++];
    const auto header = Load<Header>(from);
    const auto dtype = static_cast<DataType>(header.dtype);
    // The caller's last element often has the same form.
    if (header.rank != 0 || tensor.dtype() != dtype || tensor.rank() != 0 ||
        tensor.buffer() != nullptr) {
      TensorShape shape;
      for (int i = 0; i < header.rank; ++i) shape.AddDim(Load<Size>(from));
      HR_RETURN_IF_ERROR(tensor.Reallocate(dtype, std::move(shape)));
    }
    if (dtype != DataType::kString) {
      CopyBytes(from, tensor.byte_size(), tensor.mutable_data());
      from += tensor.byte_size();
      continue;
    }
    for (String& text : tensor.mutable_flat<String>()) {
      const auto size = Load<Size>(from);
      HR_RETURN_IF_ERROR(ReadString({from, size}, text));
      from += size;
    }
  }
  if (count < element.components.size()) element.components.resize(count);
  return absl::OkStatus();
}

// So the packed bytes are freed on the thread that is about to need as many.
absl::Status ElementPacker::ReadString(std::string_view text, String& out) {
  if (text.size() <= String::kMaxInline) {
    out = String(text);
    return absl::OkStatus();
  }
  if (text.size() > free_.size()) {
    free_ = {};
    block_ = BufferPtr(Buffer::Allocate(kBlockBytes));
    if (!block_) return ResourceExhausted("out of memory for a string");
    free_ = {block_->data(), kBlockBytes};
  }
  std::memcpy(free_.data(), text.data(), text.size());
  out = String(*block_, {free_.data(), text.size()});
  free_.remove_prefix(text.size());
  return absl::OkStatus();
}

}  // namespace headrace
