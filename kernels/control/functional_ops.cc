// Branches, loops and calls.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/control/nested_call.h"

namespace headrace {
namespace {

// A full check for cancellation reads the clock.
constexpr int kTurnsPerCheck = 16;

// A scalar is true unless it is zero or "", and an array unless it is empty.
absl::StatusOr<bool> IsTrue(const Tensor& value) {
  if (value.rank() > 0) return value.size() > 0;
  if (value.dtype() == DataType::kBool) return value.scalar<bool>();
  if (value.dtype() == DataType::kString) {
    return !value.scalar<String>().empty();
  }
  return Dispatch<kRealTypes>(
      value.dtype(), [&]<typename T>() -> absl::StatusOr<bool> {
        return static_cast<ComputeType<T>>(value.scalar<T>()) != 0;
      });
}

// Checks that `function` makes one result of the right dtype for each output.
absl::Status CheckResults(const Function& function, const Node& node) {
  if (function.results().size() != node.num_outputs()) {
    return InvalidArgument("function ", function.name(), " has ",
                           function.results().size(), " results, not ",
                           node.num_outputs());
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    const DataType wanted = node.output(i).spec.dtype;
    if (function.results()[i].dtype() != wanted) {
      return AsTypeError(InvalidArgument(
          "result ", i, " of function ", function.name(), " is ",
          function.results()[i].dtype(), ", not ", wanted));
    }
  }
  return absl::OkStatus();
}

// Sets the outputs to `specs`, narrowed by the attribute `output_shapes`.
absl::Status SetOutputs(InferenceContext& c, ElementSpec specs) {
  const AttrValue* declared = c.node().attrs().Find("output_shapes");
  const bool narrow = declared != nullptr && !declared->list().empty();
  if (narrow && declared->list().size() != specs.size()) {
    return InvalidArgument("has ", specs.size(), " outputs, but ",
                           declared->list().size(), " output_shapes");
  }
  for (int i = 0; i < specs.size(); ++i) {
    if (narrow) {
      HR_ASSIGN_OR_RETURN(specs[i].shape,
                          specs[i].shape.Merge(declared->list()[i].shape()));
    }
    c.set_output_spec(i, std::move(specs[i]));
  }
  return absl::OkStatus();
}

// Moves `values` to the outputs.
absl::Status Finish(KernelContext& ctx, const ShapeClaims& claims,
                    absl::Span<Tensor> values) {
  for (int i = 0; i < values.size(); ++i) {
    ctx.set_output(i, std::move(values[i]));
  }
  return claims.Check("output",
                      [&](int i) -> const Tensor& { return ctx.output(i); });
}

// What tells If, Case and a plain call apart. Each runs one of its functions.
struct Choice {
  int first_argument;
  std::vector<FunctionPtr> (*branches)(const Node&);
  // Returns an index below `count`.
  absl::StatusOr<int> (*choose)(const KernelContext&, int count);
};

constexpr Choice kIf = {
    1,
    [](const Node& node) -> std::vector<FunctionPtr> {
      return {node.attr("then_branch").function(),
              node.attr("else_branch").function()};
    },
    [](const KernelContext& ctx, int) -> absl::StatusOr<int> {
      HR_ASSIGN_OR_RETURN(const bool holds, IsTrue(ctx.input(0)));
      return holds ? 0 : 1;
    }};

constexpr Choice kCase = {
    1,
    [](const Node& node) {
      std::vector<FunctionPtr> branches;
      for (const AttrValue& branch : node.attr("branches").list()) {
        branches.push_back(branch.function());
      }
      return branches;
    },
    [](const KernelContext& ctx, int count) -> absl::StatusOr<int> {
      HR_ASSIGN_OR_RETURN(const int32_t index, ctx.ScalarInput<int32_t>(0));
      return index >= 0 && index < count ? index : count - 1;
    }};

constexpr Choice kCall = {
    0,
    [](const Node& node) -> std::vector<FunctionPtr> {
      return {node.attr("f").function()};
    },
    [](const KernelContext&, int) -> absl::StatusOr<int> { return 0; }};

absl::Status ChoiceShape(const Choice& choice, InferenceContext& c) {
  const std::vector<FunctionPtr> branches = choice.branches(c.node());
  if (branches.empty()) return InvalidArgument("needs at least one branch");
  const ElementSpec arguments = InputSpecs(c.node(), choice.first_argument);
  ElementSpec specs = branches[0]->result_specs();
  for (const FunctionPtr& branch : branches) {
    HR_RETURN_IF_ERROR(branch->CheckArguments(arguments));
    HR_RETURN_IF_ERROR(CheckResults(*branch, c.node()));
    for (int i = 0; i < specs.size(); ++i) {
      specs[i] = specs[i].Relax(branch->results()[i].spec());
    }
  }
  return SetOutputs(c, std::move(specs));
}

class ChoiceKernel {
 public:
  static absl::StatusOr<Kernel> Create(const Choice& choice, const Node& node) {
    ChoiceKernel kernel(choice);
    const ElementSpec arguments = InputSpecs(node, choice.first_argument);
    for (const FunctionPtr& function : choice.branches(node)) {
      HR_ASSIGN_OR_RETURN(Callee callee, Callee::Create(function, arguments));
      ShapeClaims outputs;
      for (int i = 0; i < node.num_outputs(); ++i) {
        outputs.Add(i, function->results()[i].shape(),
                    node.output(i).spec.shape);
      }
      kernel.branches_.push_back({std::move(callee), std::move(outputs)});
    }
    return kernel;
  }

  absl::Status operator()(KernelContext& ctx) const {
    HR_ASSIGN_OR_RETURN(const int index, choice_.choose(ctx, branches_.size()));
    const Branch& branch = branches_[index];
    Scratch& scratch =
        ctx.scratch<Scratch>(branches_.size(), ctx.num_outputs());
    std::optional<Frame>& frame = scratch.frames[index];
    if (!frame) frame.emplace(branch.callee.program());
    for (int i = choice_.first_argument; i < ctx.num_inputs(); ++i) {
      frame->argument(i - choice_.first_argument) = ctx.input(i);
    }
    const absl::Span<Tensor> results = absl::MakeSpan(scratch.results);
    HR_RETURN_IF_ERROR(branch.callee.Run(*frame, NestedContext(ctx), results));
    return Finish(ctx, branch.outputs, results);
  }

 private:
  struct Branch {
    Callee callee;
    ShapeClaims outputs;
  };
  struct Scratch : KernelScratch {
    Scratch(size_t branches, int outputs)
        : frames(branches), results(outputs) {}

    std::vector<std::optional<Frame>> frames;  // Made when first taken.
    std::vector<Tensor> results;
  };

  explicit ChoiceKernel(const Choice& choice) : choice_(choice) {}

  const Choice& choice_;
  std::vector<Branch> branches_;
};

void ChoiceOp(OpBuilder& op, const Choice& choice) {
  op.Shape([&choice](InferenceContext& c) {
      return ChoiceShape(choice, c);
    }).Factory([&choice](const Node& node) {
    return ChoiceKernel::Create(choice, node);
  });
}

// The stateful and stateless spellings are one op here: a node has the traits
// of the functions that it calls.

void IfOp(OpBuilder& op) {
  op.Attr("then_branch: func")
      .Attr("else_branch: func")
      .Attr("output_shapes: list(shape) = []");
  ChoiceOp(op, kIf);
}

HR_REGISTER_OP("If(cond: Tcond, input: [Tin]) -> (output: [Tout])").With(IfOp);
HR_REGISTER_OP("StatelessIf(cond: Tcond, input: [Tin]) -> (output: [Tout])")
    .With(IfOp);

void CaseOp(OpBuilder& op) {
  op.Attr("branches: list(func)").Attr("output_shapes: list(shape) = []");
  ChoiceOp(op, kCase);
}

HR_REGISTER_OP("Case(branch_index: int32, input: [Tin]) -> (output: [Tout])")
    .With(CaseOp);
HR_REGISTER_OP(
    "StatelessCase(branch_index: int32, input: [Tin]) -> (output: [Tout])")
    .With(CaseOp);

void CallOp(OpBuilder& op) {
  op.Attr("f: func")
      .Attr("config: string = ''")
      .Attr("config_proto: string = ''")
      .Attr("executor_type: string = ''");
  ChoiceOp(op, kCall);
}

HR_REGISTER_OP("PartitionedCall(args: [Tin]) -> (output: [Tout])").With(CallOp);
HR_REGISTER_OP("StatefulPartitionedCall(args: [Tin]) -> (output: [Tout])")
    .With(CallOp);

// What holds of the loop's variables before and after every turn.
ElementSpec LoopSpecs(const Node& node) {
  const FunctionPtr body = node.attr("body").function();
  ElementSpec specs = InputSpecs(node);
  for (int i = 0; i < specs.size(); ++i) {
    const Output& parameter = body->parameters()[i];
    const Output& result = body->results()[i];
    if (result != parameter) {
      specs[i] = specs[i].Relax(result.spec()).Relax(parameter.spec());
    }
  }
  return specs;
}

absl::Status WhileShape(InferenceContext& c) {
  const FunctionPtr cond = c.attr("cond").function();
  const FunctionPtr body = c.attr("body").function();
  const ElementSpec arguments = InputSpecs(c.node());
  HR_RETURN_IF_ERROR(cond->CheckArguments(arguments));
  HR_RETURN_IF_ERROR(body->CheckArguments(arguments));
  HR_RETURN_IF_ERROR(CheckResults(*body, c.node()));
  if (cond->results().size() != 1) {
    return InvalidArgument("the condition must have one result, not ",
                           cond->results().size());
  }
  return SetOutputs(c, LoopSpecs(c.node()));
}

class WhileKernel {
 public:
  static absl::StatusOr<Kernel> Create(const Node& node) {
    const ElementSpec specs = LoopSpecs(node);
    HR_ASSIGN_OR_RETURN(Callee cond,
                        Callee::Create(node.attr("cond").function(), specs));
    HR_ASSIGN_OR_RETURN(Callee body,
                        Callee::Create(node.attr("body").function(), specs));
    WhileKernel kernel(std::move(cond), std::move(body));
    for (int i = 0; i < specs.size(); ++i) {
      kernel.outputs_.Add(i, specs[i].shape, node.output(i).spec.shape);
    }
    return kernel;
  }

  absl::Status operator()(KernelContext& ctx) const {
    Scratch& scratch = ctx.scratch<Scratch>(*this);
    const absl::Span<Tensor> values = absl::MakeSpan(scratch.values);
    for (int i = 0; i < values.size(); ++i) values[i] = ctx.input(i);
    const absl::Status status = Loop(ctx, scratch);
    if (status.ok()) return Finish(ctx, outputs_, values);
    for (Tensor& value : values) value.Reset();
    return status;
  }

 private:
  struct Scratch : KernelScratch {
    explicit Scratch(const WhileKernel& kernel)
        : cond(kernel.cond_.program()),
          body(kernel.body_.program()),
          values(kernel.body_.program().num_results()) {}

    Frame cond;
    Frame body;
    std::vector<Tensor> values;
  };

  WhileKernel(Callee cond, Callee body)
      : cond_(std::move(cond)), body_(std::move(body)) {}

  absl::Status Loop(const KernelContext& ctx, Scratch& scratch) const {
    const absl::Span<Tensor> values = absl::MakeSpan(scratch.values);
    const bool draws = ctx.node().Is(kRandom);
    CallContext call = NestedContext(ctx);
    const RandomState random = call.random;
    Tensor more;
    for (uint64_t turn = 0;; ++turn) {
      if (turn % kTurnsPerCheck == kTurnsPerCheck - 1) {
        HR_RETURN_IF_ERROR(call.CheckCancelled());
      }
      if (draws) call.random = random.At(turn);
      for (int i = 0; i < values.size(); ++i) {
        scratch.cond.argument(i) = values[i];
      }
      HR_RETURN_IF_ERROR(cond_.Run(scratch.cond, call, {&more, 1}));
      HR_ASSIGN_OR_RETURN(const bool holds, IsTrue(more));
      if (!holds) return absl::OkStatus();

      // The two functions number their sites alike.
      if (draws) call.random = call.random.Within(1);
      // Moved, so that the body can update them in place.
      for (int i = 0; i < values.size(); ++i) {
        scratch.body.argument(i) = std::move(values[i]);
      }
      HR_RETURN_IF_ERROR(body_.Run(scratch.body, call, values));
    }
  }

  Callee cond_;
  Callee body_;
  ShapeClaims outputs_;
};

void WhileOp(OpBuilder& op) {
  op.Attr("cond: func")
      .Attr("body: func")
      .Attr("output_shapes: list(shape) = []")
      .Attr("parallel_iterations: int = 10")
      .Shape(WhileShape)
      .Factory(WhileKernel::Create);
}

HR_REGISTER_OP("While(input: [T]) -> (output: [T])").With(WhileOp);
HR_REGISTER_OP("StatelessWhile(input: [T]) -> (output: [T])").With(WhileOp);

HR_REGISTER_OP("NoOp() -> ()").Traits(kInfallible).Compute([](KernelContext&) {
  return absl::OkStatus();
});

HR_REGISTER_OP("IdentityN(input: [T]) -> (output: [T])")
    .Traits(kInfallible)
    .Shape([](InferenceContext& c) {
      for (int i = 0; i < c.num_inputs(); ++i) {
        c.set_output_info(i, c.node().input(i).info());
      }
      return absl::OkStatus();
    })
    .Compute([](KernelContext& ctx) {
      for (int i = 0; i < ctx.num_inputs(); ++i) {
        ctx.set_output(i, ctx.input(i));
      }
      return absl::OkStatus();
    });

}  // namespace
}  // namespace headrace
