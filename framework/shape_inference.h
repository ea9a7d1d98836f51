#ifndef HEADRACE_FRAMEWORK_SHAPE_INFERENCE_H_
#define HEADRACE_FRAMEWORK_SHAPE_INFERENCE_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace {

// What a shape function sees. The function rejects inputs that cannot be valid,
// and sets each output's shape as far as it is known; dtypes come from the
// signature. What it sets must be true of every run, because the compiler
// relies on it.
//
// It runs when a node is made, and again with everything known whenever the
// op's kernel calls KernelContext::InferShapes. So checks need be written once.
class InferenceContext {
 public:
  // `outputs` has the dtypes, and gets the rest.
  static absl::Status InferStatically(const Node& node,
                                      absl::Span<ValueInfo> outputs);
  static absl::Status InferFromValues(const Node& node,
                                      absl::Span<const Tensor* const> inputs,
                                      absl::Span<TensorShape> shapes);

  const Node& node() const { return node_; }
  const AttrValue& attr(std::string_view name) const {
    return node_.attr(name);
  }
  int num_inputs() const { return static_cast<int>(node_.inputs().size()); }
  int num_outputs() const { return node_.num_outputs(); }

  const TensorShape& input(int index) const;
  DataType input_dtype(int index) const { return node_.input(index).dtype(); }
  // With the elements' spec, if the input holds datasets.
  const TensorSpec& input_spec(int index) const {
    return node_.input(index).spec();
  }
  // Null unless the input's value is known.
  const Tensor* input_constant(int index) const;
  // The value of an int32 or int64 input with one element, if it is known.
  std::optional<int64_t> input_int(int index) const;
  // The entries of an int32 or int64 scalar or vector, if their number is
  // known and small.
  std::optional<PartialInts> input_ints(int index) const;
  // The shape that an input vector of sizes describes. Fails on a negative one.
  absl::StatusOr<TensorShape> input_as_shape(int index) const;

  // The input's shape, of that rank even if none was known. The error names
  // the argument.
  absl::StatusOr<TensorShape> WithRank(int index, int rank) const;
  // These leave an unknown rank unknown.
  absl::StatusOr<TensorShape> WithRankAtLeast(int index, int rank) const;
  absl::StatusOr<TensorShape> WithRankAtMost(int index, int rank) const;

  void set_output(int index, TensorShape shape);
  // Shape and elements' spec; the dtype must be the output's own.
  void set_output_spec(int index, TensorSpec spec);
  // Declares entries of an integer scalar or vector. Set its shape first.
  void set_output_ints(int index, PartialInts ints);
  // Everything at once, for an op that passes a value through.
  void set_output_info(int index, const ValueInfo& info);

 private:
  explicit InferenceContext(const Node& node) : node_(node) {}
  absl::Status Run();
  absl::Status RankError(int index, std::string_view relation, int rank) const;

  const Node& node_;
  // Statically:
  absl::Span<ValueInfo> infos_;
  // From values:
  absl::Span<const Tensor* const> values_;
  absl::Span<TensorShape> shapes_;
};

// Shape functions that many ops share.

// Every output has the shape of input 0.
absl::Status UnchangedShape(InferenceContext& c);
// Every output is a scalar.
absl::Status ScalarShape(InferenceContext& c);
// Every output has the shape that all inputs broadcast to.
absl::Status BroadcastShape(InferenceContext& c);

// NumPy's broadcasting, for static shapes too.
absl::StatusOr<TensorShape> BroadcastShapes(const TensorShape& a,
                                            const TensorShape& b);

// Maps an axis in [-rank, rank) to [0, rank).
absl::StatusOr<int> CanonicalAxis(int64_t axis, int rank);

// Arithmetic on sizes, any of which may be kUnknownDim. Overflow gives unknown.
int64_t AddDims(int64_t a, int64_t b);
int64_t MultiplyDims(int64_t a, int64_t b);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_SHAPE_INFERENCE_H_
