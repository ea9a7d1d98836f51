// Within a function of a run of elements, calls another on each element. It
// serves the ops that have no batching rule; see grappler/vectorization.h for
// the forms of its inputs and outputs.

#include <algorithm>
#include <utility>
#include <vector>

#include "headrace/framework/compiler/program.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

enum class Form { kUniform, kStacked, kRagged };

struct Argument {
  Form form;
  int input;  // The splits of a ragged one follow it.
};

std::vector<Argument> ArgumentsOf(const Node& node) {
  std::vector<Argument> arguments;
  int input = 1;
  for (const AttrValue& name : node.attr("forms").list()) {
    const Form form = name.s() == "ragged"    ? Form::kRagged
                      : name.s() == "stacked" ? Form::kStacked
                                              : Form::kUniform;
    arguments.push_back({form, input});
    input += form == Form::kRagged ? 2 : 1;
  }
  return arguments;
}

absl::Status CheckInputs(const InferenceContext& c, const Function& f) {
  HR_RETURN_IF_ERROR(c.WithRank(0, 1).status());
  ElementSpec row;
  for (const auto& [form, input] : ArgumentsOf(c.node())) {
    if (input + (form == Form::kRagged) >= c.num_inputs()) {
      return InvalidArgument("there are fewer inputs than `forms` needs");
    }
    TensorShape shape = c.input(input);
    if (form != Form::kUniform) {
      HR_RETURN_IF_ERROR(c.WithRankAtLeast(input, 1).status());
    }
    if (form == Form::kStacked) {
      if (!c.input(0).IsCompatibleWith({shape.dim(0)})) {
        return InvalidArgument("input ", input, " has shape ", shape,
                               ", but the positions ", c.input(0));
      }
      shape.RemoveDim(0);
    } else if (form == Form::kRagged) {
      if (c.input_dtype(input + 1) != DataType::kInt64 ||
          !c.input(input + 1).IsCompatibleWith(
              {AddDims(c.input(0).dim(0), 1)})) {
        return InvalidArgument("input ", input + 1, " is no row splits");
      }
      shape.set_dim(0, kUnknownDim);
    }
    row.push_back({c.input_dtype(input), std::move(shape)});
  }
  return f.CheckArguments(row);
}

absl::Status MapRowsShape(InferenceContext& c) {
  const FunctionPtr f = c.attr("f").function();
  HR_RETURN_IF_ERROR(CheckInputs(c, *f));
  const int64_t count = c.input(0).dim(0);
  ElementSpec outputs;
  for (const TensorSpec& row : f->result_specs()) {
    if (row.shape.is_fully_defined()) {
      outputs.push_back({row.dtype, TensorShape{count}.Concatenate(row.shape)});
    } else if (row.shape.rank() > 0 &&
               row.shape.Subshape(1).is_fully_defined()) {
      outputs.push_back(row);
      outputs.push_back({DataType::kInt64, {AddDims(count, 1)}});
    } else {
      return InvalidArgument("cannot join results of ", row.ToString());
    }
  }
  if (!std::ranges::equal(outputs, c.attr("Tout").list(), {},
                          &TensorSpec::dtype, &AttrValue::type)) {
    return InvalidArgument("Tout does not match (", ToString(outputs), ")");
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, outputs[i].shape);
  return absl::OkStatus();
}

class RowLoop final : public KernelScratch {
 public:
  RowLoop(const Node& node, const Program& program)
      : arguments_(ArgumentsOf(node)),
        specs_(node.attr("f").function()->result_specs()),
        frame_(program),
        results_(specs_.size()) {}

  absl::Status Run(KernelContext& ctx) {
    HR_RETURN_IF_ERROR(ctx.InferShapes().status());
    const absl::Span<const int64_t> positions = ctx.input(0).flat<int64_t>();
    HR_RETURN_IF_ERROR(StartOutputs(ctx, std::ssize(positions)));
    CallContext call = ctx.call();
    const bool draws = ctx.node().Is(kRandom);
    for (int64_t row = 0; row < std::ssize(positions); ++row) {
      HR_RETURN_IF_ERROR(call.CheckCancelled());
      HR_RETURN_IF_ERROR(SetArguments(ctx, row));
      if (draws) call.random = ctx.call().random.At(positions[row]);
      HR_RETURN_IF_ERROR(frame_.Run(call, absl::MakeSpan(results_)));
      HR_RETURN_IF_ERROR(TakeResults(ctx, row));
    }
    return JoinSequences(ctx);
  }

 private:
  struct Result {
    int output;
    bool ragged;
    std::vector<Tensor> sequences = {};
  };

  absl::Status StartOutputs(KernelContext& ctx, int64_t count) {
    outputs_.clear();
    int output = 0;
    for (const TensorSpec& spec : specs_) {
      const bool ragged = !spec.shape.is_fully_defined();
      outputs_.push_back({output, ragged});
      output += ragged;
      HR_RETURN_IF_ERROR(
          ctx.Allocate(output++,
                       ragged ? TensorShape{count + 1}
                              : TensorShape{count}.Concatenate(spec.shape))
              .status());
    }
    return absl::OkStatus();
  }

  absl::Status SetArguments(const KernelContext& ctx, int64_t row) {
    int index = 0;
    for (const auto& [form, input] : arguments_) {
      const Tensor& values = ctx.input(input);
      Tensor& argument = frame_.argument(index++);
      if (form != Form::kRagged) {
        argument = form == Form::kStacked ? values.Row(row) : values;
        continue;
      }
      const int64_t begin = ctx.input(input + 1).flat<int64_t>()[row];
      const int64_t end = ctx.input(input + 1).flat<int64_t>()[row + 1];
      if (begin < 0 || end < begin || end > values.dim(0)) {
        return InvalidArgument("row ", row, " is not within its ",
                               values.dim(0), " values");
      }
      argument = values.Rows(begin, end);
    }
    return absl::OkStatus();
  }

  absl::Status TakeResults(KernelContext& ctx, int64_t row) {
    for (size_t i = 0; i < results_.size(); ++i) {
      Tensor result = std::move(results_[i]);
      if (!result.shape().IsCompatibleWith(specs_[i].shape)) {
        return InvalidArgument("result ", i, " has shape ", result.shape(),
                               ", not ", specs_[i].shape);
      }
      if (outputs_[i].ragged) {
        outputs_[i].sequences.push_back(std::move(result));
      } else {
        CopyElements(result, 0, ctx.output(outputs_[i].output),
                     row * result.size(), result.size());
      }
    }
    return absl::OkStatus();
  }

  absl::Status JoinSequences(KernelContext& ctx) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const auto& [output, ragged, sequences] = outputs_[i];
      if (!ragged) continue;
      int64_t* split = ctx.output(output + 1).mutable_flat<int64_t>().data();
      *split = 0;
      for (const Tensor& sequence : sequences) {
        split[1] = AddDims(split[0], sequence.dim(0));
        ++split;
      }
      TensorShape shape = specs_[i].shape;
      shape.set_dim(0, *split);
      HR_ASSIGN_OR_RETURN(Tensor * values,
                          ctx.Allocate(output, std::move(shape)));
      int64_t offset = 0;
      for (const Tensor& sequence : sequences) {
        CopyElements(sequence, 0, *values, offset, sequence.size());
        offset += sequence.size();
      }
    }
    outputs_.clear();
    return absl::OkStatus();
  }

  const std::vector<Argument> arguments_;
  const ElementSpec specs_;
  Frame frame_;
  std::vector<Tensor> results_;
  std::vector<Result> outputs_;
};

HR_REGISTER_OP("_MapRows(positions: int64, inputs: [Tin]) -> (outputs: [Tout])")
    .Attr("f: func")
    .Attr("forms: list({'uniform', 'stacked', 'ragged'})")
    .Shape(MapRowsShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      HR_ASSIGN_OR_RETURN(const Program* program,
                          node.attr("f").function()->Compiled());
      return [program](KernelContext& ctx) {
        return ctx.scratch<RowLoop>(ctx.node(), *program).Run(ctx);
      };
    });

}  // namespace
}  // namespace headrace
