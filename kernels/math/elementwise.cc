#include "headrace/kernels/math/elementwise.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "headrace/framework/compiler/broadcast_reader.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"

namespace headrace::math {
namespace {

absl::Status RunBinary(const BinaryFunction& function, KernelContext& ctx) {
  const Tensor& x = ctx.input(0);
  const Tensor& y = ctx.input(1);
  TensorShape shape = x.shape();
  if (y.rank() != 0 && y.shape() != shape) {
    HR_ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, y.shape()));
  }
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInPlace(std::move(shape)));
  if (Broadcast(function.loop, x, y, *out)) return absl::OkStatus();
  return InvalidArgument(function.error);
}

// Whether `y` is known to be within the function's domain.
bool IsAccepted(const BinaryFunction& function, const Output& y) {
  if (function.error.empty() || !IsIn(y.dtype(), kIntegerTypes)) return true;
  if (y.constant() == nullptr) return false;
  absl::StatusOr<Tensor> copy = DeepCopy(*y.constant());
  return copy.ok() && function.loop(copy->data(), copy->data(),
                                    copy->mutable_data(), copy->size());
}

}  // namespace

bool Broadcast(BinaryLoop loop, const Tensor& x, const Tensor& y, Tensor& out) {
  const int64_t total = out.size();
  if (total == 0) return true;
  if (x.size() == total && y.size() == total) {
    return loop(x.data(), y.data(), out.mutable_data(), total);
  }
  BroadcastReader left(x, out.shape());
  BroadcastReader right(y, out.shape());
  const int64_t width = DataTypeSize(out.dtype());
  for (int64_t done = 0; done < total; done += kTileSize) {
    const int64_t size = std::min(kTileSize, total - done);
    if (!loop(left.Next(size), right.Next(size),
              out.mutable_data() + done * width, size)) {
      return false;
    }
  }
  return true;
}

Kernel UnaryKernel(UnaryLoop loop) {
  return [loop](KernelContext& ctx) -> absl::Status {
    const Tensor& x = ctx.input(0);
    HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInPlace(x.shape()));
    loop(x.data(), out->mutable_data(), x.size());
    return absl::OkStatus();
  };
}

Kernel BinaryKernel(BinaryFunction function) {
  return [function](KernelContext& ctx) {
    const Tensor& x = ctx.input(0);
    const Tensor& y = ctx.input(1);
    if (x.shape().is_scalar() && y.shape().is_scalar() &&
        function.on_scalars != nullptr &&
        function.on_scalars(x, y, ctx.output(0))) {
      return absl::OkStatus();
    }
    return RunBinary(function, ctx);
  };
}

std::optional<ElementwiseLoop> FindBinaryLoop(const Node& node,
                                              BinaryFinder find) {
  const DataType dtype = node.input(0).dtype();
  const absl::StatusOr<BinaryFunction> function = find(dtype);
  if (!function.ok() || !IsIn(dtype, kPlainTypes) ||
      !IsAccepted(*function, node.input(1))) {
    return {};
  }
  return ElementwiseLoop{.binary = function->loop,
                         .is_costly = function->is_costly};
}

void DefineUnary(OpBuilder& op, TypeSet types, UnaryFinder find,
                 bool is_costly) {
  if (op.def().FindAttr("T") != nullptr) op.Attr(TypeAttr(types));
  RegisterLoop(op.def().name,
               [=](const Node& node) -> std::optional<ElementwiseLoop> {
                 const DataType dtype = node.input(0).dtype();
                 const absl::StatusOr<UnaryLoop> loop = find(dtype);
                 if (!loop.ok() || !IsIn(dtype, kPlainTypes)) return {};
                 return ElementwiseLoop{.unary = *loop, .is_costly = is_costly};
               });
  op.Traits(kElementwise | kInfallible)
      .Shape(UnchangedShape)
      .Factory([find](const Node& node) -> absl::StatusOr<Kernel> {
        HR_ASSIGN_OR_RETURN(const UnaryLoop loop, find(node.input(0).dtype()));
        return UnaryKernel(loop);
      });
}

void DefineBinary(OpBuilder& op, TypeSet types, BinaryFinder find) {
  if (op.def().FindAttr("T") != nullptr) op.Attr(TypeAttr(types));
  RegisterLoop(op.def().name,
               [find](const Node& node) { return FindBinaryLoop(node, find); });
  op.Traits(kElementwise)
      .Shape(BroadcastShape)
      .Factory([find](const Node& node) -> absl::StatusOr<Kernel> {
        HR_ASSIGN_OR_RETURN(const BinaryFunction function,
                            find(node.input(0).dtype()));
        return BinaryKernel(function);
      });
}

std::string TypeAttr(TypeSet types) {
  std::vector<std::string_view> names;
  for (; types != 0; types &= types - 1) {
    names.push_back(
        DataTypeName(static_cast<DataType>(std::countr_zero(types))));
  }
  return absl::StrCat("T: {", absl::StrJoin(names, ", "), "}");
}

}  // namespace headrace::math
