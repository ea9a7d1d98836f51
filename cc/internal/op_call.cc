#include "headrace/cc/internal/op_call.h"

#include <utility>

namespace headrace::data {

OpCall::OpCall(std::string_view op, std::initializer_list<Input> inputs,
               std::initializer_list<Attr> attrs)
    : node_(MakeNode(op, inputs, attrs)), first_(Value::ResultOf(node_)) {}

absl::StatusOr<NodePtr> OpCall::MakeNode(std::string_view op,
                                         std::initializer_list<Input> inputs,
                                         std::initializer_list<Attr> attrs) {
  Values flat;
  std::vector<int> sizes;
  for (const Input& input : inputs) {
    flat.insert(flat.end(), input.values.begin(), input.values.end());
    sizes.push_back(static_cast<int>(input.values.size()));
  }
  AttrMap given;
  for (const Attr& attr : attrs) {
    if (attr.value) given.Set(attr.name, *attr.value);
  }
  return Value::MakeNode(op, flat, std::move(given), std::move(sizes));
}

Values OpCall::List(std::string_view name) const {
  if (!first_.status().ok()) return {first_};
  const ArgRange range = (*node_)->output_range(name);
  Values outputs;
  for (int i = range.begin; i < range.end(); ++i)
    outputs.push_back(first_.output(i));
  return outputs;
}

}  // namespace headrace::data
