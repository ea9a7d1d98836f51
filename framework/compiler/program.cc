#include "headrace/framework/compiler/program.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/base/prefetch.h"
#include "headrace/framework/errors.h"

namespace headrace {
namespace {

// About what a core can have on its way at once.
constexpr size_t kPrefetchBytes = 3072;

// Prefetches the start of `memory`, and returns the rest.
std::string_view PrefetchSome(std::string_view memory) {
  const size_t size = std::min(memory.size(), kPrefetchBytes);
  for (size_t i = 0; i < size; i += ABSL_CACHELINE_SIZE) {
    absl::PrefetchToLocalCache(memory.data() + i);
  }
  return memory.substr(size);
}

std::string_view BytesOf(const Tensor& tensor) {
  if (tensor.buffer() == nullptr) return {};
  return {tensor.data(), tensor.byte_size()};
}

ABSL_ATTRIBUTE_NOINLINE absl::Status RunTimed(const Kernel& kernel,
                                              std::string_view title,
                                              KernelContext& context) {
  OpTimer& timer = *context.call().timer;
  timer.Begin();
  absl::Status status = kernel(context);
  timer.End(title);
  return status;
}

}  // namespace

Frame::Frame(const Program& program)
    : program_(program), registers_(program.num_registers_) {
  for (const Program::Instruction& instruction : program.code_) {
    for (int operand : instruction.inputs) inputs_.push_back(&Read(operand));
    for (int index : instruction.outputs)
      outputs_.push_back(&registers_[index]);
  }
  absl::Span<const Tensor* const> inputs = inputs_;
  absl::Span<Tensor* const> outputs = outputs_;
  bindings_.reserve(program.code_.size());
  for (const Program::Instruction& instruction : program.code_) {
    bindings_.push_back(
        {instruction.node, inputs.first(instruction.inputs.size()),
         outputs.first(instruction.outputs.size()), instruction.expiring});
    inputs.remove_prefix(instruction.inputs.size());
    outputs.remove_prefix(instruction.outputs.size());
  }
}

absl::Status Frame::Run(const CallContext& call, absl::Span<Tensor> results,
                        absl::Span<const Tensor> destinations) {
  if (has_destinations_ || !destinations.empty()) SetDestinations(destinations);
  for (int index : program_.unused_parameters_) registers_[index].Reset();

  // An element was seldom last touched by this core, and its row of the batch
  // never was. The row is fetched piece by piece while the kernels work.
  Tensor* const registers = registers_.data();
  if (program_.num_parameters_ > 0) PrefetchSome(BytesOf(registers[0]));
  std::string_view row;
  for (const Tensor& destination : destinations) {
    if (row.empty()) row = BytesOf(destination);
  }

  KernelContext::Binding* binding = bindings_.data();
  for (const Program::Instruction& instruction : program_.code_) {
    KernelContext context(*binding++, call);
    if (const absl::Status status =
            ABSL_PREDICT_TRUE(call.timer == nullptr)
                ? instruction.kernel(context)
                : RunTimed(instruction.kernel, instruction.title, context);
        ABSL_PREDICT_FALSE(!status.ok())) {
      return Fail(*instruction.node, status);
    }
    for (int index : instruction.released) registers[index].Reset();
    if (!row.empty()) row = PrefetchSome(row);
  }

  Tensor* out = results.data();
  for (const Program::Result& result : program_.results_) {
    if (result.movable) {
      *out++ = std::move(registers_[result.operand]);
    } else {
      *out++ = Read(result.operand);
    }
  }
  return absl::OkStatus();
}

void Frame::SetDestinations(absl::Span<const Tensor> destinations) {
  has_destinations_ = !destinations.empty();
  for (size_t i = 0; i < program_.results_.size(); ++i) {
    const int producer = program_.results_[i].producer;
    if (producer < 0) continue;
    bindings_[producer].destination =
        has_destinations_ && destinations[i].size() > 0 ? &destinations[i]
                                                        : nullptr;
  }
}

absl::Status Frame::Fail(const Node& node, const absl::Status& status) {
  for (Tensor& value : registers_) value.Reset();
  return Annotate(status, absl::StrCat(node.Describe(), ": "));
}

absl::StatusOr<std::vector<Tensor>> CallFunction(
    const Function& function, absl::Span<const Tensor> arguments,
    const CallContext& call) {
  ElementSpec specs;
  for (const Tensor& argument : arguments) {
    specs.push_back({argument.dtype(), argument.shape()});
  }
  HR_RETURN_IF_ERROR(function.CheckArguments(specs));
  HR_ASSIGN_OR_RETURN(const Program* program, function.Compiled());
  Frame frame(*program);
  for (size_t i = 0; i < arguments.size(); ++i)
    frame.argument(i) = arguments[i];
  std::vector<Tensor> results(program->num_results());
  HR_RETURN_IF_ERROR(frame.Run(call, absl::MakeSpan(results)));
  return results;
}

}  // namespace headrace
