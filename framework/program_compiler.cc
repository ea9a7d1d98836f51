// Program::Compile: from a function's nodes to instructions over registers.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/program.h"

namespace headrace {

class ProgramCompiler {
 public:
  ProgramCompiler(const Function& function, Program& program)
      : function_(function), program_(program) {}

  absl::Status Compile() {
    CountUses();
    program_.num_parameters_ = program_.num_registers_ =
        static_cast<int>(function_.parameters().size());
    for (int i = 0; i < program_.num_parameters_; ++i) {
      Value& value = values_[KeyOf(function_.parameters()[i])];
      value.operand = i;
      if (value.uses == 0) program_.unused_parameters_.push_back(i);
    }
    for (const NodePtr& node : function_.body()) {
      if (live_.contains(node.get())) HR_RETURN_IF_ERROR(Emit(*node));
    }
    for (const Output& result : function_.results()) {
      const int producer = ProducerOf(result);
      const Program::Operand operand = OperandOf(result);
      program_.results_.push_back(
          {operand,
           operand >= 0 && --values_[KeyOf(result)].remaining_uses == 0,
           producer});
    }
    return absl::OkStatus();
  }

 private:
  using Key = std::pair<const Node*, int>;
  struct Value {
    int uses = 0;
    int remaining_uses = 0;
    Program::Operand operand = 0;
    int instruction = -1;
  };

  static Key KeyOf(const Output& value) {
    return {value.node.get(), value.index};
  }

  // A node is live if it is an effect, or a live node or a result needs one of
  // its values that is not a constant.
  void CountUses() {
    const auto use = [&](const Output& value) {
      if (value.constant() != nullptr) return;
      live_.insert(value.node.get());
      Value& counts = values_[KeyOf(value)];
      counts.remaining_uses = ++counts.uses;
    };
    for (const Output& result : function_.results()) use(result);
    for (const NodePtr& effect : function_.effects())
      live_.insert(effect.get());
    const absl::Span<const NodePtr> body = function_.body();
    for (auto node = body.rbegin(); node != body.rend(); ++node) {
      if (!live_.contains(node->get())) continue;
      for (const Output& input : (*node)->inputs()) use(input);
    }
  }

  Program::Operand OperandOf(const Output& value) {
    if (value.constant() == nullptr) return values_[KeyOf(value)].operand;
    program_.constants_.push_back(value.constant());
    return ~static_cast<int>(program_.constants_.size() - 1);
  }

  int NewRegister() {
    if (free_.empty()) return program_.num_registers_++;
    const int reused = free_.back();
    free_.pop_back();
    return reused;
  }

  absl::Status Emit(const Node& node) {
    absl::StatusOr<Kernel> kernel = MakeKernel(node);
    if (!kernel.ok()) {
      return Annotate(kernel.status(), absl::StrCat(node.Describe(), ": "));
    }
    Program::Instruction instruction = {&node, *std::move(kernel)};
    for (const Output& input : node.inputs()) {
      const Program::Operand operand = OperandOf(input);
      const size_t index = instruction.inputs.size();
      if (operand >= 0 && --values_[KeyOf(input)].remaining_uses == 0) {
        instruction.released.push_back(operand);
        // A kernel that has one value twice may not overwrite it.
        if (index < 64 &&
            std::ranges::count(instruction.inputs, operand) == 0) {
          instruction.expiring |= uint64_t{1} << index;
        }
      }
      instruction.inputs.push_back(operand);
    }
    for (int i = 0; i < node.num_outputs(); ++i) {
      Value& value = values_[Key(&node, i)];
      value.operand = NewRegister();
      value.instruction = program_.num_instructions();
      instruction.outputs.push_back(value.operand);
      if (value.uses == 0) instruction.released.push_back(value.operand);
    }
    free_.insert(free_.end(), instruction.released.begin(),
                 instruction.released.end());
    program_.code_.push_back(std::move(instruction));
    return absl::OkStatus();
  }

  // Looks back through ops that only relabel elements.
  int ProducerOf(Output value) {
    while (value.constant() == nullptr && value.index == 0) {
      if (!value.node->op().Is(kKeepsElements)) {
        return values_[KeyOf(value)].instruction;
      }
      value = Output(value.node->input(0));
    }
    return -1;
  }

  const Function& function_;
  Program& program_;
  absl::flat_hash_set<const Node*> live_;
  absl::flat_hash_map<Key, Value> values_;
  std::vector<int> free_;
};

absl::StatusOr<std::unique_ptr<Program>> Program::Compile(
    const Function& function) {
  auto program = std::make_unique<Program>();
  HR_RETURN_IF_ERROR(ProgramCompiler(function, *program).Compile());
  return program;
}

}  // namespace headrace
