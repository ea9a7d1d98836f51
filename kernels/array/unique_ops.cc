// The distinct values of a vector.

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace {
namespace {

constexpr TypeSet kKeyTypes =
    kRealTypes | TypesOf(DataType::kBool, DataType::kString);

// Values that are equal have the same key. There are few kinds of key, so that
// few hash tables are compiled.
template <typename T>
using KeyOf = std::conditional_t<
    std::is_same_v<T, String>, std::string_view,
    std::conditional_t<std::is_integral_v<T>, int64_t, double>>;

// Numbers the distinct values in the order in which they first appear.
template <typename T>
void NumberValues(absl::Span<const T> values, absl::Span<int64_t> numbers) {
  absl::flat_hash_map<KeyOf<T>, int64_t> seen;
  // A table that is mostly empty has few collisions.
  constexpr size_t kMostReserved = 1 << 13;
  seen.reserve(std::min(values.size(), kMostReserved));
  int64_t next = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto key = static_cast<KeyOf<T>>(values[i]);
    const bool is_nan = key != key;  // It equals nothing, not even itself.
    numbers[i] = is_nan ? next : seen.try_emplace(key, next).first->second;
    if (numbers[i] == next) ++next;
  }
}

absl::Status Unique(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const Tensor& x = ctx.input(0);
  std::vector<int64_t> numbers(x.size());
  HR_RETURN_IF_ERROR(Dispatch<kKeyTypes>(x.dtype(), [&]<typename T>() {
    NumberValues(x.flat<T>(), absl::MakeSpan(numbers));
    return absl::OkStatus();
  }));
  const int64_t distinct = numbers.empty() ? 0 : std::ranges::max(numbers) + 1;
  HR_ASSIGN_OR_RETURN(Tensor * y, ctx.Allocate(0, {distinct}));
  std::vector<int64_t> counts(distinct, 0);
  for (int64_t i = 0; i < x.size(); ++i) {
    if (counts[numbers[i]]++ == 0) CopyElements(x, i, *y, numbers[i], 1);
  }
  const DataType dtype = ctx.node().output(1).spec.dtype;
  HR_ASSIGN_OR_RETURN(ctx.output(1), IndexTensor(dtype, x.shape(), numbers));
  if (ctx.num_outputs() > 2) {
    HR_ASSIGN_OR_RETURN(ctx.output(2), IndexTensor(dtype, {distinct}, counts));
  }
  return absl::OkStatus();
}

void UniqueOp(OpBuilder& op) {
  op.Attr("out_idx: index = int32")
      .Shape([](InferenceContext& c) -> absl::Status {
        HR_ASSIGN_OR_RETURN(const TensorShape x, c.WithRank(0, 1));
        for (int i = 0; i < c.num_outputs(); ++i) {
          c.set_output(i, {i == 1 ? x.dim(0) : kUnknownDim});
        }
        return absl::OkStatus();
      })
      .Compute(Unique);
}

HR_REGISTER_OP("Unique(x: T) -> (y: T, idx: out_idx)").With(UniqueOp);
HR_REGISTER_OP("UniqueWithCounts(x: T) -> (y: T, idx: out_idx, count: out_idx)")
    .With(UniqueOp);

}  // namespace
}  // namespace headrace
