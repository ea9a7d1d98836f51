#include "headrace/cc/fn.h"

#include <utility>

#include "headrace/cc/internal/tracing.h"

namespace headrace::data {

absl::StatusOr<Function::Closure> Fn::Trace(
    const ElementSpec& parameters, std::vector<Output> captures) const {
  return data::Trace(parameters, body_, std::move(captures));
}

Values Fn::AsScalars(absl::Span<const Value> element,
                     absl::Span<const DataType> types) {
  Values scalars;
  for (size_t i = 0; i < element.size(); ++i) {
    const TensorSpec& spec = element[i].graph()->spec();
    if (spec.dtype != types[i] || spec.shape.rank() > 0) {
      return {InvalidArgument("parameter ", i, " of the lambda is a scalar ",
                              types[i], ", not ", spec.ToString())};
    }
    scalars.push_back(
        spec.shape.is_scalar()
            ? element[i]
            : Apply("EnsureShape", {element[i]}, {{"shape", TensorShape()}}));
  }
  return scalars;
}

}  // namespace headrace::data
