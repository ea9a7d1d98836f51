#include "headrace/grappler/vectorization.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "headrace/framework/batching/rules.h"
#include "headrace/framework/errors.h"
#include "headrace/grappler/function_utils.h"

namespace headrace::grappler {
namespace {

using batching::RunBuilder;
using batching::RunInputs;
using batching::RunOutputs;
using batching::RunValue;

// These keep sizes and ranks far from their limits.
constexpr int64_t kMaxRowSize = int64_t{1} << 24;
constexpr int kMaxRowRank = 8;
// For costs, where the length is not known.
constexpr int64_t kGuessedLength = 16;

// The shape of a run's values, given that of an element's.
TensorShape RunShape(TensorShape row) {
  if (row.is_fully_defined()) row.InsertDim(0, kUnknownDim);
  return row;
}

// Datasets need a stage to run in, and a loop may take any time.
bool NeedsOwnCall(const Node& node) {
  return node.Is(kSideEffect | kExternal | kBlocking) ||
         AnyNodeWithin(node, [](const Node& inner) {
           return inner.op().Is(kDataset) ||
                  inner.op().FindAttr("body") != nullptr;
         });
}

// Builds the function twice. The form for one element is inferred again from
// the arguments' shapes, and tells the rules what they need for the other.
class Vectorizer {
 public:
  absl::StatusOr<Vectorized> Run(const Function& function,
                                 const ElementSpec& element) {
    HR_RETURN_IF_ERROR(function.CheckArguments(element));
    if (element.empty() || function.results().empty()) {
      return Unimplemented("an element has no components");
    }
    args_.name = function.name();
    positions_ = AddParameter({DataType::kInt64, {kUnknownDim}});
    for (size_t i = 0; i < element.size(); ++i) {
      HR_RETURN_IF_ERROR(AddArgument(function.parameters()[i], element[i]));
    }
    const auto live = LiveNodes(function.results(), function.effects());
    used_.insert(function.results().begin(), function.results().end());
    for (const Node* node : live) {
      used_.insert(node->inputs().begin(), node->inputs().end());
    }
    for (const NodePtr& node : function.body()) {
      if (!live.contains(node.get())) continue;
      if (const absl::Status status = Convert(node); !status.ok()) {
        return Annotate(status, node->op().name + ": ");
      }
    }
    for (const Output& result : function.results()) {
      HR_RETURN_IF_ERROR(AddResult(ValueOf(result)));
    }
    HR_ASSIGN_OR_RETURN(vectorized_.function,
                        Function::Create(std::move(args_)));
    return std::move(vectorized_);
  }

 private:
  struct Value {
    Output row;
    RunValue run;
  };

  static Value ConstantValue(const Tensor& tensor) {
    const Output constant = Node::Constant(tensor);
    return {constant, RunValue::Uniform(constant)};
  }

  Value ValueOf(const Output& original) const {
    return original.constant() != nullptr ? ConstantValue(*original.constant())
                                          : values_.at(original);
  }

  Output AddParameter(TensorSpec spec) {
    return args_.parameters.emplace_back(Node::Parameter({std::move(spec)}));
  }

  absl::Status AddArgument(const Output& original, const TensorSpec& row) {
    HR_RETURN_IF_ERROR(Count(row));
    Output values = AddParameter({row.dtype, RunShape(row.shape)});
    values_[original] = {Node::Parameter({row}),
                         row.shape.is_fully_defined()
                             ? RunValue::Stacked(std::move(values))
                             : RunValue::Ragged(std::move(values),
                                                AddParameter({DataType::kInt64,
                                                              {kUnknownDim}}))};
    return absl::OkStatus();
  }

  absl::Status AddResult(const Value& value) {
    vectorized_.results.push_back(value.row.spec());
    if (value.run.is_ragged()) {
      args_.results.push_back(value.run.values);
      args_.results.push_back(value.run.splits);
      return absl::OkStatus();
    }
    if (value.run.is_uniform()) HR_RETURN_IF_ERROR(Count(value.row.spec()));
    RunBuilder builder(positions_);
    args_.results.push_back(builder.Stack(value.run));
    return builder.status();
  }

  // Fails unless a run can hold such values.
  absl::Status Count(const TensorSpec& row) {
    TensorShape shape = row.shape;
    if (shape.rank() > 0 && shape.dim(0) == kUnknownDim) {
      shape.set_dim(0, kGuessedLength);
    }
    const int64_t size = shape.is_fully_defined() ? shape.num_elements() : 0;
    if (IsIn(row.dtype, kHandleTypes) || size <= 0 || size > kMaxRowSize ||
        shape.rank() > kMaxRowRank) {
      return Unimplemented(row.ToString(), " is no small array or sequence");
    }
    RowCost& cost = vectorized_.cost;
    ++cost.values;
    cost.entries += size;
    cost.bytes += size * static_cast<int64_t>(DataTypeSize(row.dtype));
    cost.has_strings |= row.dtype == DataType::kString;
    return absl::OkStatus();
  }

  absl::Status Convert(const NodePtr& original) {
    if (NeedsOwnCall(*original)) {
      return Unimplemented("needs a call for each element");
    }
    Node::Args args = original->ToArgs();
    std::vector<RunValue> inputs;
    for (Output& input : args.inputs) {
      Value value = ValueOf(input);
      input = std::move(value.row);
      inputs.push_back(std::move(value.run));
    }
    HR_ASSIGN_OR_RETURN(const NodePtr row, Node::Create(std::move(args)));
    const bool varies =
        row->Is(kRandom) || !std::ranges::all_of(inputs, &RunValue::is_uniform);

    std::vector<int> wanted;  // The outputs that the run has to compute.
    for (int i = 0; i < row->num_outputs(); ++i) {
      const Output output = {row, i};
      if (!used_.contains(Output{original, i})) continue;
      if (output.constant() != nullptr) {
        values_[Output{original, i}] = ConstantValue(*output.constant());
      } else if (!varies) {
        values_[Output{original, i}] = {output, RunValue::Uniform(output)};
      } else {
        HR_RETURN_IF_ERROR(Count(output.spec()));
        wanted.push_back(i);
      }
    }
    if (wanted.empty() && row->Is(kInfallible)) return absl::OkStatus();
    if (!varies) {
      if (!row->Is(kInfallible)) args_.effects.push_back(row);
      return absl::OkStatus();
    }
    std::optional<RunOutputs> outputs = ApplyRule(*row, inputs, wanted);
    if (!outputs) {
      HR_ASSIGN_OR_RETURN(outputs, Loop(*row, inputs, wanted));
    }
    for (const int i : wanted) {
      values_[Output{original, i}] = {{row, i}, std::move((*outputs)[i])};
    }
    return absl::OkStatus();
  }

  std::optional<RunOutputs> ApplyRule(const Node& row, RunInputs inputs,
                                      absl::Span<const int> wanted) {
    const OpDef& op = row.op();
    const BatchingRule rule =
        op.Is(kElementwise) ? batching::Elementwise : op.batching_rule;
    // Only the loop gives each element its own draws.
    if (rule == nullptr || op.Is(kRandom)) return std::nullopt;
    RunBuilder builder(positions_);
    RunOutputs outputs = rule(row, inputs, builder);
    if (!builder.status().ok() || std::ssize(outputs) != row.num_outputs()) {
      return std::nullopt;
    }
    for (const int i : wanted) {
      const TensorShape& shape = row.output(i).spec.shape;
      if (outputs[i].is_stacked() != shape.is_fully_defined() ||
          !outputs[i].values.shape().IsCompatibleWith(RunShape(shape))) {
        return std::nullopt;
      }
    }
    args_.effects.insert(args_.effects.end(), builder.kept().begin(),
                         builder.kept().end());
    vectorized_.cost.batched += std::ssize(wanted);
    vectorized_.cost.has_costly_calls |= op.Is(kCostlyCalls);
    return outputs;
  }

  // Runs `row` once for each element.
  absl::StatusOr<RunOutputs> Loop(const Node& row, RunInputs inputs,
                                  absl::Span<const int> wanted) {
    Function::Args body = {.name = row.op().name};
    Node::Args args = row.ToArgs();
    std::vector<Output> arguments = {positions_};
    std::vector<AttrValue> forms;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (args.inputs[i].constant() != nullptr) continue;
      args.inputs[i] =
          body.parameters.emplace_back(Node::Parameter(row.input(i).info()));
      arguments.push_back(inputs[i].values);
      if (inputs[i].is_ragged()) arguments.push_back(inputs[i].splits);
      forms.emplace_back(inputs[i].is_ragged()    ? "ragged"
                         : inputs[i].is_stacked() ? "stacked"
                                                  : "uniform");
    }
    HR_ASSIGN_OR_RETURN(const NodePtr call, Node::Create(std::move(args)));
    body.effects = {call};
    std::vector<AttrValue> types;
    for (const int i : wanted) {
      const Output& result = body.results.emplace_back(Output{call, i});
      if (result.shape() != row.output(i).spec.shape) {
        return Unimplemented("has a shape that depends on its context");
      }
      types.emplace_back(result.dtype());
      if (!result.shape().is_fully_defined()) {
        types.emplace_back(DataType::kInt64);
      }
    }
    HR_ASSIGN_OR_RETURN(FunctionPtr f, Function::Create(std::move(body)));
    HR_ASSIGN_OR_RETURN(
        const NodePtr loop,
        Node::Create("_MapRows", std::move(arguments),
                     {{"f", std::move(f)}, {"forms", forms}, {"Tout", types}}));
    args_.effects.push_back(loop);
    ++vectorized_.cost.looped;

    RunOutputs outputs(row.num_outputs());
    int next = 0;
    for (const int i : wanted) {
      const Output values = {loop, next++};
      outputs[i] = row.output(i).spec.shape.is_fully_defined()
                       ? RunValue::Stacked(values)
                       : RunValue::Ragged(values, {loop, next++});
    }
    return outputs;
  }

  Function::Args args_;
  Output positions_;
  absl::flat_hash_set<Output> used_;
  absl::flat_hash_map<Output, Value> values_;
  Vectorized vectorized_;
};

}  // namespace

absl::StatusOr<Vectorized> Vectorize(const Function& function,
                                     const ElementSpec& element) {
  return Vectorizer().Run(function, element);
}

}  // namespace headrace::grappler
