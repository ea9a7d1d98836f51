// An op that graphs from TensorFlow may hold. It makes a parallel map over
// ParseExampleV2, so passes and the tuner need not know of it.

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/function.h"

namespace headrace {
namespace {

constexpr int kFirstDefault = 2;

Output Keys(absl::Span<const AttrValue> keys) {
  std::vector<String> texts;
  for (const AttrValue& key : keys) texts.emplace_back(key.s());
  return Node::Constant(Tensor::Vector<String>(texts));
}

// `parameters` are the records and then the dense defaults.
absl::StatusOr<NodePtr> ParseNode(const Node& node,
                                  absl::Span<const Output> parameters) {
  Node::Args args;
  HR_ASSIGN_OR_RETURN(args.op, LookUpOp("ParseExampleV2"));
  args.inputs = {parameters[0], /*names*/ Keys({})};
  for (const char* keys : {"sparse_keys", "dense_keys", "ragged_keys"}) {
    args.inputs.push_back(Keys(node.attr(keys).list()));
  }
  args.inputs.insert(args.inputs.end(), parameters.begin() + 1,
                     parameters.end());
  for (const char* name : {"sparse_types", "dense_shapes", "ragged_value_types",
                           "ragged_split_types"}) {
    args.attrs.Set(name, node.attr(name));
  }
  args.attrs.Set("num_sparse", std::ssize(node.attr("sparse_keys").list()));
  args.location = node.location();
  return Node::Create(std::move(args));
}

// One tensor for each feature, in the order of the keys.
absl::StatusOr<std::vector<Output>> Components(const Node& node,
                                               const NodePtr& parse) {
  const auto part = [&](std::string_view name, int i) {
    return Output{parse, parse->output_range(name).begin + i};
  };
  std::multimap<std::string_view, Output> by_key;
  for (int i = 0; const AttrValue& key : node.attr("dense_keys").list()) {
    by_key.emplace(key.s(), part("dense_values", i++));
  }
  for (int i = 0; const AttrValue& key : node.attr("sparse_keys").list()) {
    HR_ASSIGN_OR_RETURN(
        const NodePtr packed,
        Node::Create("SerializeSparse",
                     {part("sparse_indices", i), part("sparse_values", i),
                      part("sparse_shapes", i)},
                     {{"out_type", DataType::kVariant}}));
    by_key.emplace(key.s(), Output{packed});
    ++i;
  }
  for (int i = 0; const AttrValue& key : node.attr("ragged_keys").list()) {
    HR_ASSIGN_OR_RETURN(
        const NodePtr packed,
        Node::Create("RaggedTensorToVariant",
                     {part("ragged_row_splits", i), part("ragged_values", i)},
                     {{"batched_input", false}}));
    by_key.emplace(key.s(), Output{packed});
    ++i;
  }
  std::vector<Output> components;
  for (const auto& [key, output] : by_key) components.push_back(output);
  return components;
}

absl::StatusOr<FunctionPtr> ParseFunction(const Node& node) {
  const ElementSpec* element = node.input(0).spec().element.get();
  if (element != nullptr && element->size() != 1) {
    return InvalidArgument(
        "the input's elements must be vectors of strings, not (",
        ToString(*element), ")");
  }
  Function::Args args = {.name = "parse_example"};
  args.parameters.push_back(Node::Parameter(
      {element != nullptr ? element->front()
                          : TensorSpec{DataType::kString, {kUnknownDim}}}));
  for (const Output& fallback : node.inputs().subspan(kFirstDefault)) {
    args.parameters.push_back(Node::Parameter({fallback.spec()}));
  }
  HR_ASSIGN_OR_RETURN(const NodePtr parse, ParseNode(node, args.parameters));
  HR_ASSIGN_OR_RETURN(args.results, Components(node, parse));
  return Function::Create(std::move(args));
}

absl::StatusOr<ElementSpec> ParsedElement(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const FunctionPtr function, ParseFunction(c.node()));
  return function->result_specs();
}

// A map takes its parallelism after its captures, and this op before.
template <typename T>
std::vector<T> InMapOrder(std::vector<T> inputs) {
  std::rotate(inputs.begin() + 1, inputs.begin() + kFirstDefault, inputs.end());
  return inputs;
}

absl::StatusOr<Kernel> MakeParallelMap(const Node& node) {
  HR_ASSIGN_OR_RETURN(const FunctionPtr function, ParseFunction(node));
  HR_ASSIGN_OR_RETURN(
      const NodePtr map,
      Node::Create("ParallelMapDatasetV2", InMapOrder(node.ToArgs().inputs),
                   {{"f", function},
                    {"deterministic", node.attr("deterministic")},
                    {"metadata", node.attr("metadata")},
                    {"preserve_cardinality", true}}));
  return [map](KernelContext& ctx) -> absl::Status {
    std::vector<Tensor> inputs;
    for (const Tensor* input : ctx.inputs()) inputs.push_back(*input);
    HR_ASSIGN_OR_RETURN(
        std::vector<Tensor> outputs,
        RunKernel(*map, InMapOrder(std::move(inputs)), ctx.call()));
    ctx.set_output(0, std::move(outputs[0]));
    return absl::OkStatus();
  };
}

HR_REGISTER_OP(
    "ParseExampleDatasetV2(input_dataset: variant, num_parallel_calls: int64, "
    "dense_defaults: [Tdense]) -> (handle: variant)")
    .Attr("sparse_keys: list(string)")
    .Attr("dense_keys: list(string)")
    .Attr("ragged_keys: list(string) = []")
    .Attr("sparse_types: list({float32, int64, string})")
    .Attr("Tdense: list({float32, int64, string})")
    .Attr("dense_shapes: list(shape)")
    .Attr("ragged_value_types: list({float32, int64, string}) = []")
    .Attr("ragged_split_types: list(index) = []")
    .Attr("deterministic: {'true', 'false', 'default'} = 'default'")
    .Traits(kAsync | kOneToOne | kBuffers | kPerElement)
    .With([](OpBuilder& op) { DeclareDatasetOp(op, ParsedElement); })
    .Factory(MakeParallelMap);

}  // namespace
}  // namespace headrace
