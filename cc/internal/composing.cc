#include "headrace/cc/internal/composing.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "headrace/cc/internal/tracing.h"
#include "headrace/cc/ops.h"
#include "headrace/framework/tensor_util.h"

namespace headrace::data {

Dataset Derive(const Dataset& input,
               absl::FunctionRef<Value(const ElementSpec&)> make) {
  const absl::StatusOr<ElementSpec> spec = input.Spec();
  return spec.ok() ? Dataset(make(*spec)) : input;
}

Value IntegerOf(const Fn& function, const Values& arguments,
                std::string_view what) {
  const Values results = function(arguments);
  if (results.size() == 1) {
    HR_ASSIGN_OR_RETURN(const Output result, results[0].graph());
    if (IsIn(result.dtype(), kIntegerTypes) &&
        result.spec().shape.rank() <= 0) {
      return Cast(result, DataType::kInt64);
    }
  }
  return InvalidArgument(what, " is one number, and a whole one");
}

Dataset WithSizes(const Dataset& input, const Fn& size) {
  return input.Map([&](const Values& element) {
    return Join(element, {IntegerOf(size, element, "a size")});
  });
}

Dataset GroupWindows(const Dataset& input, const Fn& key, const Fn& reduce,
                     const Fn& window_size, AttrMap attrs) {
  return Derive(input, [&](const ElementSpec& element) -> Value {
    const TensorSpec number = {DataType::kInt64, {}};
    const std::tuple<std::string_view, Fn, ElementSpec> functions[] = {
        {"key_func",
         [&](const Values& x) { return IntegerOf(key, x, "a key"); }, element},
        {"reduce_func", reduce, {number, TensorSpec::Dataset(element)}},
        {"window_size_func",
         [&](const Values& x) { return IntegerOf(window_size, x, "a size"); },
         {number}}};
    Values inputs = {input};
    std::vector<int> sizes = {1};
    for (const auto& [name, function, parameters] : functions) {
      HR_ASSIGN_OR_RETURN(const Function::Closure closure,
                          function.Trace(parameters));
      attrs.Set(name, closure.function);
      inputs.insert(inputs.end(), closure.captures.begin(),
                    closure.captures.end());
      sizes.push_back(static_cast<int>(closure.captures.size()));
    }
    return Apply("GroupByWindowDataset", inputs, attrs, sizes);
  });
}

Value Zero(DataType dtype) {
  HR_ASSIGN_OR_RETURN(Tensor zero, Zeros(dtype, {}));
  return zero;
}

Values OrMistake(size_t count, const absl::StatusOr<Values>& results) {
  const absl::Status mistake = results.ok() && !results->empty()
                                   ? results->front().status()
                                   : results.status();
  RecordMistake(mistake);
  return mistake.ok() ? *results : Values(std::max<size_t>(count, 1), mistake);
}

Values Join(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace headrace::data
