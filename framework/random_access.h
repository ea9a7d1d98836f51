// Reading a dataset's elements by index, as `global_shuffle` and `at` do.

#ifndef HEADRACE_FRAMEWORK_RANDOM_ACCESS_H_
#define HEADRACE_FRAMEWORK_RANDOM_ACCESS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/element.h"
#include "headrace/framework/iterator.h"

namespace headrace {

// It has one caller at a time, so it may keep open files and scratch space.
class ElementReader {
 public:
  virtual ~ElementReader() = default;

  // Overwrites the components and the origin. `index` is within the size.
  virtual absl::Status Read(int64_t index, Element& element) = 0;
};

struct RandomAccessOptions {
  // That of the stage which reads. It lasts only as long as the call.
  const IteratorContext& context;
  // Where offset indexes of files are kept between runs; nowhere if empty.
  std::string index_directory = {};
  // Whether the elements may be numbered in another order than an iterator's,
  // so long as it is always the same. Then shuffles and interleaves, too,
  // support random access.
  bool any_order = false;

  // For the input of an op that picks or groups by position.
  RandomAccessOptions InOrder() const { return {context, index_directory}; }
};

// What DatasetBase::NewRandomAccess makes. It does the work that all readers
// share, such as counting, once. Thread-safe. The dataset outlives it, and it
// outlives its readers.
class RandomAccess {
 public:
  virtual ~RandomAccess() = default;

  // The number of elements, or kInfiniteCardinality.
  virtual int64_t size() const = 0;
  // Cheap, since each thread makes one in each epoch. `context` is the one that
  // the dataset's iterator would have, and is copied if it is needed later.
  virtual std::unique_ptr<ElementReader> NewReader(
      const IteratorContext& context) const = 0;
};

using RandomAccessPtr = std::unique_ptr<const RandomAccess>;

// For a source that reads element i with no state of its own.
class StatelessAccess : public RandomAccess {
 public:
  std::unique_ptr<ElementReader> NewReader(const IteratorContext&) const final;

  // As ElementReader::Read, on many threads at once.
  virtual absl::Status Read(int64_t index, Element& element) const = 0;
};

// Calls dataset.NewRandomAccess, within the limit on a pipeline's depth.
absl::StatusOr<RandomAccessPtr> OpenRandomAccess(
    const DatasetBase& dataset, const RandomAccessOptions& options);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_RANDOM_ACCESS_H_
