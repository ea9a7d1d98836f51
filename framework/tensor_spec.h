// What is known about a value before it is computed.

#ifndef HEADRACE_FRAMEWORK_TENSOR_SPEC_H_
#define HEADRACE_FRAMEWORK_TENSOR_SPEC_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/framework/tensor.h"

namespace headrace {

struct TensorSpec;

// The components of a dataset's elements.
using ElementSpec = std::vector<TensorSpec>;

struct TensorSpec {
  // The spec of `tensor`, with the elements' spec if it holds datasets.
  static TensorSpec Of(const Tensor& tensor);
  // A scalar variant that holds a dataset of such elements.
  static TensorSpec Dataset(ElementSpec element);

  // What this and `other`, which has the same dtype, have in common.
  TensorSpec Relax(const TensorSpec& other) const;
  // Such as "float32[?,3]" or "dataset<int64[], string[]>".
  std::string ToString() const;

  friend bool operator==(const TensorSpec& a, const TensorSpec& b);

  DataType dtype = DataType::kInvalid;
  TensorShape shape;
  // If the value is known to hold datasets, the spec of their elements.
  std::shared_ptr<const ElementSpec> element = nullptr;
};

std::string ToString(const ElementSpec& element);

// A variant that has elements: the part of a dataset that shape inference sees.
class HasElementSpec : public VariantValue {
 public:
  virtual const std::shared_ptr<const ElementSpec>& element_spec() const = 0;
};

// The entries of an integer scalar or vector, each of which may be unknown.
using PartialInts = std::vector<std::optional<int64_t>>;

struct ValueInfo {
  TensorSpec spec;
  // The value itself, if it is a constant or cheaply follows from constants.
  std::optional<Tensor> constant = std::nullopt;
  // Otherwise, whichever entries are known. This is how static sizes pass
  // through `shape(x)[i]` to the ops that take shapes.
  std::optional<PartialInts> ints = std::nullopt;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TENSOR_SPEC_H_
