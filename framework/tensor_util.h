// Operations on tensors of any dtype.

#ifndef HEADRACE_FRAMEWORK_TENSOR_UTIL_H_
#define HEADRACE_FRAMEWORK_TENSOR_UTIL_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// As memcpy, but the sizes of the usual scalars need no call. Returns the end
// of the copy.
inline char* CopyBytes(const void* from, size_t size, char* to) {
  if (size == 8) {
    std::memcpy(to, from, 8);
  } else if (size == 4) {
    std::memcpy(to, from, 4);
  } else {
    std::memcpy(to, from, size);
  }
  return to + size;
}

// Copies `count` elements between tensors of one dtype. Offsets count elements.
void CopyElements(const Tensor& from, int64_t from_offset, Tensor& to,
                  int64_t to_offset, int64_t count);

// Sets elements [offset, offset + count) to the one element of `value`.
void FillElements(const Tensor& value, Tensor& to, int64_t offset,
                  int64_t count);

// Zeros, false, empty strings or null variants.
absl::StatusOr<Tensor> Zeros(DataType dtype, TensorShape shape);

// A tensor with the same contents for which is_exclusive() is true.
absl::StatusOr<Tensor> DeepCopy(const Tensor& tensor);

// Element `index` of an int32 or int64 tensor.
inline int64_t IndexAt(const Tensor& tensor, int64_t index) {
  return tensor.dtype() == DataType::kInt32 ? tensor.flat<int32_t>()[index]
                                            : tensor.flat<int64_t>()[index];
}

// All elements of an int32 or int64 tensor.
TensorShape::Dims IndexVector(const Tensor& tensor);

// An int32 or int64 tensor. Fails if a value does not fit.
absl::StatusOr<Tensor> IndexTensor(DataType dtype, TensorShape shape,
                                   absl::Span<const int64_t> values);

// The bytes of memory that the elements take, strings' contents included.
size_t MemorySize(const Tensor& tensor);

// Whether it keeps alive a buffer that is much larger than its own elements.
inline bool Pins(const Tensor& tensor) {
  return tensor.buffer() != nullptr &&
         tensor.buffer()->size() / 2 > tensor.byte_size();
}

// Copies the contents out of any shared buffer that is much larger than they
// are. For tensors that are kept long, as in a shuffle buffer or a cache.
void Compact(Tensor& tensor);

// Whether dtypes, shapes and bits are equal. Variants compare by identity.
bool SameContents(const Tensor& a, const Tensor& b);

// Up to `limit` elements, nested in brackets: "[[1,2],[3,4]]", "\"text\"".
std::string SummarizeValues(const Tensor& tensor, int64_t limit = 16);

// The same after dtype and shape: "int32[2] [1,2]".
std::string DebugString(const Tensor& tensor, int64_t limit = 16);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TENSOR_UTIL_H_
