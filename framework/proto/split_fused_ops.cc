#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/proto/tensor_coding.h"
#include "headrace/framework/proto/upgrade.h"

namespace headrace {
namespace {

using NodeDefs = google::protobuf::RepeatedPtrField<proto::NodeDef>;

// The fused node keeps its name and becomes the last stage. Whatever is wrong
// with it is left for the importer to report.
class Splitter {
 public:
  Splitter(NodeDefs& nodes, bool in_function)
      : nodes_(nodes), output_(in_function ? ":handle:0" : "") {}

  void SplitAll() {
    for (int i = nodes_.size() - 1; i >= 0; --i) {
      proto::NodeDef& node = nodes_[i];
      const std::string op = node.op();
      if (node.input_size() < 3) continue;
      if (op == "_VectorizedBatchDataset") {
        SplitVectorized(node, "BatchDatasetV2");
      } else if (op == "_VectorizedPaddedBatchDataset") {
        SplitVectorized(node, "PaddedBatchDatasetV2");
      } else if (op == "_UnbatchAndBatchDataset" ||
                 op == "_UnbatchAndBatchTwiceDataset") {
        node.set_op("BatchDatasetV2");
        InsertBefore(node, "UnbatchDataset", 0);
        if (op == "_UnbatchAndBatchTwiceDataset" && node.input_size() > 4) {
          InsertBefore(node, "BatchDatasetV2", 2);
        }
      } else if (op == "_WindowAndBatchDataset" && node.input_size() > 4) {
        ToSlidingWindow(node);
      }
      if (node.op() != op) Note(node, op);
    }
  }

 private:
  static void Note(proto::NodeDef& node, std::string_view fact) {
    (*node.mutable_attr())[kWasFusedAttr].mutable_list()->add_s(fact);
  }

  // A stage that takes the node's dataset and its next `arguments`.
  proto::NodeDef& InsertBefore(proto::NodeDef& node, std::string_view op,
                               int arguments) {
    proto::NodeDef& stage = *nodes_.Add();
    stage.set_name(absl::StrCat(node.name(), "/_", op));
    stage.set_op(op);
    for (int i = 0; i <= arguments; ++i) stage.add_input(node.input(i));
    node.mutable_input()->DeleteSubrange(1, arguments);
    node.set_input(0, absl::StrCat(stage.name(), output_));
    return stage;
  }

  void SplitVectorized(proto::NodeDef& node, std::string_view batch) {
    node.set_op(batch);
    auto& of_map =
        *InsertBefore(node, "_VectorizedMapDataset", 0).mutable_attr();
    for (const char* name : {"functions", "filters", "parallelism"}) {
      if (!node.attr().contains(name)) continue;
      of_map[name] = node.attr().at(name);
      node.mutable_attr()->erase(name);
    }
  }

  // The fifth input, a constant, said whether the batch dropped short windows.
  void ToSlidingWindow(proto::NodeDef& node) {
    const std::string name = node.input(4).substr(0, node.input(4).find(':'));
    for (const proto::NodeDef& constant : nodes_) {
      if (constant.name() != name || !constant.attr().contains("value"))
        continue;
      const auto value = DecodeTensor(constant.attr().at("value").tensor());
      if (!value.ok() || value->dtype() != DataType::kBool ||
          value->size() != 1) {
        return;
      }
      auto& attrs = *node.mutable_attr();
      const bool whole = attrs["whole_windows"].b();
      // A window was not known to have its full size unless the batch said so.
      for (const char* old : {"whole_windows", "output_shapes"})
        attrs.erase(old);
      attrs["drop_remainder"].set_b(whole || value->scalar<bool>());
      attrs["check_remainder"].set_b(!whole && value->scalar<bool>());
      if (whole) Note(node, "whole_windows");
      if (value->scalar<bool>()) Note(node, "drop_remainder");
      node.mutable_input()->DeleteSubrange(4, 1);
      node.set_op("SlidingWindowDataset");
      return;
    }
  }

  NodeDefs& nodes_;
  const std::string_view output_;
};

}  // namespace

void SplitFusedOps(proto::GraphDef& graph) {
  Splitter(*graph.mutable_node(), /*in_function=*/false).SplitAll();
  for (auto& function : *graph.mutable_library()->mutable_function()) {
    Splitter(*function.mutable_node_def(), /*in_function=*/true).SplitAll();
  }
}

}  // namespace headrace
