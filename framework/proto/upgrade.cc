#include "headrace/framework/proto/upgrade.h"

#include <string>

#include "absl/container/flat_hash_map.h"

namespace headrace {

// TensorFlow makes an empty table and fills it by a side effect. Here a table
// is a value that is made of its keys and values.
void UpgradeGraph(proto::GraphDef& graph) {
  absl::flat_hash_map<std::string, proto::NodeDef*> tables;
  for (proto::NodeDef& node : *graph.mutable_node()) {
    if (node.op() == "HashTableV2") tables[node.name()] = &node;
  }
  for (proto::NodeDef& node : *graph.mutable_node()) {
    if (node.op() != "LookupTableImportV2" || node.input_size() < 3) continue;
    const auto entry = tables.extract(node.input(0));
    if (entry.empty()) continue;
    proto::NodeDef& table = *entry.mapped();
    table.set_op("_HashTable");
    table.clear_attr();
    table.add_input(node.input(1));
    table.add_input(node.input(2));
    node.set_op("NoOp");
    node.clear_attr();
    node.clear_input();
  }
}

}  // namespace headrace
