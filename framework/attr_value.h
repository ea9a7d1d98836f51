// The attributes of a graph node: its arguments that are fixed when it is made.

#ifndef HEADRACE_FRAMEWORK_ATTR_VALUE_H_
#define HEADRACE_FRAMEWORK_ATTR_VALUE_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "headrace/framework/tensor.h"

namespace headrace {

class Function;
using FunctionPtr = std::shared_ptr<const Function>;

enum class AttrKind : uint8_t {
  kInt,
  kFloat,
  kBool,
  kString,
  kType,
  kShape,
  kTensor,
  kFunction,
  kList,
};

// An immutable value that is cheap to copy.
class AttrValue {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  AttrValue(int value) : AttrValue(int64_t{value}) {}
  AttrValue(int64_t value) : kind_(AttrKind::kInt), int_(value) {}
  AttrValue(float value) : kind_(AttrKind::kFloat), float_(value) {}
  AttrValue(bool value) : kind_(AttrKind::kBool), int_(value) {}
  AttrValue(DataType value)
      : kind_(AttrKind::kType), int_(static_cast<int64_t>(value)) {}
  AttrValue(const char* value) : AttrValue(std::string(value)) {}
  AttrValue(std::string value);
  AttrValue(TensorShape value);
  AttrValue(Tensor value);
  AttrValue(FunctionPtr value);
  AttrValue(std::vector<AttrValue> values);
  // NOLINTEND(google-explicit-constructor)

  template <typename Range>
  static AttrValue ListOf(const Range& values) {
    return std::vector<AttrValue>(values.begin(), values.end());
  }

  AttrKind kind() const { return kind_; }

  // Each accessor requires its kind. A node's declared attributes are checked
  // when it is made, so kernels and shape functions need not look first.
  int64_t i() const { return int_; }
  float f() const { return float_; }
  bool b() const { return int_ != 0; }
  DataType type() const { return static_cast<DataType>(int_); }
  const std::string& s() const { return Boxed<std::string>(); }
  const TensorShape& shape() const { return Boxed<TensorShape>(); }
  const Tensor& tensor() const { return Boxed<Tensor>(); }
  FunctionPtr function() const {
    return std::static_pointer_cast<const Function>(boxed_);
  }
  absl::Span<const AttrValue> list() const {
    return Boxed<std::vector<AttrValue>>();
  }

  // Copies of a list's items.
  std::vector<int64_t> ints() const;
  std::vector<float> floats() const;
  std::vector<DataType> types() const;

  std::string ToString() const;

  // Functions and variants compare by identity.
  friend bool operator==(const AttrValue& a, const AttrValue& b);

 private:
  template <typename T>
  const T& Boxed() const {
    return *static_cast<const T*>(boxed_.get());
  }

  AttrKind kind_;
  float float_ = 0;
  int64_t int_ = 0;
  std::shared_ptr<const void> boxed_;
};

// Attributes by name, in the order of their names. A name that starts with an
// underscore is a note from the engine to itself, and no part of the op.
class AttrMap {
 public:
  using Entry = std::pair<std::string, AttrValue>;

  AttrMap() = default;
  AttrMap(std::initializer_list<Entry> entries);

  const AttrValue* Find(std::string_view name) const;
  void Set(std::string_view name, AttrValue value);
  void Erase(std::string_view name);

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  friend bool operator==(const AttrMap&, const AttrMap&) = default;

 private:
  std::vector<Entry> entries_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ATTR_VALUE_H_
