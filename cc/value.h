// The tensors of a function that is being written in C++.

#ifndef HEADRACE_CC_VALUE_H_
#define HEADRACE_CC_VALUE_H_

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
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
  Value(const char* text);
  Value(std::string_view text);
  Value(const std::string& text);
  // A template, so that no pointer converts.
  template <std::same_as<bool> Bool>
  Value(Bool value) : Value(Tensor::Scalar(value)) {}
  // A number takes the dtype that its op needs, as in Python. By itself an
  // integer is int32, or int64 if its type is wider, and a double is float32.
  // No op takes a double for an integer, so `x / 2.0` never truncates.
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Value(Integer number)
      : Value(Tensor::Scalar(std::conditional_t<std::is_signed_v<Integer>,
                                                int64_t, uint64_t>{number}),
              std::numeric_limits<Integer>::digits < 32 ? DataType::kInt32
                                                        : DataType::kInt64) {}
  Value(double number);
  // NOLINTEND(google-explicit-constructor)

  // Vectors. Their numbers get a dtype in the same way.
  static Value Ints(absl::Span<const int64_t> numbers);
  static Value Floats(absl::Span<const double> numbers);
  static Value Strings(absl::Span<const std::string> strings);

  // A number or a constant gets this dtype, which must hold it if it is an
  // integer type. Any other value is cast.
  Value As(DataType dtype) const;

  // Another output of the same node.
  Value output(int index) const;

  const absl::Status& status() const { return output_.status(); }
  // Has the dtype and the static shape, and is what HashNode takes.
  const absl::StatusOr<Output>& graph() const { return output_; }

  // Friends, so that they apply only where an operand is a Value already.
  friend Value operator+(const Value& x, const Value& y);
  friend Value operator-(const Value& x, const Value& y);
  friend Value operator*(const Value& x, const Value& y);
  // These are C++'s: integer division truncates.
  friend Value operator/(const Value& x, const Value& y);
  friend Value operator%(const Value& x, const Value& y);
  friend Value operator<(const Value& x, const Value& y);
  friend Value operator<=(const Value& x, const Value& y);
  friend Value operator>(const Value& x, const Value& y);
  friend Value operator>=(const Value& x, const Value& y);
  friend Value operator==(const Value& x, const Value& y);
  friend Value operator!=(const Value& x, const Value& y);
  friend Value operator-(const Value& x);
  // These work element by element, so both operands are always computed.
  friend Value operator&&(const Value& x, const Value& y);
  friend Value operator||(const Value& x, const Value& y);
  friend Value operator!(const Value& x);

 private:
  friend Value Apply(std::string_view, const std::vector<Value>&, AttrMap,
                     std::vector<int>);
  friend class OpCall;

  Value(Tensor numbers, DataType natural);

  static absl::StatusOr<NodePtr> MakeNode(std::string_view op,
                                          const std::vector<Value>& inputs,
                                          AttrMap attrs,
                                          std::vector<int> arg_sizes);
  // Records the node in the trace, if any, and gives its first output.
  static Value ResultOf(const absl::StatusOr<NodePtr>& made);

  absl::StatusOr<Output> output_;
  // For numbers: their exact values, before they get a dtype.
  Tensor numbers_;
};

using Values = std::vector<Value>;

// Applies any registered op, and returns its first output. `inputs` is flat.
// `arg_sizes` gives the length of each argument, and is needed only where
// several lists differ in length. Within a function, an op without outputs
// gives `true`. Outside one, a random op draws at once, and so only once.
Value Apply(std::string_view op, const Values& inputs, AttrMap attrs = {},
            std::vector<int> arg_sizes = {});

// Computes values that depend on no function's parameters, each op once.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Values& values);

}  // namespace headrace::data

#endif  // HEADRACE_CC_VALUE_H_
