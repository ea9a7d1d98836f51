// Where a dataset that has seeds gets its draws. docs/randomness.md has the
// rules.

#ifndef HEADRACE_KERNELS_DATA_ORDERS_H_
#define HEADRACE_KERNELS_DATA_ORDERS_H_

#include <cstdint>

#include "headrace/framework/iterator.h"
#include "headrace/framework/philox.h"

namespace headrace {

// A stage with the arguments `seed` and `seed2`.
class SeededDataset : public DatasetBase {
 public:
  // The words of the pass that has `context`. They are TensorFlow's wherever
  // those are defined. `kind` is the op's DrawKind.
  Philox Words(const IteratorContext& context, uint64_t kind) const;
  // The same for an op whose draws are not TensorFlow's.
  uint64_t Key(const IteratorContext& context, uint64_t kind) const;
  // If so, the draws are those of a RandomStream with Key().
  bool has_format_1() const { return format_1_; }

 protected:
  absl::Status Initialize() override;

 private:
  Seeds seeds_;
  bool fixed_ = false;
  bool format_1_ = false;
  uint64_t entropy_ = 0;   // See kEntropyAttr.
  uint64_t own_kind_ = 0;  // See kKindAttr.
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_ORDERS_H_
