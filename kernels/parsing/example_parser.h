// Parses the features of Examples, which are also a SequenceExample's context.

#ifndef HEADRACE_KERNELS_PARSING_EXAMPLE_PARSER_H_
#define HEADRACE_KERNELS_PARSING_EXAMPLE_PARSER_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/parsing/feature_finder.h"
#include "headrace/kernels/parsing/value_list.h"

namespace headrace {

// The records that a parsing op is given: input 0, a scalar or a vector, with
// their names, if any, in input 1.
class Records {
 public:
  explicit Records(const KernelContext& ctx)
      : records_(ctx.input(0)), names_(ctx.input(1)) {}

  bool batched() const { return records_.rank() != 0; }
  int64_t size() const { return records_.size(); }
  const String& operator[](int64_t row) const {
    return records_.flat<String>()[row];
  }
  // The batch's dimension, if there is one, followed by `inner`.
  TensorShape Shape(const TensorShape& inner) const {
    return batched() ? records_.shape().Concatenate(inner) : inner;
  }

  // Says that a row is not a `message`, such as "Example".
  absl::Status NotParsable(int64_t row, std::string_view message) const;
  // Puts the subject before `status`, such as "feature 'x' in row 2 ". The row
  // may be -1 for none.
  absl::Status Blame(const absl::Status& status, std::string_view noun,
                     std::string_view key, int64_t row) const;

 private:
  std::string Where(int64_t row) const;

  const Tensor& records_;
  const Tensor& names_;
};

// Where a node has the inputs and outputs for features.
struct FeatureLayout {
  // `prefix` starts the name of each argument and attribute.
  FeatureLayout(const Node& node, std::string_view prefix);

  // Whether the features with this key are only checked. The outputs for their
  // values and indices are then empty.
  bool IsUnused(std::string_view key) const;

  // Inputs.
  int sparse_keys;
  int dense_keys;
  int ragged_keys;
  ArgRange dense_defaults;
  // Outputs.
  ArgRange sparse_indices;
  ArgRange sparse_values;
  ArgRange sparse_shapes;
  ArgRange dense_values;
  ArgRange ragged_values;
  ArgRange ragged_row_splits;

  absl::Span<const AttrValue> dense_shapes;
  absl::Span<const AttrValue> unused_keys;
};

// Checks that input `index` has `count` elements, where that is known.
absl::Status CheckKeyCount(const InferenceContext& c, int index, int count,
                           std::string_view kind);

// Checks the inputs in `layout` and infers its outputs.
absl::Status InferFeatureShapes(InferenceContext& c,
                                const FeatureLayout& layout);

// Whether every input but the records is known statically, so that a parser
// made for one call serves all.
bool HasFixedConfiguration(const Node& node);

// Once warm, it allocates nothing but outputs. Not thread-safe.
class ExampleParser {
 public:
  // Takes the keys from the inputs, which InferFeatureShapes has accepted.
  ExampleParser(const KernelContext& ctx, const FeatureLayout& layout);

  // Sets the outputs in the layout. `message` names the records' type.
  absl::Status Parse(KernelContext& ctx, std::string_view message);

 private:
  // Decoded as soon as its record has been scanned.
  struct FixedFeature {
    int slot;
    DataType dtype;
    TensorShape shape;
    int64_t size;
    int default_input;
    int output;
    bool is_scalar;
    bool unused = false;
    // Set in each call, to spare each row the way through the context.
    Tensor* out = nullptr;
    const Tensor* fallback = nullptr;
  };

  // Decoded when the sizes of all rows are known.
  struct VariableFeature {
    enum class Form { kPadded, kSparse, kRagged };

    Form form;
    int index;  // Among the dense, sparse or ragged features.
    int slot;
    DataType dtype;
    int64_t step = 1;  // The number of values is a multiple of this.
    bool unused = false;
    std::vector<ValueList> rows = {};
  };

  absl::Status AllocateFixed(KernelContext& ctx, const Records& records);
  // The shortcut for a feature of one value. False if ReadFixed must be used.
  template <typename T>
  bool ReadLone(const String& record, bool batched, const FixedFeature& feature,
                int64_t row) const;
  absl::Status ReadFixed(const String& record, const FixedFeature& feature,
                         int64_t row) const;
  absl::Status OpenVariable(const String& record, int64_t row,
                            VariableFeature& feature) const;
  absl::Status OutputVariable(KernelContext& ctx, const Records& records,
                              const VariableFeature& feature) const;
  absl::Status OutputUnused(KernelContext& ctx, const Records& records,
                            const VariableFeature& feature) const;
  absl::Status OutputSparseShape(KernelContext& ctx, const Records& records,
                                 const VariableFeature& feature) const;
  absl::Status OutputPadded(KernelContext& ctx, const Records& records,
                            const VariableFeature& feature) const;
  absl::Status OutputSparse(KernelContext& ctx, const Records& records,
                            const VariableFeature& feature) const;

  FeatureLayout layout_;
  FeatureFinder finder_{FeatureFinder::Map::kFeatures};
  std::vector<FixedFeature> fixed_;
  std::vector<VariableFeature> variable_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_PARSING_EXAMPLE_PARSER_H_
