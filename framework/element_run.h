// Runs: many elements that are handed over at once.

#ifndef HEADRACE_FRAMEWORK_ELEMENT_RUN_H_
#define HEADRACE_FRAMEWORK_ELEMENT_RUN_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "headrace/framework/compactor.h"
#include "headrace/framework/row_block.h"

namespace headrace {

class IteratorContext;

// Consecutive elements, in as few blocks as can be had without copying any of
// them twice. IteratorBase::GetRun appends to one, and every batch is made by
// one. A block that is added stays a view; single elements are stacked as they
// come, so that each is copied once and then freed.
class ElementRun {
 public:
  using Components = decltype(Element::components);

  enum class Use {
    kBatch,
    // It goes to another stage. Large rows are left where they are, and the run
    // is_full() once its strings would fill a cache.
    kHandOver,
  };

  explicit ElementRun(Use use = Use::kBatch) : use_(use) {}

  // Lets large rows be copied by several threads, within the context's limit.
  void SplitCopies(const IteratorContext& context) { splitter_ = &context; }

  // Empties the run, which will probably get `expected_rows`. With 0, nothing
  // is stacked, and each element becomes a block.
  void Start(int64_t expected_rows);
  // Before the first Add: the tensors to fill, one for each component; an empty
  // Tensor leaves that to the run. A component that already is the next row of
  // its tensor is not copied.
  void Adopt(Components storage) { open_ = std::move(storage); }

  // It may take the element's components.
  void Add(Element& element);
  void Add(RowBlock block);
  // Adds these rows of `block`, which it copies if it would stack elements.
  void Add(const RowBlock& block, absl::Span<const int64_t> rows);

  int64_t size() const { return size_; }
  bool is_full() const {
    return use_ == Use::kHandOver && string_bytes_ >= kMaxStringBytes;
  }

  // All that was added. The caller may take the blocks, and must then Start.
  absl::Span<RowBlock> blocks();
  // Makes one block of all, if their rows are small and have the same shapes.
  void Join();
  // Makes a batch of the elements, of which there is at least one, and ends the
  // run. It fails if they differ in shape.
  absl::Status Stack(Element& batch);
  // The same, but it adds the batch to `outer` as one element, with one copy.
  absl::Status StackInto(ElementRun& outer);
  // The origin of that batch.
  Origin origin();

 private:
  static constexpr size_t kMaxStringBytes = size_t{256} << 10;

  // Prepares column `index` of the open block for `count` more rows of this
  // form, or returns false.
  bool MakeRoom(size_t index, DataType dtype, absl::Span<const int64_t> dims,
                int64_t count);
  bool Grow(Tensor& column, DataType dtype, absl::Span<const int64_t> dims,
            int64_t count) const;
  bool HasRoomFor(const Components& row);
  // Counts the rows that have just been written to the open block.
  void CountOpenRows(const Origin& origin, int64_t count);
  void KeepStrings(Tensor& column, int64_t begin, int64_t end);
  void Copy(const Tensor& from, Tensor& to, int64_t offset) const;
  void Close();
  absl::Status CheckShapes() const;
  BatchOrigin AllOrigins() const;
  TensorShape StackedShape(size_t index) const;
  void CopyColumn(size_t index, Tensor& to, int64_t offset) const;
  absl::StatusOr<Tensor> StackColumn(size_t index) const;

  const Use use_;
  const IteratorContext* splitter_ = nullptr;
  int64_t expected_rows_ = 0;
  int64_t size_ = 0;
  size_t string_bytes_ = 0;
  std::vector<RowBlock> blocks_;
  // The block that is being filled, which follows those.
  Components open_;
  int64_t open_rows_ = 0;
  int64_t scalar_rows_ = 0;  // How many it has room for, if they are scalars.
  BatchOrigin open_origins_;
  Compactor compactor_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ELEMENT_RUN_H_
