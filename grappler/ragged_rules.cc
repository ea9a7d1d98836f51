// The batching rules of ops that make or measure values of varying length.

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/grappler/batching_rules.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace::grappler {
namespace {

bool IsExampleParser(const Node& node) {
  return IsOp(node, ops::kParseExample) || IsOp(node, ops::kParseUsedFeatures);
}

// What an op gives as the row splits of a single row: 0 and its length.
RunValue OwnSplits(const TensorSpec& spec, const Output& splits,
                   RunBuilder& builder) {
  const Output lengths = builder.Lengths(splits, spec.dtype);
  const Output pairs = builder.Op(
      "Pack", {builder.Op("ZerosLike", {lengths}), lengths}, {{"axis", 1}});
  if (spec.shape.is_fully_defined()) return RunValue::Stacked(pairs);
  return RunValue::Ragged(builder.Reshape(pairs, {}), builder.EvenSplits(2));
}

// For an op that makes a row of each string.
template <int kValues, int kSplits>
RunOutputs RowOfString(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!node.input(0).shape().is_scalar() ||
      !std::ranges::all_of(in.subspan(1), &RunValue::is_uniform)) {
    return {};
  }
  std::vector<Output> inputs;
  for (const RunValue& input : in) inputs.push_back(input.values);
  const NodePtr run = builder.KeepLike(node, std::move(inputs));
  const Output splits = builder.Cast({run, kSplits}, DataType::kInt64);
  RunOutputs outputs(2);
  outputs[kValues] = RunValue::Ragged({run, kValues}, splits);
  outputs[kSplits] = OwnSplits(node.output(kSplits).spec, splits, builder);
  return outputs;
}

// Shape and Size, of a ragged vector.
RunOutputs Measure(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!in[0].is_ragged() || node.input(0).shape().rank() != 1) return {};
  const TensorSpec& spec = node.output(0).spec;
  return {RunValue::Stacked(
      builder.Reshape(builder.Lengths(in[0].splits, spec.dtype), spec.shape))};
}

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
        defaults_.push_back(Argument(node_, "dense_defaults")[i]);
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
    return Argument(node_, keys)[0].constant()->flat<String>()[index];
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

// A sparse feature of a single record has no gaps, so its dense form is its
// values.
RunOutputs SparseToDense(const Node& node, RunInputs in, RunBuilder&) {
  const NodePtr& parser = node.input(0).node;
  if (!IsExampleParser(*parser) || !parser->input(0).shape().is_scalar() ||
      !node.input(3).shape().is_scalar()) {
    return {};
  }
  const ArgRange indices = parser->output_range("sparse_indices");
  const int feature = node.input(0).index - indices.begin;
  const auto part = [&](std::string_view name) {
    return Output{parser, parser->output_range(name).begin + feature};
  };
  if (feature >= indices.size || node.input(1) != part("sparse_shapes") ||
      node.input(2) != part("sparse_values")) {
    return {};
  }
  return {in[2]};
}

constexpr std::pair<std::string_view, BatchingRule> kRules[] = {
    {ops::kParseExample, ParseExample},
    {ops::kParseUsedFeatures, ParseExample},
    {"Shape", Measure},
    {"Size", Measure},
    {"SparseToDense", SparseToDense},
    {"UnicodeDecode", RowOfString<1, 0>},
    {"_StringSplitToRagged", RowOfString<0, 1>},
};

}  // namespace

BatchingRule FindRaggedRule(const OpDef& op) {
  for (const auto& [name, rule] : kRules) {
    if (name == op.name) return rule;
  }
  return nullptr;
}

}  // namespace headrace::grappler
