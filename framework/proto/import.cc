// ImportGraph.

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/wire_format_lite.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/function.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/proto/tensor_coding.h"
#include "headrace/framework/proto/upgrade.h"
#include "headrace/framework/text/graph_text.h"

namespace headrace {
namespace {

using NodeDefs = google::protobuf::RepeatedPtrField<proto::NodeDef>;

std::string_view NodeName(std::string_view input) {
  absl::ConsumePrefix(&input, "^");
  return input.substr(0, input.find(':'));
}

// Loads each function when it is first named.
class Library {
 public:
  absl::Status Index(const proto::FunctionDefLibrary& library) {
    for (const proto::FunctionDef& def : library.function()) {
      if (!entries_.emplace(def.signature().name(), Entry{&def}).second) {
        return InvalidArgument("two functions are named ",
                               def.signature().name());
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<AttrValue> DecodeAttr(const proto::AttrValue& attr);

 private:
  struct Entry {
    const proto::FunctionDef* def;
    FunctionPtr function = nullptr;
    bool loading = false;
  };

  absl::StatusOr<FunctionPtr> Find(const proto::NameAttrList& reference);
  absl::StatusOr<FunctionPtr> Load(const proto::FunctionDef& def);

  absl::flat_hash_map<std::string_view, Entry> entries_;
  int depth_ = 0;
  int64_t repeated_bytes_ = 0;
};

// Loads the nodes of the main graph or of one function.
class Body {
 public:
  Body(const NodeDefs& defs, Library& library, bool in_function)
      : defs_(defs), library_(library), in_function_(in_function) {}

  absl::Status AddParameter(std::string_view name, const Output& parameter) {
    return Declare(name, {.node = parameter.node});
  }

  // Makes the nodes that `roots` need: each after its inputs, and otherwise in
  // the order of the file, which is the order of the program.
  absl::Status Load(const std::vector<std::string_view>& roots) {
    for (const proto::NodeDef& def : defs_) {
      HR_RETURN_IF_ERROR(Declare(def.name(), {.def = &def}));
    }
    HR_RETURN_IF_ERROR(MarkNeeded(roots));
    for (const proto::NodeDef& def : defs_) {
      Entry& entry = entries_.at(def.name());
      if (entry.needed) HR_RETURN_IF_ERROR(Make(entry));
    }
    return absl::OkStatus();
  }

  // These two require that `Load` needed the node.
  const NodePtr& Find(std::string_view input) const {
    return entries_.at(NodeName(input)).node;
  }
  absl::StatusOr<Output> Resolve(std::string_view input) const {
    const NodePtr& node = Find(input);
    const std::vector<std::string_view> parts = absl::StrSplit(input, ':');
    ArgRange range = {0, node->num_outputs()};
    // A constant may stand for a dataset, whose output has another name.
    if (parts.size() == 3 && !node->is_constant())
      range = node->output_range(parts[1]);
    int index = 0;
    if (parts.size() > 3 || input.starts_with('^') ||
        (parts.size() > 1 && !absl::SimpleAtoi(parts.back(), &index)) ||
        index < 0 || index >= range.size) {
      return InvalidArgument(node->op().name, " has no output '", input, "'");
    }
    return Output{node, range.begin + index};
  }

  const std::vector<NodePtr>& effects() const { return effects_; }

 private:
  struct Entry {
    const proto::NodeDef* def = nullptr;
    NodePtr node = nullptr;
    bool needed = false;
    int next_input = -1;  // At least 0 once its inputs are being made.
  };

  absl::Status Declare(std::string_view name, Entry entry) {
    if (entries_.emplace(name, std::move(entry)).second)
      return absl::OkStatus();
    return InvalidArgument("two nodes are named '", name, "'");
  }

  absl::Status MarkNeeded(std::vector<std::string_view> pending) {
    while (!pending.empty()) {
      const auto entry = entries_.find(NodeName(pending.back()));
      if (entry == entries_.end()) {
        return InvalidArgument("the input '", pending.back(),
                               "' names no node");
      }
      pending.pop_back();
      const proto::NodeDef* def = entry->second.def;
      if (std::exchange(entry->second.needed, true) || def == nullptr) continue;
      pending.insert(pending.end(), def->input().begin(), def->input().end());
    }
    return absl::OkStatus();
  }

  absl::Status Make(Entry& root) {
    std::vector<Entry*> stack = {&root};
    while (root.node == nullptr) {
      Entry& entry = *stack.back();
      if (++entry.next_input < entry.def->input_size()) {
        Entry& input =
            entries_.at(NodeName(entry.def->input(entry.next_input)));
        if (input.node != nullptr) continue;
        if (input.next_input >= 0) {
          return InvalidArgument("the graph has a cycle through node '",
                                 input.def->name(), "'");
        }
        stack.push_back(&input);
        continue;
      }
      absl::StatusOr<NodePtr> node = Create(*entry.def);
      if (!node.ok()) {
        return Annotate(node.status(),
                        absl::StrCat("node '", entry.def->name(), "': "));
      }
      entry.node = *std::move(node);
      if (entry.node->Is(kSideEffect | kCheck) && !entry.node->Is(kDataset)) {
        effects_.push_back(entry.node);
      }
      stack.pop_back();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<NodePtr> Create(const proto::NodeDef& def) {
    Node::Args args = {.location = absl::StrCat("node ", def.name())};
    HR_ASSIGN_OR_RETURN(args.op, LookUpOp(def.op()));
    if (args.op->kernel_factory == nullptr) {
      return InvalidArgument(def.op(), " cannot stand in a graph");
    }
    for (const std::string& input : def.input()) {
      if (!input.starts_with('^')) {
        HR_ASSIGN_OR_RETURN(args.inputs.emplace_back(), Resolve(input));
      } else if (in_function_ && !Find(input)->Is(kInfallible)) {
        effects_.push_back(Find(input));
      }
    }
    for (const auto& [name, attr] : def.attr()) {
      if (name == kSiteAttr && in_function_) args.attrs.Set(name, attr.i());
      if (name.starts_with('_') && !IsStoredAttr(name)) continue;
      absl::StatusOr<AttrValue> value = library_.DecodeAttr(attr);
      if (!value.ok()) return Annotate(value.status(), name + ": ");
      args.attrs.Set(name, *std::move(value));
    }
    if (args.op->Is(kDataset)) args.attrs.Set(kNameAttr, def.name());
    if (!def.device().empty()) args.attrs.Set(kDeviceAttr, def.device());
    HR_ASSIGN_OR_RETURN(NodePtr node, Node::Create(std::move(args)));
    if (!in_function_ || !WasMadeOutside(node)) return node;
    HR_ASSIGN_OR_RETURN(Tensor held, EvaluateGraph({node}));
    return Node::Constant(std::move(held)).node;
  }

  // Whether it is a dataset that its function held. See ValueToFunctionGraph.
  // Making it must do nothing else, since loading a graph does not run it.
  static bool WasMadeOutside(const NodePtr& node) {
    return node->op().Is(kDataset) &&
           node->attrs().Find(kHeldAttr) != nullptr &&
           std::ranges::all_of(SortedNodes({node}), [](const NodePtr& part) {
             return part->op().Is(kDataset) ||
                    !(part->is_parameter() || part->Is(kInheritedTraits) ||
                      part->function_depth() > 0);
           });
  }

  const NodeDefs& defs_;
  Library& library_;
  const bool in_function_;
  absl::flat_hash_map<std::string_view, Entry> entries_;
  std::vector<NodePtr> effects_;
};

absl::StatusOr<AttrValue> Library::DecodeAttr(const proto::AttrValue& attr) {
  switch (attr.value_case()) {
    case proto::AttrValue::kS:
      return AttrValue(attr.s());
    case proto::AttrValue::kI:
      return AttrValue(attr.i());
    case proto::AttrValue::kF:
      return AttrValue(attr.f());
    case proto::AttrValue::kB:
      return AttrValue(attr.b());
    case proto::AttrValue::kType:
      return DecodeType(attr.type());
    case proto::AttrValue::kShape:
      return DecodeShape(attr.shape());
    case proto::AttrValue::kTensor:
      return DecodeTensor(attr.tensor(), repeated_bytes_);
    case proto::AttrValue::kFunc:
      return Find(attr.func());
    case proto::AttrValue::VALUE_NOT_SET:
      return InvalidArgument("there is no value");
    case proto::AttrValue::kList:
      break;
  }
  const proto::AttrValue::ListValue& list = attr.list();
  std::vector<AttrValue> items;
  items.insert(items.end(), list.s().begin(), list.s().end());
  items.insert(items.end(), list.i().begin(), list.i().end());
  items.insert(items.end(), list.f().begin(), list.f().end());
  items.insert(items.end(), list.b().begin(), list.b().end());
  const auto append = [&](const auto& protos, auto decode) -> absl::Status {
    for (const auto& proto : protos) {
      HR_ASSIGN_OR_RETURN(AttrValue item, decode(proto));
      items.push_back(std::move(item));
    }
    return absl::OkStatus();
  };
  HR_RETURN_IF_ERROR(append(list.type(), DecodeType));
  HR_RETURN_IF_ERROR(append(list.shape(), DecodeShape));
  HR_RETURN_IF_ERROR(append(list.tensor(), [&](const auto& tensor) {
    return DecodeTensor(tensor, repeated_bytes_);
  }));
  HR_RETURN_IF_ERROR(
      append(list.func(), [&](const auto& name) { return Find(name); }));
  return AttrValue(std::move(items));
}

absl::StatusOr<FunctionPtr> Library::Find(
    const proto::NameAttrList& reference) {
  const std::string& name = reference.name();
  const auto found = entries_.find(name);
  if (found == entries_.end()) return NotFound("there is no function ", name);
  Entry& entry = found->second;
  if (entry.function != nullptr) return entry.function;
  if (std::exchange(entry.loading, true)) {
    return InvalidArgument("function ", name, " calls itself");
  }
  if (Exceeds(Limit::kFunctionDepth, ++depth_)) {
    return LimitError(Limit::kFunctionDepth,
                      absl::StrCat("functions are nested ", depth_, " deep"));
  }
  absl::StatusOr<FunctionPtr> function = Load(*entry.def);
  if (!function.ok()) return Annotate(function.status(), name + ": ");
  --depth_;
  return entry.function = *std::move(function);
}

absl::StatusOr<TensorSpec> ParameterSpec(const proto::FunctionDef& def,
                                         int index) {
  TensorSpec spec = {.shape = TensorShape::Unknown()};
  HR_ASSIGN_OR_RETURN(spec.dtype,
                      DecodeType(def.signature().input_arg(index).type()));
  if (!def.arg_attr().contains(index)) return spec;
  const auto& attrs = def.arg_attr().at(index).attr();
  if (spec.dtype == DataType::kVariant && attrs.contains("_spec")) {
    return ParseTensorSpec(attrs.at("_spec").s());
  }
  if (attrs.contains("_output_shapes")) {
    for (const auto& shape : attrs.at("_output_shapes").list().shape()) {
      HR_ASSIGN_OR_RETURN(spec.shape, DecodeShape(shape));
    }
  }
  return spec;
}

absl::StatusOr<FunctionPtr> Library::Load(const proto::FunctionDef& def) {
  const proto::OpDef& signature = def.signature();
  Function::Args args = {.name = signature.name()};
  Body body(def.node_def(), *this, /*in_function=*/true);
  for (int i = 0; i < signature.input_arg_size(); ++i) {
    HR_ASSIGN_OR_RETURN(TensorSpec spec, ParameterSpec(def, i));
    args.parameters.push_back(Node::Parameter({std::move(spec)}));
    HR_RETURN_IF_ERROR(body.AddParameter(signature.input_arg(i).name(),
                                         args.parameters.back()));
  }
  std::vector<std::string_view> roots;
  for (const proto::OpDef::ArgDef& result : signature.output_arg()) {
    if (!def.ret().contains(result.name())) {
      return InvalidArgument("nothing gives the result ", result.name());
    }
    roots.push_back(def.ret().at(result.name()));
  }
  for (const auto& [name, node] : def.control_ret()) roots.push_back(node);
  HR_RETURN_IF_ERROR(body.Load(roots));

  args.effects = body.effects();
  for (size_t i = 0; i < roots.size(); ++i) {
    if (i < signature.output_arg_size()) {
      HR_ASSIGN_OR_RETURN(args.results.emplace_back(), body.Resolve(roots[i]));
    } else if (!body.Find(roots[i])->Is(kInfallible)) {
      args.effects.push_back(body.Find(roots[i]));
    }
  }
  std::ranges::sort(args.effects, {}, &Node::sequence);
  args.effects.erase(std::ranges::unique(args.effects).begin(),
                     args.effects.end());
  return Function::Create(std::move(args));
}

class FirstTextError final : public google::protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int column, std::string_view message) override {
    status.Update(InvalidArgument("line ", line + 1, ", column ", column + 1,
                                  ": ", message));
  }

  absl::Status status;
};

// Calls `visit` with each field `number` of a message that is a message too.
// It stops at damage, which the real parser then reports.
void VisitMessages(std::string_view message, int number,
                   absl::FunctionRef<void(std::string_view)> visit) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const uint8_t*>(message.data()),
      static_cast<int>(message.size()));
  while (const uint32_t tag = input.ReadTag()) {
    if (tag != Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&input, tag)) return;
    } else if (int size; input.ReadVarintSizeAsInt(&size) && input.Skip(size)) {
      visit(message.substr(input.CurrentPosition() - size, size));
    } else {
      return;
    }
  }
}

// A function counts as a node, besides those in it.
int64_t CountStoredNodes(std::string_view graph) {
  int64_t count = 0;
  const auto add = [&](std::string_view) { ++count; };
  VisitMessages(graph, proto::GraphDef::kNodeFieldNumber, add);
  VisitMessages(graph, proto::GraphDef::kLibraryFieldNumber,
                [&](std::string_view library) {
                  VisitMessages(
                      library, proto::FunctionDefLibrary::kFunctionFieldNumber,
                      [&](std::string_view function) {
                        ++count;
                        VisitMessages(function,
                                      proto::FunctionDef::kNodeDefFieldNumber,
                                      add);
                      });
                });
  return count;
}

int64_t CountNodes(const proto::GraphDef& graph) {
  int64_t count = graph.node_size();
  for (const proto::FunctionDef& function : graph.library().function()) {
    count += 1 + function.node_def_size();
  }
  return count;
}

absl::Status CheckNodeCount(int64_t count) {
  if (!Exceeds(Limit::kGraphNodes, count)) return absl::OkStatus();
  return LimitError(Limit::kGraphNodes,
                    absl::StrCat("the graph has ", count, " nodes"));
}

absl::Status Parse(std::string_view bytes, GraphEncoding encoding,
                   proto::GraphDef& graph) {
  if (Exceeds(Limit::kGraphBytes, bytes.size())) {
    return LimitError(Limit::kGraphBytes,
                      absl::StrCat("the graph has ", bytes.size(), " bytes"));
  }
  if (encoding == GraphEncoding::kBinary) {
    // In memory a node takes a hundred times the least that it does here.
    HR_RETURN_IF_ERROR(CheckNodeCount(CountStoredNodes(bytes)));
    return graph.ParseFromString(bytes)
               ? absl::OkStatus()
               : InvalidArgument("this is no GraphDef, or it is damaged");
  }
  absl::ConsumePrefix(&bytes, "\xef\xbb\xbf");
  FirstTextError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(static_cast<int>(GetLimit(Limit::kTextNesting)));
  if (!parser.ParseFromString(bytes, &graph)) {
    error.status.Update(InvalidArgument("this is no GraphDef"));
  }
  HR_RETURN_IF_ERROR(error.status);
  return CheckNodeCount(CountNodes(graph));
}

}  // namespace

absl::StatusOr<Output> ImportGraph(std::string_view bytes,
                                   GraphEncoding encoding) {
  proto::GraphDef graph;
  HR_RETURN_IF_ERROR(Parse(bytes, encoding, graph));
  if (graph.headrace_format() > kGraphFormat) {
    return FailedPrecondition("the graph has format ", graph.headrace_format(),
                              ", from a later release of headrace");
  }
  if (graph.headrace_format() == 0) UpgradeGraph(graph);
  if (graph.headrace_format() <= 1) SplitFusedOps(graph);
  const auto is_sink = [](const auto& def) { return def.op() == "_Retval"; };
  const auto sink = std::ranges::find_if(graph.node(), is_sink);
  if (std::ranges::count_if(graph.node(), is_sink) != 1 ||
      sink->input().empty()) {
    return InvalidArgument("the graph needs one _Retval node, with an input");
  }
  Library library;
  HR_RETURN_IF_ERROR(library.Index(graph.library()));
  Body body(graph.node(), library, /*in_function=*/false);
  HR_RETURN_IF_ERROR(body.Load({sink->input().begin(), sink->input().end()}));
  if (!body.effects().empty()) {
    return Unimplemented(body.effects()[0]->Describe(),
                         " has an effect outside any function");
  }
  return body.Resolve(sink->input(0));
}

}  // namespace headrace
