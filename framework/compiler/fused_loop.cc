#include "headrace/framework/compiler/fused_loop.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "absl/types/span.h"
#include "headrace/framework/compiler/broadcast_reader.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace {
namespace {

// A function of one byte has this many values. Looking them up pays if there
// are several times as many elements, and this many plain steps or a costly
// one.
constexpr int64_t kTableSize = 256;
constexpr int64_t kMinLookUps = 4 * kTableSize;
constexpr size_t kMinTabledSteps = 8;

size_t WidthOf(const FusedLoop::Step& step) {
  return DataTypeSize(step.node->output(0).spec.dtype);
}

// One caller's state. It plans anew only when a shape changes.
class LoopRunner final : public KernelScratch {
 public:
  explicit LoopRunner(const FusedLoop& loop)
      : loop_(loop), inputs_(loop.inputs.size()), slots_(loop.slots) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      inputs_[i].is_constant = loop.inputs[i].constant() != nullptr;
    }
    for (const FusedLoop::Step& step : loop.steps) {
      tile_bytes_ = std::max(tile_bytes_, kTileSize * WidthOf(step));
    }
    tiles_.Reserve((slots_.size() - inputs_.size()) * tile_bytes_);
    for (size_t slot = inputs_.size(); slot < slots_.size(); ++slot) {
      slots_[slot] = Tile(slot);
    }
  }

  absl::Status Run(KernelContext& ctx) {
    if (!IsPlannedFor(ctx)) HR_RETURN_IF_ERROR(Plan(ctx));
    HR_ASSIGN_OR_RETURN(Tensor * out, folds()
                                          ? ctx.Allocate(0, out_shape_)
                                          : ctx.AllocateInPlace(out_shape_));
    if (size_ == 0) return absl::OkStatus();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      inputs_[i].reader.Start(ctx.input(i), inputs_[i].is_constant);
    }
    if (table_input_ >= 0) {
      LookUp(ctx.input(table_input_), *out);
      return absl::OkStatus();
    }
    const int64_t rows = row_ == 1 ? kTileSize : kTileSize / row_;
    const size_t step = rows * DataTypeSize(out->dtype());
    size_t written = 0;
    for (int64_t left = size_; left > 0; left -= rows * row_, written += step) {
      const int64_t count = std::min(rows * row_, left);
      Read(count);
      Compute(count, out->mutable_data() + written);
    }
    return absl::OkStatus();
  }

 private:
  struct Input {
    bool is_constant = false;
    TensorShape shape;
    BroadcastReader reader;
  };

  bool folds() const { return loop_.steps.back().loop.fold != nullptr; }

  char* Tile(size_t slot) {
    return tiles_.data() + (slot - inputs_.size()) * tile_bytes_;
  }

  bool IsPlannedFor(const KernelContext& ctx) const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].is_constant && inputs_[i].shape != ctx.input(i).shape()) {
        return false;
      }
    }
    return is_planned_;
  }

  absl::Status Plan(const KernelContext& ctx) {
    is_planned_ = false;
    TensorShape shape = ctx.input(0).shape();
    for (const Tensor* input : ctx.inputs().subspan(1)) {
      if (input->rank() == 0 || input->shape() == shape) continue;
      HR_ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, input->shape()));
    }
    size_ = shape.num_elements();
    if (size_ < 0) return ResourceExhausted("shape ", shape, " is too large");
    out_shape_ = shape;
    if (folds()) HR_RETURN_IF_ERROR(PlanFold(ctx.node()));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      inputs_[i].shape = ctx.input(i).shape();
      if (size_ > 0) inputs_[i].reader.Plan(ctx.input(i), shape);
    }
    table_input_ = FindTableInput(ctx);
    is_planned_ = true;
    return absl::OkStatus();
  }

  absl::Status PlanFold(const Node& node) {
    const TensorShape& declared = node.input(0).shape();
    row_ = declared.dim(-1);
    // A stored graph's static shapes may be false.
    if (!declared.IsCompatibleWith(out_shape_)) {
      return InvalidArgument("shape ", out_shape_, " was declared as ",
                             declared);
    }
    out_shape_.RemoveDim(out_shape_.rank() - 1);
    if (node.output(0).spec.shape.rank() == declared.rank())
      out_shape_.AddDim(1);
    return absl::OkStatus();
  }

  // The input of bytes of which the result is best made a table, or -1.
  int FindTableInput(const KernelContext& ctx) const {
    const auto varies = [](const Tensor* input) { return input->size() > 1; };
    const auto is_costly = [](const auto& step) { return step.loop.is_costly; };
    if (size_ < kMinLookUps || folds() ||
        std::ranges::count_if(ctx.inputs(), varies) != 1 ||
        (loop_.steps.size() < kMinTabledSteps &&
         std::ranges::none_of(loop_.steps, is_costly))) {
      return -1;
    }
    const auto input = std::ranges::find_if(ctx.inputs(), varies);
    return (*input)->dtype() == DataType::kUint8
               ? static_cast<int>(input - ctx.inputs().begin())
               : -1;
  }

  void LookUp(const Tensor& bytes, Tensor& out) {
    uint8_t every_byte[kTableSize];
    std::iota(every_byte, every_byte + kTableSize, 0);
    Read(kTableSize);
    slots_[table_input_] = reinterpret_cast<const char*>(every_byte);
    DispatchBySize(out.dtype(), [&]<typename T>() {
      if constexpr (IsIn(kDataTypeOf<T>, kPlainTypes)) {
        table_.Reserve(kTableSize * sizeof(T));
        Compute(kTableSize, table_.data());
        const T* const table = reinterpret_cast<const T*>(table_.data());
        T* next = out.mutable_bits<T>().data();
        for (const uint8_t byte : bytes.flat<uint8_t>()) *next++ = table[byte];
      }
    });
  }

  void Read(int64_t count) {
    const char** slot = slots_.data();
    for (Input& input : inputs_) *slot++ = input.reader.Next(count);
  }

  void Compute(int64_t count, char* out) {
    const char* const* const slots = slots_.data();
    for (const FusedLoop::Step& step : loop_.steps) {
      char* const to = &step == &loop_.steps.back() ? out : Tile(step.result);
      const auto [x, y, z] = step.arguments;
      if (step.loop.binary != nullptr) {
        step.loop.binary(slots[x], slots[y], to, count);
      } else if (step.loop.unary != nullptr) {
        step.loop.unary(slots[x], to, count);
      } else if (step.loop.ternary != nullptr) {
        step.loop.ternary(slots[x], slots[y], slots[z], to, count);
      } else {
        step.loop.fold(slots[x], to, count / row_, row_);
      }
    }
  }

  const FusedLoop& loop_;
  std::vector<Input> inputs_;
  std::vector<const char*> slots_;
  size_t tile_bytes_ = 0;
  TileMemory tiles_;
  TileMemory table_;

  bool is_planned_ = false;
  int64_t size_ = 0;  // Of the shape that the inputs broadcast to.
  int64_t row_ = 1;   // How many of those elements make one result.
  TensorShape out_shape_;
  int table_input_ = -1;
};

}  // namespace

Kernel FusedKernel(FusedLoop loop) {
  return [loop = std::move(loop)](KernelContext& ctx) {
    return ctx.scratch<LoopRunner>(loop).Run(ctx);
  };
}

}  // namespace headrace
