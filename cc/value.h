// The tensors of a function that is being written in C++.

#ifndef HEADRACE_CC_VALUE_H_
#define HEADRACE_CC_VALUE_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/function.h"
#include "headrace/framework/node.h"

namespace headrace::data {

// A node's output, or the first error on the way to it. Errors pass through
// every op, so they need checking only once, when an iterator is made.
class Value {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Value(Output output) : output_(std::move(output)) {}
  Value(absl::Status error) : output_(std::move(error)) {}
  Value(Tensor tensor);
  Value(bool value);
  Value(const char* text);
  Value(const std::string& text);
  // A number takes the dtype that its op needs, as in Python. By itself an int
  // is int32, and a double float32.
  Value(int number);
  Value(int64_t number);
  Value(double number);
  // NOLINTEND(google-explicit-constructor)

  // Vectors of such numbers.
  static Value Ints(std::initializer_list<int64_t> numbers);
  static Value Floats(std::initializer_list<double> numbers);

  // Another output of the same node.
  Value output(int index) const;

  const absl::StatusOr<Output>& graph() const { return output_; }

 private:
  friend Value Apply(std::string_view, const std::vector<Value>&, AttrMap,
                     std::vector<int>);

  Value(Tensor numbers, DataType natural);

  absl::StatusOr<Output> output_;
  // For numbers: their exact values, before they get a dtype.
  Tensor numbers_;
};

using Values = std::vector<Value>;

// Applies any registered op, and returns its first output. `inputs` is flat.
// `arg_sizes` gives the length of each argument, and is needed only where
// several lists differ in length.
Value Apply(std::string_view op, const Values& inputs, AttrMap attrs = {},
            std::vector<int> arg_sizes = {});

Value operator+(const Value& x, const Value& y);
Value operator-(const Value& x, const Value& y);
Value operator*(const Value& x, const Value& y);
// These are C++'s: integer division truncates.
Value operator/(const Value& x, const Value& y);
Value operator%(const Value& x, const Value& y);
Value operator<(const Value& x, const Value& y);
Value operator<=(const Value& x, const Value& y);
Value operator>(const Value& x, const Value& y);
Value operator>=(const Value& x, const Value& y);
Value operator==(const Value& x, const Value& y);
Value operator!=(const Value& x, const Value& y);

// Whether this thread is within Trace.
bool IsTracing();

// Calls `body` once, on parameters of these specs, and returns the function
// that it wrote. Ops with effects run even if no result needs them.
absl::StatusOr<Function::Closure> Trace(
    const ElementSpec& parameters,
    absl::FunctionRef<Values(absl::Span<const Value>)> body);

}  // namespace headrace::data

#endif  // HEADRACE_CC_VALUE_H_
