// Helpers for testing ops.

#ifndef HEADRACE_FRAMEWORK_TESTING_OP_TESTING_H_
#define HEADRACE_FRAMEWORK_TESTING_OP_TESTING_H_

#include <algorithm>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/framework/attr_value.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/tensor.h"

namespace headrace {

template <typename T>
Tensor MakeTensor(TensorShape shape, const std::vector<T>& values) {
  Tensor tensor = Tensor::Allocate(kDataTypeOf<T>, std::move(shape)).value();
  EXPECT_EQ(tensor.size(), values.size());
  std::copy_n(values.begin(), std::min<size_t>(tensor.size(), values.size()),
              tensor.mutable_flat<T>().begin());
  return tensor;
}

Tensor MakeStrings(TensorShape shape, const std::vector<std::string>& values);

// Runs an op as a compiled function would, with nothing known statically. If
// that succeeds, also checks that shape inference on the actual inputs agrees.
absl::StatusOr<std::vector<Tensor>> RunOp(
    std::string_view op, const std::vector<Tensor>& inputs,
    const AttrMap& attrs = {}, const std::vector<int>& arg_sizes = {});

// RunOp's outcome as text: each output's DebugString, joined by "; ", as in
// "int32[2] [1,2]; string[] \"a\"", or else the error's code and message.
std::string RunOpToText(std::string_view op, const std::vector<Tensor>& inputs,
                        const AttrMap& attrs = {},
                        const std::vector<int>& arg_sizes = {});

inline const absl::Status& StatusOf(const absl::Status& status) {
  return status;
}
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matchers for a Status or a StatusOr.
MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}
MATCHER_P2(FailsWith, code, text, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).code() == code &&
         absl::StrContains(StatusOf(arg).message(), text);
}

void PrintTo(const Tensor& tensor, std::ostream* out);

#define HR_ASSERT_OK_AND_ASSIGN(lhs, ...)                              \
  HR_ASSERT_OK_AND_ASSIGN_IMPL(HR_CONCAT(hr_result, __COUNTER__), lhs, \
                               __VA_ARGS__)
#define HR_ASSERT_OK_AND_ASSIGN_IMPL(result, lhs, ...) \
  auto result = (__VA_ARGS__);                         \
  ASSERT_TRUE(result.ok()) << result.status();         \
  lhs = *std::move(result)

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TESTING_OP_TESTING_H_
