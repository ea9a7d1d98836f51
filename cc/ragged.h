// Tensors whose rows differ in length.
//
//   lines.Batch(64).Map([](const Value& batch) -> Values {
//     const Ragged words = StringSplit(batch);
//     return {words.values(), words.splits()[0]};
//   })

#ifndef HEADRACE_CC_RAGGED_H_
#define HEADRACE_CC_RAGGED_H_

#include <utility>

#include "headrace/cc/value.h"

namespace headrace::data {

// Row i of each level has the items from splits[i] up to splits[i + 1] of the
// next level, and the last level is values(). The splits are int64.
class Ragged {
 public:
  static Ragged FromSplits(const Value& values, const Value& row_splits);
  static Ragged FromLengths(const Value& values, const Value& row_lengths);
  // Axes 1 to `ragged_rank` become ragged ones. The rank must be known.
  static Ragged FromDense(const Value& dense, int ragged_rank = 1);
  // A component of an element: from AsComponent, RaggedBatch, a list of any
  // length in JSON, or Python. Each Batch adds one to the ragged rank.
  static Ragged FromComponent(const Value& component, DataType dtype,
                              int ragged_rank = 1);

  const Value& values() const { return values_; }
  // For each ragged axis, from the outermost.
  const Values& splits() const { return splits_; }
  // The same rows, of as many other values.
  Ragged WithValues(const Value& values) const;

  // Fills up the rows. In `shape`, kUnknownDim stands for the longest, and a
  // row that is longer than a given size is cut.
  Value ToDense(const Value& padding,
                const TensorShape& shape = TensorShape::Unknown()) const;
  // One scalar, which any stage passes on and Batch stacks.
  Value AsComponent() const;
  // A vector of such scalars, for FromTensorSlices or Unbatch.
  Value AsRows() const;

 private:
  friend Ragged StringSplit(const Value&, const Value&, int64_t);

  Ragged(Value values, Values splits)
      : values_(std::move(values)), splits_(std::move(splits)) {}

  Value values_;
  Values splits_;
};

// A row of parts for each of `strings`, which is a scalar or a vector. The
// empty separator stands for any run of white space.
Ragged StringSplit(const Value& strings, const Value& separator = "",
                   int64_t max_splits = -1);

}  // namespace headrace::data

#endif  // HEADRACE_CC_RAGGED_H_
