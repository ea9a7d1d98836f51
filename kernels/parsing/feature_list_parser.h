// Parses the feature lists of SequenceExamples. Each is a Feature for every
// step of a sequence.

#ifndef HEADRACE_KERNELS_PARSING_FEATURE_LIST_PARSER_H_
#define HEADRACE_KERNELS_PARSING_FEATURE_LIST_PARSER_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/parsing/example_parser.h"

namespace headrace {

// Where a node has the inputs and outputs for feature lists.
struct FeatureListLayout {
  explicit FeatureListLayout(const Node& node);

  // Inputs.
  int sparse_keys;
  int dense_keys;
  int ragged_keys;
  int dense_may_be_missing;
  // Outputs.
  ArgRange sparse_indices;
  ArgRange sparse_values;
  ArgRange sparse_shapes;
  ArgRange dense_values;
  ArgRange dense_lengths;
  ArgRange ragged_values;
  ArgRange ragged_outer_splits;
  ArgRange ragged_inner_splits;

  absl::Span<const AttrValue> dense_shapes;
};

// Checks the inputs in `layout` and infers its outputs.
absl::Status InferFeatureListShapes(InferenceContext& c,
                                    const FeatureListLayout& layout);

// Once warm, it allocates nothing but outputs. Not thread-safe.
class FeatureListParser {
 public:
  // Takes the keys from the inputs, which InferFeatureListShapes has accepted.
  FeatureListParser(const KernelContext& ctx, const FeatureListLayout& layout);

  // Sets the outputs in the layout.
  absl::Status Parse(KernelContext& ctx);

 private:
  struct List {
    enum class Form { kDense, kSparse, kRagged };

    int64_t length(int64_t row) const { return ends[row + 1] - ends[row]; }
    int64_t longest() const;

    Form form;
    int index;  // Among the lists of its form.
    int slot;
    DataType dtype;
    bool may_be_missing = true;
    // The steps of all records. Those of row i end at ends[i + 1].
    std::vector<ValueList> steps = {};
    std::vector<int64_t> ends = {};
  };

  absl::Status OpenSteps(const String& record, List& list) const;
  absl::Status OutputDense(KernelContext& ctx, const List& list) const;
  absl::Status OutputSparse(KernelContext& ctx, const List& list) const;
  absl::Status OutputRagged(KernelContext& ctx, const List& list) const;

  FeatureListLayout layout_;
  FeatureFinder finder_{FeatureFinder::Map::kFeatureLists};
  std::vector<List> lists_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_PARSING_FEATURE_LIST_PARSER_H_
