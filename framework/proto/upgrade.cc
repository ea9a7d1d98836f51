#include "headrace/framework/proto/upgrade.h"

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "headrace/framework/op.h"

namespace headrace {
namespace {

using NodeDefs = google::protobuf::RepeatedPtrField<proto::NodeDef>;

// TensorFlow makes an empty table and fills it by a side effect. Here a table
// is a value that is made of its keys and values.
void UpgradeTables(NodeDefs& nodes) {
  absl::flat_hash_map<std::string, proto::NodeDef*> tables;
  for (proto::NodeDef& node : nodes) {
    if (node.op() == "HashTableV2") tables[node.name()] = &node;
  }
  for (proto::NodeDef& node : nodes) {
    const bool from_file = node.op() == "InitializeTableFromTextFileV2";
    if ((!from_file && node.op() != "LookupTableImportV2") ||
        node.input_size() < (from_file ? 2 : 3)) {
      continue;
    }
    const auto entry = tables.extract(node.input(0));
    if (entry.empty()) continue;
    proto::NodeDef& table = *entry.mapped();
    table.set_op("_HashTable");
    if (from_file) {
      node.set_op("_ReadTableFile");
      node.mutable_input()->DeleteSubrange(0, 1);
      for (const char* name : {"key_dtype", "value_dtype"}) {
        (*node.mutable_attr())[name] = (*table.mutable_attr())[name];
      }
      table.add_input(node.name());
      table.add_input(node.name() + ":1");
    } else {
      table.add_input(node.input(1));
      table.add_input(node.input(2));
      node.set_op("NoOp");
      node.clear_attr();
      node.clear_input();
    }
    table.clear_attr();
  }
}

// Adds a scalar constant of zeros, and makes it input `index` of `node`.
void InsertZero(NodeDefs& nodes, proto::NodeDef& node, int index,
                proto::DataType type) {
  if (index > node.input_size()) return;
  proto::NodeDef& zero = *nodes.Add();
  zero.set_name(absl::StrCat(node.name(), "/_input_", index));
  zero.set_op("Const");
  (*zero.mutable_attr())["dtype"].set_type(type);
  (*zero.mutable_attr())["value"].mutable_tensor()->set_dtype(type);
  node.add_input(zero.name());
  for (int i = node.input_size() - 1; i > index; --i) {
    node.mutable_input()->SwapElements(i, i - 1);
  }
}

// An op whose later version only adds inputs, for which zero is the old way.
struct OlderOp {
  std::string_view name;
  std::string_view successor;
  int first_added;
  proto::DataType added[2];
};

constexpr OlderOp kOlderOps[] = {
    {"BatchDataset", "BatchDatasetV2", 2, {proto::DT_BOOL}},
    {"CacheDataset", "CacheDatasetV2", 2, {proto::DT_RESOURCE}},
    {"ShuffleDataset", "ShuffleDatasetV3", 4, {proto::DT_RESOURCE}},
    {"ShuffleDatasetV2",
     "ShuffleDatasetV3",
     2,
     {proto::DT_INT64, proto::DT_INT64}},
};

void UpgradeNode(NodeDefs& nodes, proto::NodeDef& node) {
  auto& attrs = *node.mutable_attr();
  if (std::string_view plain = node.op();
      absl::ConsumePrefix(&plain, "Experimental") && LookUpOp(plain).ok()) {
    node.set_op(std::string(plain));
  }
  for (const OlderOp& older : kOlderOps) {
    if (node.op() != older.name) continue;
    node.set_op(older.successor);
    int index = older.first_added;
    for (proto::DataType type : older.added) {
      if (type != proto::DT_INVALID) InsertZero(nodes, node, index++, type);
    }
  }
  // A sparse tensor is three variants there and one here, so these ops declare
  // shapes that would be wrong. Their inputs say all that is needed.
  if (node.op() == "TensorDataset" || node.op() == "TensorSliceDataset" ||
      node.op() == "DenseToSparseBatchDataset") {
    attrs.erase("output_shapes");
  }
}

void UpgradeNodes(NodeDefs& nodes) {
  // The nodes that this adds need no upgrade.
  for (int i = nodes.size() - 1; i >= 0; --i) UpgradeNode(nodes, nodes[i]);
}

}  // namespace

void UpgradeGraph(proto::GraphDef& graph) {
  UpgradeTables(*graph.mutable_node());
  UpgradeNodes(*graph.mutable_node());
  for (auto& function : *graph.mutable_library()->mutable_function()) {
    UpgradeNodes(*function.mutable_node_def());
  }
}

}  // namespace headrace
