// The compiled form of a function, and the memory in which it runs.

#ifndef HEADRACE_FRAMEWORK_COMPILER_PROGRAM_H_
#define HEADRACE_FRAMEWORK_COMPILER_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/function.h"
#include "headrace/framework/op_kernel.h"

namespace headrace {

// A flat list of kernels over numbered registers. Constants are folded, values
// that nothing needs are dropped, and a register is reused once its value has
// been read for the last time. Immutable; get one from Function::Compiled.
class Program {
 public:
  static absl::StatusOr<std::unique_ptr<Program>> Compile(
      const Function& function);

  int num_parameters() const { return num_parameters_; }
  int num_results() const { return static_cast<int>(results_.size()); }
  int num_instructions() const { return static_cast<int>(code_.size()); }
  int num_registers() const { return num_registers_; }

 private:
  friend class Frame;
  friend class ProgramCompiler;

  // A register, or if negative the constant at index ~operand.
  using Operand = int;

  struct Instruction {
    const Node* node;
    Kernel kernel;
    std::vector<Operand> inputs;
    std::vector<int> outputs;
    uint64_t expiring = 0;  // As in KernelContext::Binding.
    std::vector<int> released;
    std::string title;
  };

  struct Result {
    Operand operand;
    bool movable;  // No later result has the same register.
    int producer;  // The instruction that allocates its elements, or -1.
  };

  int num_parameters_ = 0;  // They are in the first registers.
  int num_registers_ = 0;
  std::vector<int> unused_parameters_;
  std::vector<const Tensor*> constants_;
  std::vector<Instruction> code_;
  std::vector<Result> results_;
};

// The registers for calling one program. A caller keeps its frame and calls it
// again and again, which allocates nothing. One call at a time.
class Frame {
 public:
  // `program` must outlive the frame.
  explicit Frame(const Program& program);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  // Set each before a call. An argument that is moved in may be overwritten in
  // place.
  Tensor& argument(int index) { return registers_[index]; }

  // Runs the program, consuming the arguments. `results` has room for them all.
  // `destinations` is empty or has an entry per result, which is either an
  // empty Tensor or memory that the result may be computed into.
  absl::Status Run(const CallContext& call, absl::Span<Tensor> results,
                   absl::Span<const Tensor> destinations = {});

 private:
  const Tensor& Read(Program::Operand operand) const {
    return operand >= 0 ? registers_[operand] : *program_.constants_[~operand];
  }
  void SetDestinations(absl::Span<const Tensor> destinations);
  absl::Status Fail(const Node& node, const absl::Status& status);

  const Program& program_;
  std::vector<Tensor> registers_;
  std::vector<const Tensor*> inputs_;
  std::vector<Tensor*> outputs_;
  std::vector<KernelContext::Binding> bindings_;
  bool has_destinations_ = false;
};

// Calls `function` once, in a frame of its own.
absl::StatusOr<std::vector<Tensor>> CallFunction(
    const Function& function, absl::Span<const Tensor> arguments,
    const CallContext& call = {});

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_COMPILER_PROGRAM_H_
