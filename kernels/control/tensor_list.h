#ifndef HEADRACE_KERNELS_CONTROL_TENSOR_LIST_H_
#define HEADRACE_KERNELS_CONTROL_TENSOR_LIST_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// A list of tensors of one dtype, in which an item may be unset.
//
// Lists are values, so each write in a loop makes a new one. The items are the
// leaves of a tree that copies share: a copy takes constant time, and a write
// replaces only the nodes on the path to its item. Unset items take no memory.
class TensorList final : public VariantValue {
 public:
  TensorList(DataType dtype, TensorShape element_shape, int64_t max_size = -1)
      : dtype_(dtype),
        element_shape_(std::move(element_shape)),
        max_size_(max_size) {}

  std::string_view type_name() const override { return "tensor list"; }

  DataType dtype() const { return dtype_; }
  // Every item is compatible with it.
  const TensorShape& element_shape() const { return element_shape_; }
  int64_t size() const { return size_; }

  // Null if the item is unset. Requires 0 <= index < size().
  const Tensor* Find(int64_t index) const;

  // Fails on an index out of range, or an item of another dtype or shape.
  absl::Status Set(int64_t index, Tensor item);
  // Drops items from the end, or adds unset ones.
  absl::Status Resize(int64_t size);

 private:
  // A Leaf at level 0, and a Branch above. Null if nothing below is set.
  using Tree = std::shared_ptr<const void>;

  static Tree With(const Tree& tree, int level, int64_t index, Tensor item);
  static Tree Truncated(const Tree& tree, int level, int64_t size);

  DataType dtype_;
  TensorShape element_shape_;
  int64_t max_size_;  // Negative for no limit.
  int64_t size_ = 0;
  int level_ = 0;  // Of the root.
  Tree root_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_CONTROL_TENSOR_LIST_H_
