// Building, annotating and propagating absl::Status.

#ifndef HEADRACE_FRAMEWORK_ERRORS_H_
#define HEADRACE_FRAMEWORK_ERRORS_H_

#if __cplusplus < 202002L
#error "headrace needs C++20. Build with --cxxopt=-std=c++20."
#endif

#include <string_view>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define HR_RETURN_IF_ERROR(...)                                \
  do {                                                         \
    ::absl::Status hr_status = (__VA_ARGS__);                  \
    if (ABSL_PREDICT_FALSE(!hr_status.ok())) return hr_status; \
  } while (false)

// Expands to several statements, so it needs braces under an `if` or a loop.
#define HR_ASSIGN_OR_RETURN(lhs, ...) \
  HR_ASSIGN_OR_RETURN_IMPL(HR_CONCAT(hr_result, __COUNTER__), lhs, __VA_ARGS__)

#define HR_ASSIGN_OR_RETURN_IMPL(result, lhs, ...)                         \
  auto result = (__VA_ARGS__);                                             \
  if (ABSL_PREDICT_FALSE(!result.ok())) return std::move(result).status(); \
  lhs = *std::move(result)

#define HR_CONCAT(a, b) HR_CONCAT_IMPL(a, b)
#define HR_CONCAT_IMPL(a, b) a##b

namespace headrace {

// Each of these joins its arguments with absl::StrCat. They are kept out of
// line so that a check costs its caller one branch.
#define HR_DEFINE_ERROR(name)                                    \
  template <typename... Args>                                    \
  ABSL_ATTRIBUTE_NOINLINE ABSL_ATTRIBUTE_COLD absl::Status name( \
      const Args&... args) {                                     \
    return absl::name##Error(absl::StrCat(args...));             \
  }

HR_DEFINE_ERROR(DataLoss)
HR_DEFINE_ERROR(FailedPrecondition)
HR_DEFINE_ERROR(Internal)
HR_DEFINE_ERROR(InvalidArgument)
HR_DEFINE_ERROR(NotFound)
HR_DEFINE_ERROR(OutOfRange)
HR_DEFINE_ERROR(ResourceExhausted)
HR_DEFINE_ERROR(Unimplemented)

#undef HR_DEFINE_ERROR

// Returns `status` with text around its message. Keeps its code and payloads.
absl::Status Annotate(const absl::Status& status, std::string_view before,
                      std::string_view after = "");

// Marks an error as being about dtypes rather than shapes or values. Python
// raises such an error as TypeError while it traces.
absl::Status AsTypeError(absl::Status status);
bool IsTypeError(const absl::Status& status);

// Marks an error that takes the place of all of a stage's elements, so that
// ignore_errors does not turn it into an empty dataset.
absl::Status ForWholeInput(absl::Status status);
bool IsForWholeInput(const absl::Status& status);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ERRORS_H_
