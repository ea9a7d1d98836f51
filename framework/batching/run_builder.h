// The values of a run of elements, and the means to compute with them.

#ifndef HEADRACE_FRAMEWORK_BATCHING_RUN_BUILDER_H_
#define HEADRACE_FRAMEWORK_BATCHING_RUN_BUILDER_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace::batching {

// What one value of a function is for all the elements of a run.
struct RunValue {
  enum class Form {
    kUniform,  // Every element has `values`.
    kStacked,  // Element i has row i of `values`.
    kRagged,   // Element i has its rows from splits[i] to splits[i + 1].
  };

  static RunValue Uniform(Output value) {
    return {Form::kUniform, std::move(value)};
  }
  static RunValue Stacked(Output rows) {
    return {Form::kStacked, std::move(rows)};
  }
  static RunValue Ragged(Output values, Output splits) {
    return {Form::kRagged, std::move(values), std::move(splits)};
  }

  bool is_uniform() const { return form == Form::kUniform; }
  bool is_stacked() const { return form == Form::kStacked; }
  bool is_ragged() const { return form == Form::kRagged; }

  Form form = Form::kUniform;
  Output values;
  Output splits = {};  // An int64 vector.
};

// Makes the nodes that stand for one node in a run. After a failure all methods
// return empty values, so that only status() need be checked, at the end.
class RunBuilder {
 public:
  // `positions` is an int64 vector with an entry for each element.
  explicit RunBuilder(Output positions) : positions_(std::move(positions)) {}

  // The first output of a node that runs only if something needs it.
  Output Op(std::string_view op, std::vector<Output> inputs,
            AttrMap attrs = {});
  // A node that runs in any case, unless it cannot fail.
  NodePtr Keep(Node::Args args);
  NodePtr Keep(std::string_view op, std::vector<Output> inputs);
  // The same for `node` with other inputs, and with some attributes changed.
  NodePtr KeepLike(const Node& node, std::vector<Output> inputs,
                   const AttrMap& changes = {});

  // The values along a new first dimension. Fails if they are ragged.
  Output Stack(const RunValue& value);
  // Cuts `values` into rows of this shape.
  Output Reshape(const Output& values, TensorShape row);
  // The splits of rows that all have one length, and the lengths of any.
  Output EvenSplits(int64_t length);
  Output Lengths(const Output& splits, DataType dtype);
  Output Cast(const Output& value, DataType dtype);
  // A constant of int32 or int64.
  Output Ints(DataType dtype, TensorShape shape,
              absl::Span<const int64_t> values);

  // Records why the node cannot be batched this way.
  void Decline(std::string_view reason);

  const Output& positions() const { return positions_; }
  const absl::Status& status() const { return status_; }
  absl::Span<const NodePtr> kept() const { return kept_; }

 private:
  NodePtr Make(Node::Args args);

  Output positions_;
  std::vector<NodePtr> kept_;
  absl::Status status_;
};

}  // namespace headrace::batching

#endif  // HEADRACE_FRAMEWORK_BATCHING_RUN_BUILDER_H_
