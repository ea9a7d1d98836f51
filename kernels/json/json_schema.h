// Which parts of a JSON object become which tensors.

#ifndef HEADRACE_KERNELS_JSON_JSON_SCHEMA_H_
#define HEADRACE_KERNELS_JSON_JSON_SCHEMA_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "headrace/framework/node.h"
#include "headrace/framework/op.h"

namespace headrace::json {

// The values at one path of keys. Each list on the way to them is a dimension.
struct Column {
  std::string name;
  DataType dtype = DataType::kInvalid;
  TensorShape shape;
  // How many dimensions after the first have row splits, or -1 if it is dense.
  int ragged_rank = -1;
  // A null or an absent key gets the first that has as many dimensions as are
  // left there. An empty vector will do for any list.
  std::vector<Tensor> defaults;
};

// A key that is wanted, or the object at the top.
struct Key {
  std::string name;  // The whole path.
  // Positions in Schema::keys, by their last names and in order.
  absl::flat_hash_map<std::string, int> children;
  std::vector<int> in_order;
  // Those at or below this key.
  std::vector<int> columns;
  bool is_column = false;
  // Whether a key that is not among the children is an error, unless null.
  bool is_closed = false;
};

struct Schema {
  // From the attributes that SchemaAttrs declares.
  static absl::StatusOr<Schema> Of(const Node& node);

  std::vector<Column> columns;
  std::vector<Key> keys;  // The top is first.
};

// `columns`, `types`, `shapes` and, unless all are dense, `ragged_ranks` have
// an entry for each column. A name is keys joined by dots; a backslash makes
// the next character part of a key. `default_columns` has the column of each of
// `defaults`. Each of `closed` is an object's name with a final dot, or empty
// for the top.
void SchemaAttrs(OpBuilder& op);

}  // namespace headrace::json

#endif  // HEADRACE_KERNELS_JSON_JSON_SCHEMA_H_
