// Program::Compile: from a function's nodes to instructions over registers.

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "headrace/framework/compiler/deferral.h"
#include "headrace/framework/compiler/loop_fusion.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/titles.h"

namespace headrace {
namespace {

// Enough of a constant to tell most of them apart.
std::string_view FirstBytes(const Tensor& tensor) {
  constexpr size_t kEnough = 64;
  if (tensor.size() == 0 || IsIn(tensor.dtype(), kHandleTypes)) return {};
  const std::string_view bytes =
      tensor.dtype() == DataType::kString
          ? tensor.flat<String>()[0].view()
          : std::string_view(tensor.data(), tensor.byte_size());
  return bytes.substr(0, kEnough);
}

std::string TitleOf(const FusedLoop& loop) {
  std::vector<const Node*> nodes;
  for (const FusedLoop::Step& step : loop.steps) nodes.push_back(step.node);
  return OpsTitle(nodes);
}

}  // namespace

class ProgramCompiler {
 public:
  ProgramCompiler(const Function& function, Program& program)
      : function_(function), program_(program) {}

  absl::Status Compile() {
    std::vector<const Node*> nodes = LiveNodes();
    MergeDuplicates(nodes);
    const auto producer = [this](const Output& value) {
      return KeyOf(value).first;
    };
    deferred_ = FindDeferrals(nodes, function_.results(), producer);
    fusion_ = FuseLoops(
        nodes, function_.results(), producer,
        [this](const Node& node) { return !deferred_.contains(&node); });
    std::erase_if(nodes, [this](const Node* node) {
      return fusion_.put_off.contains(node);
    });
    CountUses(function_.results());
    for (const Node* node : nodes) CountUses(InputsOf(*node));

    program_.num_parameters_ = program_.num_registers_ =
        static_cast<int>(function_.parameters().size());
    for (int i = 0; i < program_.num_parameters_; ++i) {
      Value& value = values_[KeyOf(function_.parameters()[i])];
      value.operand = i;
      if (value.uses == 0) program_.unused_parameters_.push_back(i);
    }
    for (const Node* node : nodes) HR_RETURN_IF_ERROR(Emit(*node));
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

  Key KeyOf(const Output& value) const {
    const auto original = originals_.find(value.node.get());
    return {original == originals_.end() ? value.node.get() : original->second,
            value.index};
  }

  // A node is live if it is an effect, or a live node or a result needs one of
  // its values that is not a constant.
  std::vector<const Node*> LiveNodes() const {
    absl::flat_hash_set<const Node*> needed;
    const auto need = [&](absl::Span<const Output> values) {
      for (const Output& value : values) {
        if (value.constant() == nullptr) needed.insert(value.node.get());
      }
    };
    need(function_.results());
    for (const NodePtr& effect : function_.effects())
      needed.insert(effect.get());
    std::vector<const Node*> live;
    const absl::Span<const NodePtr> body = function_.body();
    for (auto node = body.rbegin(); node != body.rend(); ++node) {
      if (!needed.contains(node->get())) continue;
      live.push_back(node->get());
      need((*node)->inputs());
    }
    std::ranges::reverse(live);
    return live;
  }

  size_t HashOf(const Node& node) const {
    size_t hash = absl::HashOf(&node.op());
    for (const Output& input : node.inputs()) {
      hash = input.constant() == nullptr
                 ? absl::HashOf(hash, KeyOf(input))
                 : absl::HashOf(hash, FirstBytes(*input.constant()));
    }
    return hash;
  }

  bool SameValue(const Output& a, const Output& b) const {
    return KeyOf(a) == KeyOf(b) ||
           (a.constant() != nullptr && b.constant() != nullptr &&
            SameContents(*a.constant(), *b.constant()));
  }

  // Drops each node that repeats an earlier one. If it could fail, that one has
  // failed already.
  void MergeDuplicates(std::vector<const Node*>& nodes) {
    absl::flat_hash_map<size_t, std::vector<const Node*>> seen;
    for (const Node* node : nodes) {
      if (node->Is(kSideEffect | kExternal | kRandom | kBlocking | kDataset)) {
        continue;
      }
      std::vector<const Node*>& alike = seen[HashOf(*node)];
      const auto original = std::ranges::find_if(alike, [&](const Node* other) {
        return &other->op() == &node->op() && other->attrs() == node->attrs() &&
               std::ranges::equal(
                   other->inputs(), node->inputs(),
                   std::bind_front(&ProgramCompiler::SameValue, this));
      });
      if (original == alike.end()) {
        alike.push_back(node);
      } else {
        originals_[node] = *original;
      }
    }
    std::erase_if(nodes,
                  [&](const Node* node) { return originals_.contains(node); });
  }

  void CountUses(absl::Span<const Output> values) {
    for (const Output& value : values) {
      if (value.constant() != nullptr) continue;
      Value& counts = values_[KeyOf(value)];
      counts.remaining_uses = ++counts.uses;
    }
  }

  const FusedLoop* LoopAt(const Node& node) const {
    const auto found = fusion_.loops.find(&node);
    return found == fusion_.loops.end() ? nullptr : &found->second;
  }

  absl::Span<const Output> InputsOf(const Node& node) const {
    const FusedLoop* loop = LoopAt(node);
    return loop != nullptr ? absl::MakeConstSpan(loop->inputs) : node.inputs();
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
    const FusedLoop* loop = LoopAt(node);
    absl::StatusOr<Kernel> kernel =
        loop != nullptr ? FusedKernel(*loop) : MakeKernel(node);
    if (!kernel.ok()) {
      return Annotate(kernel.status(), absl::StrCat(node.Describe(), ": "));
    }
    if (const auto rule = deferred_.find(&node); rule != deferred_.end()) {
      kernel = DeferringKernel(*std::move(kernel), rule->second);
    }
    Program::Instruction instruction = {&node, *std::move(kernel)};
    instruction.title = loop != nullptr ? TitleOf(*loop) : OpsTitle({&node});
    for (const Output& input : InputsOf(node)) {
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
  absl::flat_hash_map<const Node*, const Node*> originals_;  // Of duplicates.
  absl::flat_hash_map<const Node*, DeferralRule> deferred_;
  LoopFusion fusion_;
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
