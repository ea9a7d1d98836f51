// What the methods of Dataset that are made of several ops have in common.

#ifndef HEADRACE_CC_INTERNAL_COMPOSING_H_
#define HEADRACE_CC_INTERNAL_COMPOSING_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "headrace/cc/dataset.h"

namespace headrace::data {

// The dataset that `make` returns, given the spec of `input`, or the first
// error.
Dataset Derive(const Dataset& input,
               absl::FunctionRef<Value(const ElementSpec&)> make);

// The one integer that `function` gives, as an int64. `what` is for the error.
Value IntegerOf(const Fn& function, const Values& arguments,
                std::string_view what);

// Adds each element's size to it, as a last component.
Dataset WithSizes(const Dataset& input, const Fn& size);

// Dataset::GroupByWindow, with further attributes.
Dataset GroupWindows(const Dataset& input, const Fn& key, const Fn& reduce,
                     const Fn& window_size, AttrMap attrs);

// A scalar that is 0, false or empty.
Value Zero(DataType dtype);

// `results`, or else `count` times the mistake that they are or begin with, so
// that a caller may index them unchecked.
Values OrMistake(size_t count, const absl::StatusOr<Values>& results);

// The first values, and then the second.
Values Join(Values first, const Values& second);

}  // namespace headrace::data

#endif  // HEADRACE_CC_INTERNAL_COMPOSING_H_
