#ifndef HEADRACE_FRAMEWORK_STORABLE_VALUE_H_
#define HEADRACE_FRAMEWORK_STORABLE_VALUE_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// A variant that some tensors describe in full. They stand for it in stored
// graphs and in fingerprints, so their layout and type_name() may never change.
class StorableValue : public VariantValue {
 public:
  virtual std::vector<Tensor> Parts() const = 0;

  // Makes a value of parts that come from a file, and so need checking.
  using Loader = absl::StatusOr<Variant> (*)(std::vector<Tensor> parts);
  // Call this before main(), as the initializer of a constant.
  static bool Register(std::string_view type_name, Loader loader);
  static absl::StatusOr<Variant> Load(std::string_view type_name,
                                      std::vector<Tensor> parts);
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_STORABLE_VALUE_H_
