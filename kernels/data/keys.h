// What the ops that group elements by a key have in common.

#ifndef HEADRACE_KERNELS_DATA_KEYS_H_
#define HEADRACE_KERNELS_DATA_KEYS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "headrace/framework/captured_function.h"
#include "headrace/framework/dataset_op.h"

namespace headrace {

// These ops name a function's captures after it.
inline std::string CapturesOf(std::string_view function) {
  return absl::StrCat(function, "_other_arguments");
}

inline TensorSpec KeySpec() { return {DataType::kInt64, TensorShape()}; }

// Checks that the function in attribute `name` turns `arguments` into an int64.
inline absl::Status CheckInt64Call(const InferenceContext& c,
                                   std::string_view name,
                                   ElementSpec arguments) {
  HR_ASSIGN_OR_RETURN(
      const ElementSpec results,
      CheckCall(c, name, std::move(arguments), CapturesOf(name)));
  if (results.size() == 1 && results[0].dtype == DataType::kInt64 &&
      results[0].shape.rank() <= 0) {
    return absl::OkStatus();
  }
  return InvalidArgument(name, " must return a scalar int64, not (",
                         ToString(results), ")");
}

// Calls a function that has passed that check.
inline absl::StatusOr<int64_t> CallForInt64(FunctionCaller& caller,
                                            int64_t position, Element element) {
  HR_RETURN_IF_ERROR(caller.Apply(position, element));
  const Tensor& result = element.components[0];
  if (result.rank() == 0) return result.scalar<int64_t>();
  return element.origin.Blame(
      InvalidArgument("a key or a window size must be a scalar, not of shape ",
                      result.shape()));
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_KEYS_H_
