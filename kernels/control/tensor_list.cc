#include "headrace/kernels/control/tensor_list.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "headrace/framework/errors.h"

namespace headrace {
namespace {

// A write copies this many entries per level, so narrow nodes are the faster.
constexpr int kBitsPerLevel = 3;
constexpr int kWidth = 1 << kBitsPerLevel;

using Leaf = std::array<Tensor, kWidth>;
using Branch = std::array<std::shared_ptr<const void>, kWidth>;

// Which entry of a node at `level` leads to item `index`.
int Slot(int64_t index, int level) {
  return index >> (level * kBitsPerLevel) & (kWidth - 1);
}

int64_t Capacity(int level) { return int64_t{kWidth} << level * kBitsPerLevel; }

template <typename Node>
std::shared_ptr<Node> CopyOrNew(const std::shared_ptr<const void>& node) {
  return node == nullptr
             ? std::make_shared<Node>()
             : std::make_shared<Node>(*static_cast<const Node*>(node.get()));
}

}  // namespace

const Tensor* TensorList::Find(int64_t index) const {
  const void* node = root_.get();
  for (int level = level_; level > 0 && node != nullptr; --level) {
    node = (*static_cast<const Branch*>(node))[Slot(index, level)].get();
  }
  if (node == nullptr) return nullptr;
  const Tensor& item = (*static_cast<const Leaf*>(node))[Slot(index, 0)];
  return item.dtype() == DataType::kInvalid ? nullptr : &item;
}

absl::Status TensorList::Set(int64_t index, Tensor item) {
  if (index < 0 || index >= size_) {
    return InvalidArgument("cannot write item ", index, " of a list of ",
                           size_);
  }
  if (item.dtype() != dtype_ ||
      !item.shape().IsCompatibleWith(element_shape_)) {
    return InvalidArgument("cannot write ", item.dtype(), item.shape(),
                           " to a list of ", dtype_, element_shape_);
  }
  root_ = With(root_, level_, index, std::move(item));
  return absl::OkStatus();
}

absl::Status TensorList::Resize(int64_t size) {
  const int64_t limit =
      max_size_ < 0 ? std::numeric_limits<int32_t>::max() : max_size_;
  if (size < 0 || size > limit) {
    return InvalidArgument("the list may have 0 to ", limit, " items, not ",
                           size);
  }
  if (size < size_) root_ = Truncated(root_, level_, size);
  for (; Capacity(level_) < size; ++level_) {
    if (root_ != nullptr) root_ = std::make_shared<Branch>(Branch{root_});
  }
  size_ = size;
  return absl::OkStatus();
}

TensorList::Tree TensorList::With(const Tree& tree, int level, int64_t index,
                                  Tensor item) {
  if (level == 0) {
    std::shared_ptr<Leaf> leaf = CopyOrNew<Leaf>(tree);
    (*leaf)[Slot(index, 0)] = std::move(item);
    return leaf;
  }
  std::shared_ptr<Branch> branch = CopyOrNew<Branch>(tree);
  Tree& child = (*branch)[Slot(index, level)];
  child = With(child, level - 1, index, std::move(item));
  return branch;
}

// Unsets item `size`, which is below `tree`, and all after it.
TensorList::Tree TensorList::Truncated(const Tree& tree, int level,
                                       int64_t size) {
  if (tree == nullptr) return nullptr;
  const int slot = Slot(size, level);
  if (level == 0) {
    std::shared_ptr<Leaf> leaf = CopyOrNew<Leaf>(tree);
    std::fill(leaf->begin() + slot, leaf->end(), Tensor());
    return leaf;
  }
  std::shared_ptr<Branch> branch = CopyOrNew<Branch>(tree);
  (*branch)[slot] = Truncated((*branch)[slot], level - 1, size);
  std::fill(branch->begin() + slot + 1, branch->end(), nullptr);
  return branch;
}

}  // namespace headrace
