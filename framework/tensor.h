#ifndef HEADRACE_FRAMEWORK_TENSOR_H_
#define HEADRACE_FRAMEWORK_TENSOR_H_

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/buffer.h"
#include "headrace/framework/tensor_shape.h"
#include "headrace/framework/tstring.h"
#include "headrace/framework/types.h"
#include "headrace/framework/variant.h"

namespace headrace {

// A dense, row-major array. Up to 24 bytes of elements (a scalar, a string, a
// short shape) live in the object itself, so they need no allocation, and
// pointers to them last only until it moves. Larger contents are in a Buffer
// that copies and slices share.
//
// Whoever allocates a tensor fills it. After that it is immutable, except to a
// holder for whom is_exclusive() is true.
class Tensor {
 public:
  // Holds nothing, and has dtype kInvalid.
  Tensor() = default;

  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept : shape_(std::move(other.shape_)) {
    TakeContents(other);
  }
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept {
    if (this != &other) {
      Reset();
      shape_ = std::move(other.shape_);
      TakeContents(other);
    }
    return *this;
  }
  ~Tensor() { Reset(); }

  // Numbers are uninitialized; strings and variants are empty. Fails on a
  // negative size, too high a rank or too little memory.
  static absl::StatusOr<Tensor> Allocate(DataType dtype, TensorShape shape);
  // The same, in place of this tensor's contents.
  absl::Status Reallocate(DataType dtype, TensorShape shape);
  // Numbers that stay where they are, in memory that `owner` keeps. They must
  // be aligned for their type, and must not change.
  static absl::StatusOr<Tensor> Borrow(DataType dtype, TensorShape shape,
                                       const void* data,
                                       std::shared_ptr<const void> owner);

  template <typename T>
  static Tensor Scalar(T value) {
    Tensor tensor;
    tensor.SetScalar(std::move(value));
    return tensor;
  }
  static Tensor Scalar(std::string_view text) { return Scalar(String(text)); }
  static Tensor Scalar(const char* text) { return Scalar(String(text)); }
  static Tensor Scalar(const std::string& text) { return Scalar(String(text)); }
  // A scalar of dtype kResource.
  static Tensor Resource(Variant value);

  // Copies `values`. Like std::vector, throws std::bad_alloc without memory.
  template <typename T>
  static Tensor Vector(absl::Span<const T> values) {
    Tensor tensor = NewVector(kDataTypeOf<T>, values.size());
    std::copy(values.begin(), values.end(), tensor.mutable_flat<T>().begin());
    return tensor;
  }

  template <typename T>
  void SetScalar(T value) {
    static_assert(kDataTypeOf<T> != DataType::kInvalid);
    Reset();
    if (!shape_.is_scalar()) shape_ = TensorShape();
    dtype_ = kDataTypeOf<T>;
    size_ = 1;
    new (inline_) T(std::move(value));
  }

  // Releases the contents, leaving the dtype kInvalid.
  void Reset() {
    if (buffer_ != nullptr || IsIn(dtype_, kOwningTypes)) Release();
    dtype_ = DataType::kInvalid;
    size_ = 0;
  }

  DataType dtype() const { return dtype_; }
  const TensorShape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  int64_t dim(int axis) const { return shape_.dim(axis); }
  // The number of elements.
  int64_t size() const { return size_; }
  // The size of the array of elements, without what strings point to.
  size_t byte_size() const { return size_ * DataTypeSize(dtype_); }

  const char* data() const { return buffer_ != nullptr ? data_ : inline_; }
  char* mutable_data() { return buffer_ != nullptr ? data_ : inline_; }

  // T is the C++ type of dtype(); for kResource that is Variant.
  template <typename T>
  absl::Span<const T> flat() const {
    assert(Holds<T>());
    return bits<T>();
  }
  template <typename T>
  absl::Span<T> mutable_flat() {
    assert(Holds<T>());
    return mutable_bits<T>();
  }
  // Requires size() == 1.
  template <typename T>
  const T& scalar() const {
    assert(size_ == 1);
    return flat<T>()[0];
  }

  // Like flat(), for any T of the elements' size.
  template <typename T>
  absl::Span<const T> bits() const {
    return absl::Span<const T>(reinterpret_cast<const T*>(data()), size_);
  }
  template <typename T>
  absl::Span<T> mutable_bits() {
    return absl::Span<T>(reinterpret_cast<T*>(mutable_data()), size_);
  }

  // Views, which copy no elements. `shape` must be fully defined and, for
  // Reshaped, have size() elements. Rows and offsets must be in range.
  Tensor Reshaped(TensorShape shape) const { return View(0, std::move(shape)); }
  Tensor View(int64_t first_element, TensorShape shape) const;
  // Element `index` of the first dimension, without that dimension.
  Tensor Row(int64_t index) const;
  Tensor Rows(int64_t begin, int64_t end) const;
  // The same bytes as another plain dtype; the total size must be equal.
  Tensor Reinterpreted(DataType dtype, TensorShape shape) const;

  // Makes it the only row of a tensor of one more dimension.
  void AddFirstDim() { shape_.InsertDim(0, 1); }

  // Whether nothing else refers to these elements, so that they may be
  // overwritten.
  bool is_exclusive() const {
    return buffer_ == nullptr || (buffer_->unique() && !buffer_->is_borrowed());
  }
  // Null if the elements are inline.
  const Buffer* buffer() const { return buffer_; }

 private:
  static constexpr size_t kInlineBytes = sizeof(String);
  static constexpr TypeSet kOwningTypes =
      kHandleTypes | TypesOf(DataType::kString);

  static Tensor NewVector(DataType dtype, size_t size);

  template <typename T>
  bool Holds() const {
    return dtype_ == kDataTypeOf<T> || (dtype_ == DataType::kResource &&
                                        kDataTypeOf<T> == DataType::kVariant);
  }

  // Every inline type is trivially relocatable.
  void TakeContents(Tensor& other) {
    dtype_ = std::exchange(other.dtype_, DataType::kInvalid);
    size_ = std::exchange(other.size_, 0);
    buffer_ = std::exchange(other.buffer_, nullptr);
    std::memcpy(inline_, other.inline_, kInlineBytes);
  }
  // Requires that this holds nothing.
  void ShareContents(const Tensor& other, int64_t first, int64_t size);
  void Release();

  TensorShape shape_;
  DataType dtype_ = DataType::kInvalid;
  int64_t size_ = 0;
  Buffer* buffer_ = nullptr;
  union {
    char* data_;
    alignas(8) char inline_[kInlineBytes];
  };
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TENSOR_H_
