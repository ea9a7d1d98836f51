// ExportGraph.

#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/function.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/proto/tensor_coding.h"

namespace headrace {
namespace {

// The version of TensorFlow's op definitions that ours follow.
constexpr int kTensorFlowProducer = 2129;

using NodeDefs = google::protobuf::RepeatedPtrField<proto::NodeDef>;

// Hands out names that are valid and distinct.
class Names {
 public:
  std::string Take(std::string_view wanted) {
    std::string name(
        wanted.substr(std::min(wanted.find_first_not_of("_<"), wanted.size())));
    for (char& c : name) {
      if (!absl::ascii_isalnum(c) && c != '/' && c != '.') c = '_';
    }
    if (name.empty() || !absl::ascii_isalnum(name[0])) {
      name = absl::StrCat("n", name);
    }
    int& repeats = repeats_[name];
    std::string unique = name;
    while (!taken_.insert(unique).second) {
      unique = absl::StrCat(name, "_", ++repeats);
    }
    return unique;
  }

 private:
  absl::flat_hash_map<std::string, int> repeats_;
  absl::flat_hash_set<std::string> taken_;
};

class Exporter {
 public:
  explicit Exporter(proto::GraphDef& graph) : graph_(graph) {}

  absl::Status AddMain(const Output& result) {
    Scope scope;
    const std::string sink_name = scope.names.Take("dataset");
    for (const NodePtr& node : SortedNodes({result.node})) {
      HR_RETURN_IF_ERROR(AddNode(*node, scope, *graph_.mutable_node()));
    }
    proto::NodeDef& sink = *graph_.add_node();
    sink.set_name(sink_name);
    sink.set_op("_Retval");
    sink.add_input(Reference(result, scope));
    (*sink.mutable_attr())["T"].set_type(EncodeType(result.dtype()));
    (*sink.mutable_attr())["index"].set_i(0);
    return absl::OkStatus();
  }

 private:
  struct Scope {
    bool in_function = false;
    Names names;
    absl::flat_hash_map<const Node*, std::string> name_of;
    absl::flat_hash_map<const Node*, Output> stand_ins;
  };

  static std::string Reference(const Output& value, const Scope& scope) {
    const Node& node = *value.node;
    if (scope.stand_ins.contains(&node)) {
      return Reference(scope.stand_ins.at(&node), scope);
    }
    const std::string& name = scope.name_of.at(&node);
    if (scope.in_function && !node.is_parameter()) {
      for (const ArgDef& arg : node.op().outputs) {
        const ArgRange range = node.output_range(arg.name);
        if (value.index >= range.end()) continue;
        return absl::StrCat(name, ":", arg.name, ":",
                            value.index - range.begin);
      }
    }
    return value.index == 0 ? name : absl::StrCat(name, ":", value.index);
  }

  // TensorFlow needs the types and shapes of elements spelt out.
  static AttrMap CompleteAttrs(const Node& node) {
    AttrMap attrs = node.attrs();
    std::vector<AttrValue> types, shapes;
    if (!node.Is(kDataset) && node.op().FindAttr("output_shapes") != nullptr &&
        attrs.Find("output_shapes") == nullptr) {
      for (int i = 0; i < node.num_outputs(); ++i) {
        shapes.emplace_back(node.output(i).spec.shape);
      }
      attrs.Set("output_shapes", shapes);
    }
    if (!node.Is(kDataset) || node.output(0).spec.element == nullptr) {
      return attrs;
    }
    for (const TensorSpec& component : *node.output(0).spec.element) {
      types.emplace_back(component.dtype);
      shapes.emplace_back(component.shape);
    }
    if (node.op().FindAttr("output_types") != nullptr) {
      attrs.Set("output_types", std::move(types));
    }
    attrs.Set("output_shapes", std::move(shapes));
    return attrs;
  }

  absl::Status AddNode(const Node& node, Scope& scope, NodeDefs& defs) {
    // A function may hold a dataset that was made outside it.
    if (node.is_constant() && node.output(0).spec.element != nullptr) {
      const Output graph = ValueToGraph(node.attr("value").tensor());
      if (!graph.node->is_constant()) {
        for (const NodePtr& part : SortedNodes({graph.node})) {
          HR_RETURN_IF_ERROR(AddNode(*part, scope, defs));
        }
        scope.stand_ins[&node] = graph;
        return absl::OkStatus();
      }
    }
    proto::NodeDef& def = *defs.Add();
    const AttrValue* name = node.attrs().Find(kNameAttr);
    def.set_name(
        scope.names.Take(name != nullptr ? name->s() : node.op().name));
    def.set_op(node.op().name);
    scope.name_of[&node] = def.name();
    for (const Output& input : node.inputs()) {
      def.add_input(Reference(input, scope));
    }
    for (const auto& [key, value] : CompleteAttrs(node)) {
      if (key == kDeviceAttr) def.set_device(value.s());
      if (key.starts_with('_') && !IsStoredAttr(key) &&
          !(key == kSiteAttr && scope.in_function)) {
        continue;
      }
      if (key == "metadata" && value.s().empty()) continue;
      proto::AttrValue& attr = (*def.mutable_attr())[key];
      if (absl::Status status = EncodeAttr(value, node.Is(kDataset), attr);
          !status.ok()) {
        return Annotate(status, absl::StrCat(node.Describe(), ": "));
      }
    }
    return absl::OkStatus();
  }

  absl::Status EncodeAttr(const AttrValue& value, bool of_dataset,
                          proto::AttrValue& attr) {
    switch (value.kind()) {
      case AttrKind::kInt:
        attr.set_i(value.i());
        break;
      case AttrKind::kFloat:
        attr.set_f(value.f());
        break;
      case AttrKind::kBool:
        attr.set_b(value.b());
        break;
      case AttrKind::kString:
        attr.set_s(value.s());
        break;
      case AttrKind::kType:
        attr.set_type(EncodeType(value.type()));
        break;
      case AttrKind::kShape:
        EncodeShape(value.shape(), *attr.mutable_shape());
        break;
      case AttrKind::kTensor:
        return EncodeTensor(value.tensor(), *attr.mutable_tensor());
      case AttrKind::kFunction:
        return AddFunction(*value.function(), of_dataset, *attr.mutable_func());
      case AttrKind::kList:
        attr.mutable_list();
        for (const AttrValue& item : value.list()) {
          proto::AttrValue one;
          HR_RETURN_IF_ERROR(EncodeAttr(item, of_dataset, one));
          Append(std::move(one), *attr.mutable_list());
        }
    }
    return absl::OkStatus();
  }

  static void Append(proto::AttrValue item, proto::AttrValue::ListValue& list) {
    if (item.has_i()) list.add_i(item.i());
    if (item.has_f()) list.add_f(item.f());
    if (item.has_b()) list.add_b(item.b());
    if (item.has_s()) list.add_s(item.s());
    if (item.has_type()) list.add_type(item.type());
    if (item.has_shape()) list.add_shape()->Swap(item.mutable_shape());
    if (item.has_tensor()) list.add_tensor()->Swap(item.mutable_tensor());
    if (item.has_func()) list.add_func()->Swap(item.mutable_func());
  }

  static void AddParameter(const Output& parameter, Scope& scope,
                           proto::FunctionDef& def) {
    const int index = def.signature().input_arg_size();
    proto::OpDef::ArgDef& arg = *def.mutable_signature()->add_input_arg();
    arg.set_name(scope.names.Take(absl::StrCat("arg_", index)));
    arg.set_type(EncodeType(parameter.dtype()));
    scope.name_of[parameter.node.get()] = arg.name();
    auto& attrs = *(*def.mutable_arg_attr())[index].mutable_attr();
    EncodeShape(parameter.shape(),
                *attrs["_output_shapes"].mutable_list()->add_shape());
    if (parameter.spec().element != nullptr) {
      attrs["_spec"].set_s(parameter.spec().ToString());
    }
  }

  absl::Status AddFunction(const Function& function, bool of_dataset,
                           proto::NameAttrList& reference) {
    if (functions_.contains(&function)) {
      reference.set_name(functions_[&function]);
      return absl::OkStatus();
    }
    // The prefix keeps a function's name apart from every op's.
    reference.set_name(function_names_.Take(function.name().starts_with("fn")
                                                ? function.name()
                                                : "fn_" + function.name()));
    functions_[&function] = reference.name();
    proto::FunctionDef& def = *graph_.mutable_library()->add_function();
    proto::OpDef& signature = *def.mutable_signature();
    signature.set_name(reference.name());
    signature.set_is_stateful(function.Is(kInheritedTraits));
    if (of_dataset) (*def.mutable_attr())["_tf_data_function"].set_b(true);

    Scope scope = {.in_function = true};
    for (const Output& parameter : function.parameters()) {
      AddParameter(parameter, scope, def);
    }
    absl::flat_hash_set<const Node*> effects;
    for (const NodePtr& effect : function.effects()) {
      effects.insert(effect.get());
    }
    std::string last_effect;
    for (const NodePtr& node : function.body()) {
      HR_RETURN_IF_ERROR(AddNode(*node, scope, *def.mutable_node_def()));
      if (!effects.contains(node.get())) continue;
      proto::NodeDef& node_def = *def.mutable_node_def()->rbegin();
      if (!last_effect.empty()) node_def.add_input("^" + last_effect);
      last_effect = node_def.name();
      signature.add_control_output(last_effect);
      (*def.mutable_control_ret())[last_effect] = last_effect;
    }
    for (const Output& result : function.results()) {
      proto::OpDef::ArgDef& arg = *signature.add_output_arg();
      arg.set_name(absl::StrCat("result_", signature.output_arg_size() - 1));
      arg.set_type(EncodeType(result.dtype()));
      (*def.mutable_ret())[arg.name()] = Reference(result, scope);
    }
    return absl::OkStatus();
  }

  proto::GraphDef& graph_;
  Names function_names_;
  absl::flat_hash_map<const Function*, std::string> functions_;
};

}  // namespace

absl::StatusOr<std::string> ExportGraph(const Output& graph,
                                        GraphEncoding encoding) {
  proto::GraphDef def;
  def.set_headrace_format(kGraphFormat);
  def.mutable_versions()->set_producer(kTensorFlowProducer);
  HR_RETURN_IF_ERROR(Exporter(def).AddMain(graph));
  if (def.ByteSizeLong() > std::numeric_limits<int>::max()) {
    return ResourceExhausted(
        "a stored graph may have at most 2 GiB; keep large data in files");
  }
  std::string bytes;
  if (encoding == GraphEncoding::kProtoText) {
    if (!google::protobuf::TextFormat::PrintToString(def, &bytes)) {
      return absl::InternalError("the graph could not be printed");
    }
    return bytes;
  }
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream output(&stream);
    output.SetSerializationDeterministic(true);
    def.SerializeWithCachedSizes(&output);
  }
  return bytes;
}

}  // namespace headrace
