#include "headrace/framework/tensor.h"

#include <memory>
#include <new>

#include "headrace/framework/errors.h"

namespace headrace {
namespace {

template <typename T>
void DestroyAll(char* data, size_t size) {
  std::destroy_n(reinterpret_cast<T*>(data), size / sizeof(T));
}

Buffer::Finalizer FinalizerFor(DataType dtype) {
  if (dtype == DataType::kString) return DestroyAll<String>;
  return IsIn(dtype, kHandleTypes) ? DestroyAll<Variant> : nullptr;
}

absl::Status WhyInvalid(const TensorShape& shape) {
  if (shape.rank() > kMaxRank) {
    return InvalidArgument("a tensor may have at most ", kMaxRank,
                           " dimensions, not ", shape.rank());
  }
  if (!shape.is_fully_defined()) {
    return InvalidArgument("a tensor's sizes must not be negative, got ",
                           shape);
  }
  return InvalidArgument("shape ", shape, " has too many elements");
}

}  // namespace

Tensor::Tensor(const Tensor& other) : shape_(other.shape_) {
  ShareContents(other, 0, other.size_);
}

Tensor& Tensor::operator=(const Tensor& other) {
  // `other` may be owned by a variant that this tensor holds.
  if (this == &other || IsIn(dtype_, kHandleTypes))
    return *this = Tensor(other);
  Reset();
  shape_ = other.shape_;
  ShareContents(other, 0, other.size_);
  return *this;
}

absl::StatusOr<Tensor> Tensor::Allocate(DataType dtype, TensorShape shape) {
  Tensor tensor;
  HR_RETURN_IF_ERROR(tensor.Reallocate(dtype, std::move(shape)));
  return tensor;
}

absl::Status Tensor::Reallocate(DataType dtype, TensorShape shape) {
  Reset();
  const int64_t size = shape.num_elements();
  size_t bytes;
  if (size < 0 || shape.rank() > kMaxRank ||
      __builtin_mul_overflow(size, DataTypeSize(dtype), &bytes)) {
    return WhyInvalid(shape);
  }
  if (bytes > kInlineBytes) {
    buffer_ = Buffer::Allocate(bytes, FinalizerFor(dtype));
    if (buffer_ == nullptr) {
      return ResourceExhausted("out of memory for a ", dtype,
                               " tensor of shape ", shape);
    }
    data_ = buffer_->data();
  }
  if (IsIn(dtype, kOwningTypes)) std::memset(mutable_data(), 0, bytes);
  shape_ = std::move(shape);
  dtype_ = dtype;
  size_ = size;
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Tensor::Borrow(DataType dtype, TensorShape shape,
                                      const void* data,
                                      std::shared_ptr<const void> owner) {
  assert(!IsIn(dtype, kOwningTypes));
  if (shape.num_elements() < 0 || shape.rank() > kMaxRank) {
    return WhyInvalid(shape);
  }
  Tensor tensor;
  tensor.buffer_ = Buffer::Holding(std::move(owner));
  if (tensor.buffer_ == nullptr) return ResourceExhausted("out of memory");
  tensor.data_ = static_cast<char*>(const_cast<void*>(data));
  tensor.dtype_ = dtype;
  tensor.size_ = shape.num_elements();
  tensor.shape_ = std::move(shape);
  return tensor;
}

Tensor Tensor::Resource(Variant value) {
  Tensor tensor = Scalar(std::move(value));
  tensor.dtype_ = DataType::kResource;
  return tensor;
}

Tensor Tensor::NewVector(DataType dtype, size_t size) {
  Tensor tensor;
  if (!tensor.Reallocate(dtype, {static_cast<int64_t>(size)}).ok()) {
    throw std::bad_alloc();
  }
  return tensor;
}

Tensor Tensor::View(int64_t first_element, TensorShape shape) const {
  Tensor view;
  const int64_t size = shape.num_elements();
  assert(size >= 0 && first_element + size <= size_);
  view.shape_ = std::move(shape);
  view.ShareContents(*this, first_element, size);
  return view;
}

Tensor Tensor::Row(int64_t index) const {
  return View(index * (size_ / dim(0)), shape_.Subshape(1));
}

Tensor Tensor::Rows(int64_t begin, int64_t end) const {
  TensorShape shape = shape_;
  shape.set_dim(0, end - begin);
  return View(size_ == 0 ? 0 : begin * (size_ / dim(0)), std::move(shape));
}

Tensor Tensor::Reinterpreted(DataType dtype, TensorShape shape) const {
  Tensor view = *this;
  view.dtype_ = dtype;
  view.size_ = shape.num_elements();
  view.shape_ = std::move(shape);
  assert(view.byte_size() == byte_size());
  if (reinterpret_cast<uintptr_t>(view.data()) %
          std::min<size_t>(DataTypeSize(dtype), 8) ==
      0) {
    return view;
  }
  // A slice of narrow elements need not be aligned for wider ones.
  Tensor aligned = NewVector(dtype, view.size_);
  std::memcpy(aligned.mutable_data(), data(), byte_size());
  aligned.shape_ = view.shape_;
  return aligned;
}

void Tensor::ShareContents(const Tensor& other, int64_t first, int64_t size) {
  dtype_ = other.dtype_;
  size_ = size;
  const char* source = other.data() + first * DataTypeSize(dtype_);
  if (byte_size() > kInlineBytes) {
    buffer_ = other.buffer_;
    buffer_->AddReference();
    data_ = const_cast<char*>(source);
  } else if (size == 0 || !IsIn(dtype_, kOwningTypes)) {
    std::memcpy(inline_, source, byte_size());
  } else if (dtype_ == DataType::kString) {
    new (inline_) String(*reinterpret_cast<const String*>(source));
  } else {
    new (inline_) Variant(*reinterpret_cast<const Variant*>(source));
  }
}

void Tensor::Release() {
  if (buffer_ != nullptr) {
    std::exchange(buffer_, nullptr)->DropReference();
  } else if (size_ == 0) {
    return;
  } else if (dtype_ == DataType::kString) {
    std::destroy_at(reinterpret_cast<String*>(inline_));
  } else {
    std::destroy_at(reinterpret_cast<Variant*>(inline_));
  }
}

}  // namespace headrace
