#include "headrace/kernels/parsing/batching_rules.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

namespace headrace::batching {
namespace {

// The features of a parser of single records, as those of a parser of runs.
// Whichever vary in length become ragged features, since padding would lose
// their lengths.
class RunFeatures {
 public:
  explicit RunFeatures(const Node& node) : node_(node) {}

  // Requires constant keys. Returns false for a sequence of arrays.
  bool Sort() {
    const absl::Span<const AttrValue> shapes =
        node_.attr("dense_shapes").list();
    for (int i = 0; i < std::ssize(shapes); ++i) {
      const int output = node_.output_range("dense_values").begin + i;
      if (shapes[i].shape().is_fully_defined()) {
        dense_.push_back(output);
        dense_keys_.push_back(Key("dense_keys", i));
        shapes_.push_back(shapes[i]);
        defaults_.push_back(
            node_.input(node_.input_range("dense_defaults").begin + i));
      } else if (shapes[i].shape().rank() == 1) {
        AddRagged(output, Key("dense_keys", i));
      } else {
        return false;
      }
    }
    AddAllRagged("sparse_values", "sparse_keys");
    AddAllRagged("ragged_values", "ragged_keys");
    return true;
  }

  // The values of each feature, at the index of its output in the node.
  RunOutputs Parse(const Output& records, RunBuilder& builder) const {
    const auto keys = [](absl::Span<const String> list) {
      return Node::Constant(Tensor::Vector(list));
    };
    Node::Args args = {
        .op = &node_.op(),
        .inputs = {records, keys({}), keys({}), keys(dense_keys_),
                   keys(ragged_keys_)},
        .attrs = {{"num_sparse", 0},
                  {"sparse_types", std::vector<AttrValue>()},
                  {"dense_shapes", shapes_},
                  {"ragged_value_types", ragged_types_},
                  {"ragged_split_types",
                   std::vector<AttrValue>(ragged_.size(), DataType::kInt64)}}};
    args.inputs.insert(args.inputs.end(), defaults_.begin(), defaults_.end());
    if (const AttrValue* unused = node_.attrs().Find("unused_keys")) {
      args.attrs.Set("unused_keys", *unused);
    }
    const NodePtr run = builder.Keep(std::move(args));
    RunOutputs outputs(node_.num_outputs());
    int next = 0;
    for (const int output : dense_) {
      outputs[output] = RunValue::Stacked({run, next++});
    }
    for (const int output : ragged_) {
      const int splits = next + static_cast<int>(ragged_.size());
      outputs[output] = RunValue::Ragged({run, next++}, {run, splits});
    }
    return outputs;
  }

 private:
  const String& Key(std::string_view keys, int index) const {
    return node_.input(node_.input_range(keys).begin)
        .constant()
        ->flat<String>()[index];
  }

  void AddRagged(int output, const String& key) {
    ragged_.push_back(output);
    ragged_keys_.push_back(key);
    ragged_types_.emplace_back(node_.output(output).spec.dtype);
  }

  void AddAllRagged(std::string_view values, std::string_view keys) {
    const ArgRange outputs = node_.output_range(values);
    for (int i = 0; i < outputs.size; ++i) {
      AddRagged(outputs.begin + i, Key(keys, i));
    }
  }

  const Node& node_;
  std::vector<int> dense_, ragged_;  // The node's outputs.
  std::vector<String> dense_keys_, ragged_keys_;
  std::vector<AttrValue> shapes_, ragged_types_;
  std::vector<Output> defaults_;
};

}  // namespace

RunOutputs ParseExample(const Node& node, RunInputs in, RunBuilder& builder) {
  RunFeatures features(node);
  if (!node.input(0).shape().is_scalar() ||
      !std::ranges::all_of(node.inputs().subspan(1), &Output::constant) ||
      !features.Sort()) {
    return {};
  }
  RunOutputs outputs = features.Parse(in[0].values, builder);
  const auto index = [&](std::string_view name, int i) {
    return node.output_range(name).begin + i;
  };
  const auto int64 = [](int64_t value) {
    return Node::Constant(Tensor::Scalar(value));
  };
  for (int i = 0; i < node.output_range("sparse_values").size; ++i) {
    const Output splits = outputs[index("sparse_values", i)].splits;
    const Output lengths = builder.Lengths(splits, DataType::kInt64);
    const Output ranges =
        builder.Op("RaggedRange", {int64(0), lengths, int64(1)});
    outputs[index("sparse_indices", i)] =
        RunValue::Ragged(builder.Reshape({ranges.node, 1}, {1}), splits);
    outputs[index("sparse_shapes", i)] =
        RunValue::Stacked(builder.Reshape(lengths, {1}));
  }
  for (int i = 0; i < node.output_range("ragged_values").size; ++i) {
    const int own = index("ragged_row_splits", i);
    outputs[own] =
        OwnSplits(node.output(own).spec,
                  outputs[index("ragged_values", i)].splits, builder);
  }
  return outputs;
}

}  // namespace headrace::batching
