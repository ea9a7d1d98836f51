// Unions, intersections and differences of many sets at once.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"

namespace headrace {
namespace {

// Each is the number of a set, and a value in that set.
template <typename T>
using Members = std::vector<std::pair<int64_t, T>>;

template <typename T>
Members<T> SortedMembers(const Tensor& sets, const Tensor& values) {
  Members<T> members;
  members.reserve(values.size());
  for (int64_t i = 0; i < values.size(); ++i) {
    members.emplace_back(sets.flat<int64_t>()[i], values.flat<T>()[i]);
  }
  std::sort(members.begin(), members.end());
  members.erase(std::unique(members.begin(), members.end()), members.end());
  return members;
}

template <typename T>
absl::Status CombineSets(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const Members<T> a = SortedMembers<T>(ctx.input(0), ctx.input(1));
  const Members<T> b = SortedMembers<T>(ctx.input(2), ctx.input(3));
  Members<T> result;
  const auto out = std::back_inserter(result);
  const std::string& operation = ctx.attr("operation").s();
  if (operation == "union") {
    std::set_union(a.begin(), a.end(), b.begin(), b.end(), out);
  } else if (operation == "intersection") {
    std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), out);
  } else {
    std::set_difference(a.begin(), a.end(), b.begin(), b.end(), out);
  }
  const TensorShape shape = {std::ssize(result)};
  HR_ASSIGN_OR_RETURN(absl::Span<int64_t> sets,
                      ctx.Allocate<int64_t>(0, shape));
  HR_ASSIGN_OR_RETURN(absl::Span<T> values, ctx.Allocate<T>(1, shape));
  for (size_t i = 0; i < result.size(); ++i) {
    sets[i] = result[i].first;
    values[i] = std::move(result[i].second);
  }
  return absl::OkStatus();
}

// Value i of an operand is in its set number sets[i]. The result is ordered by
// set, and then by value.
HR_REGISTER_OP(
    "_CombineSets(a_sets: int64, a_values: T, b_sets: int64, b_values: T)"
    " -> (sets: int64, values: T)")
    .Attr("T: {int64, string}")
    .Attr("operation: {'union', 'intersection', 'difference'}")
    .Shape([](InferenceContext& c) -> absl::Status {
      for (int operand : {0, 1}) {
        HR_ASSIGN_OR_RETURN(const TensorShape sets, c.WithRank(2 * operand, 1));
        HR_RETURN_IF_ERROR(sets.Merge(c.input(2 * operand + 1)).status());
        c.set_output(operand, {kUnknownDim});
      }
      return absl::OkStatus();
    })
    .Compute([](KernelContext& ctx) {
      return ctx.input(1).dtype() == DataType::kString
                 ? CombineSets<String>(ctx)
                 : CombineSets<int64_t>(ctx);
    });

}  // namespace
}  // namespace headrace
