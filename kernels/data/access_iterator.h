#ifndef HEADRACE_KERNELS_DATA_ACCESS_ITERATOR_H_
#define HEADRACE_KERNELS_DATA_ACCESS_ITERATOR_H_

#include <memory>

#include "headrace/framework/iterator.h"

namespace headrace {

// An iterator that yields the elements of its own dataset's RandomAccess. It
// reads many at once, and its state is just its position.
std::unique_ptr<IteratorBase> NewAccessIterator();

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_ACCESS_ITERATOR_H_
