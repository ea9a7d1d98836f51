#ifndef HEADRACE_FRAMEWORK_VARIANT_H_
#define HEADRACE_FRAMEWORK_VARIANT_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

// A value that is not an array: a dataset, a lookup table, a callback, or a
// ragged or sparse tensor packed into one component. Implementations are
// immutable or synchronize themselves.
class VariantValue {
 public:
  virtual ~VariantValue() = default;

  // What to call it in a message, such as "dataset".
  virtual std::string_view type_name() const = 0;

  // Bytes that are equal, in any process and release, exactly when two values
  // of this type behave alike. A pipeline that holds a value with none has no
  // fingerprint.
  virtual std::optional<std::string> Identity() const { return std::nullopt; }
};

// The element of a variant or resource tensor. May be null.
using Variant = std::shared_ptr<const VariantValue>;

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_VARIANT_H_
