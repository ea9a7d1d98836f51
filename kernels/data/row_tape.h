#ifndef HEADRACE_KERNELS_DATA_ROW_TAPE_H_
#define HEADRACE_KERNELS_DATA_ROW_TAPE_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "headrace/framework/element.h"
#include "headrace/kernels/data/row_source.h"

namespace headrace {

// A queue of elements of one shape that lie side by side, so that any stretch
// of them is a batch without a copy. A row is written only once, which keeps
// such views valid; when room runs out, the queue moves to new memory.
class RowTape {
 public:
  // A view keeps up to `capacity` rows alive, or as many as the queue has had.
  explicit RowTape(int64_t capacity) : capacity_(capacity) {}

  int64_t size() const { return end_ - begin_; }

  // Copies the components, unless they differ in shape from those in the queue
  // or there is no memory for them.
  bool Push(const Element& element);
  // Copies as many of the source's coming elements as there is room for, and
  // returns how many. Its last element must be the one that was pushed last.
  int64_t PushPeeked(const RowSource& source);
  // Requires count <= size().
  void Pop(int64_t count) { begin_ += count; }

  // Sets the components to those of the element at `index`.
  void Get(int64_t index, Element& element) const;
  // Sets them to a batch of `count` elements, from the first on and `stride`
  // apart.
  absl::Status Batch(int64_t count, int64_t stride, Element& batch) const;

 private:
  bool Fits(const Element& element) const;
  bool Move(const Element& like);

  const int64_t capacity_;
  std::vector<Tensor> stacks_;
  int64_t rows_ = 0;  // Of each stack.
  int64_t begin_ = 0;
  int64_t end_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_ROW_TAPE_H_
