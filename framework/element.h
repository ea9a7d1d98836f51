#ifndef HEADRACE_FRAMEWORK_ELEMENT_H_
#define HEADRACE_FRAMEWORK_ELEMENT_H_

#include <utility>

#include "absl/container/inlined_vector.h"
#include "headrace/framework/origin.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// One element of a dataset: the flattened leaves of its structure.
struct Element {
  // Makes this an element of one scalar, keeping its origin.
  template <typename T>
  void SetScalar(T value) {
    if (components.size() != 1) components.resize(1);
    components[0].SetScalar(std::move(value));
  }

  absl::InlinedVector<Tensor, 2> components;
  Origin origin;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ELEMENT_H_
