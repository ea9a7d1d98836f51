#ifndef HEADRACE_FRAMEWORK_TENSOR_SHAPE_H_
#define HEADRACE_FRAMEWORK_TENSOR_SHAPE_H_

#include <cstdint>
#include <initializer_list>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace headrace {

inline constexpr int64_t kUnknownDim = -1;
inline constexpr int kMaxRank = 32;

// The sizes of a tensor's dimensions. A static shape may have unknown sizes or
// an unknown rank; the shape of a Tensor never does.
class TensorShape {
 public:
  using Dims = absl::InlinedVector<int64_t, 4>;

  // A scalar.
  TensorShape() = default;
  TensorShape(std::initializer_list<int64_t> dims) : dims_(dims) {}
  explicit TensorShape(absl::Span<const int64_t> dims)
      : dims_(dims.begin(), dims.end()) {}

  static TensorShape Unknown();
  static TensorShape UnknownOfRank(int rank);

  bool has_rank() const { return has_rank_; }
  // -1 if unknown.
  int rank() const { return has_rank_ ? static_cast<int>(dims_.size()) : -1; }
  bool is_scalar() const { return has_rank_ && dims_.empty(); }
  bool is_fully_defined() const;

  // Empty if the rank is unknown.
  absl::Span<const int64_t> dims() const { return dims_; }
  // A negative `axis` counts from the end. It must be in range, unless the
  // rank is unknown, which gives kUnknownDim.
  int64_t dim(int axis) const {
    return has_rank_ ? dims_[axis < 0 ? axis + rank() : axis] : kUnknownDim;
  }
  // -1 if a size is unknown or the product overflows.
  int64_t num_elements() const;

  // These four leave a shape of unknown rank as it is.
  void set_dim(int axis, int64_t size);
  void AddDim(int64_t size);
  void InsertDim(int axis, int64_t size);
  void RemoveDim(int axis);

  // Dimensions [begin, end); by default, to the last.
  TensorShape Subshape(int begin, int end = kMaxRank) const;
  TensorShape Concatenate(const TensorShape& other) const;

  // Whether one tensor could have both shapes.
  bool IsCompatibleWith(const TensorShape& other) const;
  // What is known from both shapes, or an error if they are not compatible.
  absl::StatusOr<TensorShape> Merge(const TensorShape& other) const;
  // What both shapes have in common.
  TensorShape Relax(const TensorShape& other) const;

  // Such as "[2,?,3]" or "<unknown>".
  std::string ToString() const;

  friend bool operator==(const TensorShape&, const TensorShape&) = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const TensorShape& shape) {
    sink.Append(shape.ToString());
  }

 private:
  Dims dims_;
  bool has_rank_ = true;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TENSOR_SHAPE_H_
