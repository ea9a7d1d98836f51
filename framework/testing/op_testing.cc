#include "headrace/framework/testing/op_testing.h"

#include "absl/strings/str_join.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/op.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {

Tensor MakeStrings(TensorShape shape, const std::vector<std::string>& values) {
  return MakeTensor(std::move(shape),
                    std::vector<String>(values.begin(), values.end()));
}

absl::StatusOr<std::vector<Tensor>> RunOp(std::string_view op,
                                          const std::vector<Tensor>& inputs,
                                          const AttrMap& attrs,
                                          const std::vector<int>& arg_sizes) {
  HR_ASSIGN_OR_RETURN(const OpDef* def, LookUpOp(op));
  std::vector<Output> parameters;
  std::vector<Output> constants;
  for (const Tensor& input : inputs) {
    parameters.push_back(
        Node::Parameter({{input.dtype(), TensorShape::Unknown()}}));
    constants.push_back(Node::Constant(input));
  }
  HR_ASSIGN_OR_RETURN(const NodePtr node,
                      Node::Create({def, parameters, attrs, arg_sizes}));
  HR_ASSIGN_OR_RETURN(
      const FunctionPtr function,
      Function::Create({"test", parameters, OutputsOf(node), {node}}));
  HR_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                      CallFunction(*function, inputs));

  HR_ASSIGN_OR_RETURN(const NodePtr informed,
                      Node::Create({def, constants, attrs, arg_sizes}));
  for (const NodePtr& inferred : {node, informed}) {
    for (int i = 0; i < inferred->num_outputs(); ++i) {
      const TensorSpec& spec = inferred->output(i).spec;
      EXPECT_TRUE(spec.dtype == outputs[i].dtype() &&
                  spec.shape.IsCompatibleWith(outputs[i].shape()))
          << op << " was inferred to give " << spec.ToString() << ", but gave "
          << DebugString(outputs[i]);
    }
  }
  return outputs;
}

std::string RunOpToText(std::string_view op, const std::vector<Tensor>& inputs,
                        const AttrMap& attrs,
                        const std::vector<int>& arg_sizes) {
  const auto outputs = RunOp(op, inputs, attrs, arg_sizes);
  if (!outputs.ok()) return outputs.status().ToString();
  return absl::StrJoin(*outputs, "; ", [](std::string* out, const Tensor& t) {
    out->append(DebugString(t, /*limit=*/1000));
  });
}

void PrintTo(const Tensor& tensor, std::ostream* out) {
  *out << DebugString(tensor);
}

}  // namespace headrace
