#include "headrace/grappler/vectorization.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/errors.h"
#include "headrace/grappler/batching_rules.h"
#include "headrace/grappler/function_utils.h"

namespace headrace::grappler {
namespace {

// These keep sizes and ranks far from their limits.
constexpr int64_t kMaxRowSize = int64_t{1} << 24;
constexpr int kMaxRowRank = 8;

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
    for (size_t i = 0; i < element.size(); ++i) {
      HR_RETURN_IF_ERROR(Count(element[i]));
      TensorSpec run = element[i];
      run.shape.InsertDim(0, kUnknownDim);
      args_.parameters.push_back(Node::Parameter({std::move(run)}));
      values_[function.parameters()[i]] = {Node::Parameter({element[i]}),
                                           args_.parameters.back()};
    }
    const auto live = LiveNodes(function.results(), function.effects());
    for (const NodePtr& node : function.body()) {
      if (!live.contains(node.get())) continue;
      if (const absl::Status status = Convert(node); !status.ok()) {
        return Annotate(status, node->op().name + ": ");
      }
    }
    for (const Output& result : function.results()) {
      const Value value = ValueOf(result);
      if (value.row.constant() != nullptr) {
        return Unimplemented("a result is a constant");
      }
      args_.results.push_back(value.run);
      vectorized_.results.push_back(value.row.spec());
    }
    HR_ASSIGN_OR_RETURN(vectorized_.function,
                        Function::Create(std::move(args_)));
    return std::move(vectorized_);
  }

 private:
  // Both are the same if it is a constant.
  struct Value {
    Output row;
    Output run;
  };

  static Value ConstantValue(const Tensor& tensor) {
    const Output constant = Node::Constant(tensor);
    return {constant, constant};
  }

  Value ValueOf(const Output& original) const {
    return original.constant() != nullptr ? ConstantValue(*original.constant())
                                          : values_.at(original);
  }

  // Strings are left out because their size, and so their cost, is not known.
  absl::Status Count(const TensorSpec& row) {
    const int64_t size =
        row.shape.is_fully_defined() ? row.shape.num_elements() : 0;
    if (!IsIn(row.dtype, kPlainTypes) || size <= 0 || size > kMaxRowSize ||
        row.shape.rank() > kMaxRowRank) {
      return Unimplemented(row.ToString(), " is no small array of fixed shape");
    }
    vectorized_.cost += size;
    return absl::OkStatus();
  }

  absl::Status Convert(const NodePtr& original) {
    const BatchingRule rule = FindBatchingRule(original->op());
    if (rule == nullptr || original->num_outputs() > 1) {
      return Unimplemented("has no batching rule");
    }
    Node::Args args = original->ToArgs();
    std::vector<Output> runs;
    bool varies = false;
    for (Output& input : args.inputs) {
      Value value = ValueOf(input);
      varies |= value.row.constant() == nullptr;
      input = std::move(value.row);
      runs.push_back(std::move(value.run));
    }
    if (!varies) return Unimplemented("does not depend on the element");
    HR_ASSIGN_OR_RETURN(const NodePtr row, Node::Create(std::move(args)));
    for (const Output& output : OutputsOf(row)) {
      HR_RETURN_IF_ERROR(Count(output.spec()));
    }
    HR_ASSIGN_OR_RETURN(const NodePtr run, rule(*row, runs));
    if (!run->Is(kInfallible)) args_.effects.push_back(run);
    if (row->num_outputs() == 1) {
      const Tensor* constant = Output{row}.constant();
      values_[Output{original}] =
          constant != nullptr ? ConstantValue(*constant) : Value{{row}, {run}};
    }
    return absl::OkStatus();
  }

  Function::Args args_;
  absl::flat_hash_map<Output, Value> values_;
  Vectorized vectorized_;
};

}  // namespace

absl::StatusOr<Vectorized> Vectorize(const Function& function,
                                     const ElementSpec& element) {
  return Vectorizer().Run(function, element);
}

}  // namespace headrace::grappler
