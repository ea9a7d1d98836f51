#include "headrace/kernels/math/elementwise.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_join.h"
#include "headrace/framework/compiler/loop_chain.h"
#include "headrace/framework/shape_inference.h"

namespace headrace::math {
namespace {

// Small enough to stay in the first-level cache beside the streams.
constexpr int64_t kTileBytes = 6144;

// Fills `size` bytes with copies of a pattern that is no longer than that.
void RepeatBytes(const char* pattern, int64_t period, char* to, int64_t size) {
  std::memcpy(to, pattern, period);
  for (int64_t filled = period; filled < size; filled *= 2) {
    std::memcpy(to + filled, to, std::min(filled, size - filled));
  }
}

// Presents an operand as if it had the output's shape, a block at a time. Its
// tile has bitwise copies, which borrow the contents of strings.
class BroadcastReader {
 public:
  // `out` is not empty.
  BroadcastReader(const Tensor& operand, const Tensor& out)
      : data_(operand.data()),
        width_(DataTypeSize(operand.dtype())),
        block_size_(kTileBytes / width_) {
    if (operand.size() == out.size()) return;
    FindAxes(operand, out);
    const bool trailing =
        axes_.size() == 1 || (axes_.size() == 2 && axes_.front().stride != 0);
    if (trailing && operand.size() <= block_size_) {
      Repeat(operand.size(), out.size());
    } else {
      mode_ = Mode::kGather;
    }
  }

  // The most that Next may be asked for.
  int64_t block_size() const { return block_size_; }

  // The next `size` elements. Every call but the last must ask for the smaller
  // of the two operands' block sizes: at most one of them repeats its tile.
  const void* Next(int64_t size) {
    if (mode_ == Mode::kDirect) {
      return std::exchange(data_, data_ + size * width_);
    }
    if (mode_ == Mode::kGather) Gather(size);
    return tile_;
  }

 private:
  enum class Mode { kDirect, kRepeat, kGather };
  struct Axis {
    int64_t size;
    int64_t stride;  // In elements; 0 where the operand is broadcast.
    int64_t position = 0;
  };

  // Lists the axes from the innermost, joining neighbors of the same kind.
  void FindAxes(const Tensor& operand, const Tensor& out) {
    int64_t stride = 1;
    for (int axis = -1; axis >= -out.rank(); --axis) {
      const int64_t size = out.dim(axis);
      if (size == 1) continue;
      const bool moves = -axis <= operand.rank() && operand.dim(axis) != 1;
      if (!axes_.empty() && (axes_.back().stride != 0) == moves) {
        axes_.back().size *= size;
      } else {
        axes_.push_back({size, moves ? stride : 0});
      }
      if (moves) stride *= size;
    }
  }

  // Fills the tile once, with a whole number of copies of the operand.
  void Repeat(int64_t period, int64_t total) {
    mode_ = Mode::kRepeat;
    block_size_ -= block_size_ % period;
    RepeatBytes(data_, period * width_, tile_,
                std::min(block_size_, total) * width_);
  }

  void Gather(int64_t size) {
    switch (width_) {
      case 1:
        return GatherElements<1>(size);
      case 2:
        return GatherElements<2>(size);
      case 4:
        return GatherElements<4>(size);
      case 8:
        return GatherElements<8>(size);
      case 16:
        return GatherElements<16>(size);
      default:
        return GatherElements<sizeof(String)>(size);
    }
  }

  template <int64_t kWidth>
  void GatherElements(int64_t size) {
    Axis& inner = axes_.front();
    for (char* to = tile_; size > 0;) {
      if (inner.stride == 0 && inner.position == 0 && axes_.size() > 1) {
        // Short rows, such as a mask's channels, are done many at a time.
        Axis& next = axes_[1];
        const int64_t rows =
            std::min((size - 1) / inner.size, next.size - next.position - 1);
        to = Spread<kWidth>(data_ + offset_ * kWidth, rows, inner.size, to);
        size -= rows * inner.size;
        offset_ += rows;
        next.position += rows;
      }
      const int64_t run = std::min(size, inner.size - inner.position);
      const char* from = data_ + offset_ * kWidth;
      to = inner.stride == 0
               ? Spread<kWidth>(from, 1, run, to)
               : std::copy_n(from + inner.position * kWidth, run * kWidth, to);
      size -= run;
      inner.position += run;
      if (inner.position == inner.size) StartNextRow();
    }
  }

  // Writes each of `count` elements `copies` times, and returns the end.
  template <int64_t kWidth>
  static char* Spread(const char* from, int64_t count, int64_t copies,
                      char* to) {
    for (int64_t i = 0; i < count; ++i) {
      char value[kWidth];
      std::memcpy(value, from + i * kWidth, kWidth);
      for (int64_t j = 0; j < copies; ++j, to += kWidth) {
        std::memcpy(to, value, kWidth);
      }
    }
    return to;
  }

  void StartNextRow() {
    axes_.front().position = 0;
    for (Axis& axis : absl::MakeSpan(axes_).subspan(1)) {
      offset_ += axis.stride;
      if (++axis.position < axis.size) return;
      offset_ -= axis.stride * axis.size;
      axis.position = 0;
    }
  }

  const char* data_;
  const int64_t width_;
  int64_t block_size_;
  Mode mode_ = Mode::kDirect;
  absl::InlinedVector<Axis, 6> axes_;
  int64_t offset_ = 0;  // Of the operand's current row.
  alignas(64) char tile_[kTileBytes];
};

// A small constant operand, such as a scale or the channels' means, repeated
// ahead of time. A BroadcastReader would repeat it anew in every call.
class TiledConstant {
 public:
  // Null unless an input of `node` is such a constant.
  static std::unique_ptr<const TiledConstant> For(const Node& node) {
    for (const int index : {1, 0}) {
      const Tensor* value = node.input(index).constant();
      if (value != nullptr && IsIn(value->dtype(), kPlainTypes) &&
          value->size() > 0 && value->byte_size() <= kBytes / 4 &&
          !node.input(1 - index).shape().is_scalar()) {
        return std::make_unique<TiledConstant>(*value, index);
      }
    }
    return nullptr;
  }

  TiledConstant(const Tensor& value, int index)
      : index_(index), rank_(value.rank()) {
    absl::Span<const int64_t> dims = value.shape().dims();
    while (!dims.empty() && dims.front() == 1) dims.remove_prefix(1);
    dims_.assign(dims.begin(), dims.end());
    // Blocks are whole vectors if they can be, so that none has a slow tail.
    const int64_t period = value.byte_size();
    const int64_t aligned = std::lcm(period, 64);
    const int64_t bytes =
        kBytes - kBytes % (aligned <= kBytes ? aligned : period);
    block_size_ = bytes / DataTypeSize(value.dtype());
    RepeatBytes(value.data(), period, tile_, bytes);
  }

  const Tensor& Other(const KernelContext& ctx) const {
    return ctx.input(1 - index_);
  }

  // Whether the constant broadcasts to `other` by plain repetition.
  bool Spans(const Tensor& other) const {
    return other.rank() >= rank_ && other.shape().dims().last(dims_.size()) ==
                                        absl::MakeConstSpan(dims_);
  }

  // As Broadcast. Requires Spans(other).
  bool Apply(BinaryLoop loop, const Tensor& other, Tensor& out) const {
    const int64_t in_width = DataTypeSize(other.dtype());
    const int64_t out_width = DataTypeSize(out.dtype());
    for (int64_t done = 0; done < out.size(); done += block_size_) {
      const char* in = other.data() + done * in_width;
      if (!loop(index_ == 0 ? tile_ : in, index_ == 0 ? in : tile_,
                out.mutable_data() + done * out_width,
                std::min(block_size_, out.size() - done))) {
        return false;
      }
    }
    return true;
  }

 private:
  static constexpr int64_t kBytes = 3072;

  int index_;
  int rank_;
  TensorShape::Dims dims_;  // Without the leading ones.
  int64_t block_size_;
  alignas(64) char tile_[kBytes];
};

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

Kernel TiledKernel(BinaryFunction function,
                   std::unique_ptr<const TiledConstant> constant) {
  return [function,
          constant = std::move(constant)](KernelContext& ctx) -> absl::Status {
    const Tensor& other = constant->Other(ctx);
    if (!constant->Spans(other)) return RunBinary(function, ctx);
    HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInPlace(other.shape()));
    if (constant->Apply(function.loop, other, *out)) return absl::OkStatus();
    return InvalidArgument(function.error);
  };
}

}  // namespace

bool Broadcast(BinaryLoop loop, const Tensor& x, const Tensor& y, Tensor& out) {
  const int64_t total = out.size();
  if (total == 0) return true;
  if (x.size() == total && y.size() == total) {
    return loop(x.data(), y.data(), out.mutable_data(), total);
  }
  BroadcastReader left(x, out);
  BroadcastReader right(y, out);
  const int64_t block = std::min(left.block_size(), right.block_size());
  const int64_t width = DataTypeSize(out.dtype());
  for (int64_t done = 0; done < total; done += block) {
    const int64_t size = std::min(block, total - done);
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

void DefineUnary(OpBuilder& op, TypeSet types, UnaryFinder find) {
  if (op.def().FindAttr("T") != nullptr) op.Attr(TypeAttr(types));
  RegisterLoop(op.def().name,
               [find](const Node& node) -> std::optional<ElementwiseLoop> {
                 const absl::StatusOr<UnaryLoop> loop =
                     find(node.input(0).dtype());
                 if (!loop.ok() || !IsIn(node.input(0).dtype(), kPlainTypes))
                   return {};
                 return ElementwiseLoop{.unary = *loop};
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
               [find](const Node& node) -> std::optional<ElementwiseLoop> {
                 const DataType dtype = node.input(0).dtype();
                 const absl::StatusOr<BinaryFunction> function = find(dtype);
                 if (!function.ok() || !IsIn(dtype, kPlainTypes) ||
                     (!function->error.empty() && IsIn(dtype, kIntegerTypes))) {
                   return {};
                 }
                 return ElementwiseLoop{.binary = function->loop};
               });
  op.Traits(kElementwise)
      .Shape(BroadcastShape)
      .Factory([find](const Node& node) -> absl::StatusOr<Kernel> {
        HR_ASSIGN_OR_RETURN(const BinaryFunction function,
                            find(node.input(0).dtype()));
        if (auto constant = TiledConstant::For(node)) {
          return TiledKernel(function, std::move(constant));
        }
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
