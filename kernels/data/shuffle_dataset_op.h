#ifndef HEADRACE_KERNELS_DATA_SHUFFLE_DATASET_OP_H_
#define HEADRACE_KERNELS_DATA_SHUFFLE_DATASET_OP_H_

#include "headrace/framework/iterator.h"

namespace headrace {

// What a shuffle's iterator offers to a consumer that reads epoch after epoch.
class ShuffleIterator : public UnaryIterator<DatasetBase> {
 public:
  // Whether the input has ended, so that the buffer only shrinks.
  virtual bool is_draining() const = 0;
  // Before the first GetNext, reads up to `count` more elements into the
  // buffer. It changes no result: an error waits for its turn.
  virtual void FillAhead(int64_t count) = 0;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SHUFFLE_DATASET_OP_H_
