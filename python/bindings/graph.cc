// Tensors, ops, nodes and functions for Python.

#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/compiler/program.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/python/bindings/attrs.h"
#include "headrace/python/bindings/callbacks/interpreter.h"
#include "headrace/python/bindings/gil.h"
#include "headrace/python/bindings/module.h"
#include "headrace/python/bindings/numpy.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace headrace::python {
namespace {

// An op with less input than this is over before a handover of the GIL is.
constexpr size_t kMinBytesToReleaseGil = size_t{1} << 14;

struct NodeHandle {
  NodePtr node;
};

struct OpHandle {
  const OpDef* def;
};

// One list for each of the op's output arguments.
template <typename T>
nb::list GroupOutputs(const Node& node, std::vector<T> flat) {
  nb::list groups;
  size_t next = 0;
  for (const ArgDef& arg : node.op().outputs) {
    nb::list group;
    for (int n = ArgSize(arg, node.attrs()); n > 0; --n) {
      group.append(std::move(flat[next++]));
    }
    groups.append(group);
  }
  return groups;
}

nb::tuple Trace(OpHandle op, std::vector<Output> inputs,
                std::vector<int> arg_sizes, const nb::dict& attrs,
                std::string location) {
  const NodePtr node = ValueOrRaise(
      Node::Create({op.def, std::move(inputs), AttrsFromPython(*op.def, attrs),
                    std::move(arg_sizes), std::move(location)}),
      Phase::kTracing);
  // A dataset has the traits of its functions, but making it runs none of them.
  const bool is_effect = node->Is(kSideEffect | kCheck) && !node->Is(kDataset);
  return nb::make_tuple(GroupOutputs(*node, OutputsOf(node)),
                        is_effect ? nb::cast(NodeHandle{node}) : nb::none());
}

nb::list Execute(OpHandle op, const std::vector<Tensor>& inputs,
                 std::vector<int> arg_sizes, const nb::dict& attrs,
                 std::string location, uint64_t position) {
  std::vector<Output> constants;
  size_t bytes = 0;
  for (const Tensor& input : inputs) {
    constants.push_back(Node::Constant(input));
    bytes += input.byte_size();
  }
  Node::Args args = {op.def, std::move(constants),
                     AttrsFromPython(*op.def, attrs), std::move(arg_sizes),
                     std::move(location)};
  NodePtr node;
  const auto run = [&]() -> absl::StatusOr<std::vector<Tensor>> {
    HR_ASSIGN_OR_RETURN(node, Node::Create(std::move(args)));
    std::vector<Tensor> folded;
    for (const Output& output : OutputsOf(node)) {
      if (output.constant() != nullptr) folded.push_back(*output.constant());
    }
    if (folded.size() == node->num_outputs() &&
        !node->Is(kSideEffect | kCheck)) {
      return folded;
    }
    const Cancellation cancellation;
    CallContext call = {.cancellation = &cancellation};
    if (node->Is(kRandom))
      call.random = RandomState{DrawEntropy()}.At(position);
    return RunKernel(*node, inputs, call);
  };
  std::optional<WithoutGil> without_gil;
  if (bytes >= kMinBytesToReleaseGil ||
      op.def->Is(kBlocking | kExternal | kSideEffect) ||
      !FunctionsIn(args.attrs).empty()) {
    without_gil.emplace();
  }
  absl::StatusOr<std::vector<Tensor>> outputs = run();
  without_gil.reset();
  RaiseIfError(outputs.status());
  return GroupOutputs(*node, *std::move(outputs));
}

nb::list DescribeArgs(const std::vector<ArgDef>& args) {
  nb::list described;
  for (const ArgDef& arg : args) {
    described.append(nb::make_tuple(arg.name, static_cast<int>(arg.type),
                                    arg.type_attr, arg.is_list()));
  }
  return described;
}

nb::dict DescribeAttrs(OpHandle op) {
  constexpr const char* kKinds[] = {"int",  "float", "bool",   "string",
                                    "type", "shape", "tensor", "func"};
  nb::dict described;
  for (const AttrDef& attr : op.def->attrs) {
    const bool is_type = attr.kind == AttrKind::kType && !attr.is_list;
    described[attr.name.c_str()] = nb::make_tuple(
        kKinds[static_cast<int>(attr.kind)], attr.is_list, attr.allowed_types,
        is_type && attr.default_value
            ? static_cast<int>(attr.default_value->type())
            : 0);
  }
  return described;
}

void BindValues(nb::module_& module) {
  nb::class_<TensorSpec>(module, "Spec")
      .def(
          "__init__",
          [](TensorSpec* self, nb::handle dtype, nb::handle shape,
             std::optional<ElementSpec> element) {
            new (self) TensorSpec{
                DataTypeFromPython(dtype), ShapeFromPython(shape),
                element ? std::make_shared<ElementSpec>(*element) : nullptr};
          },
          nb::arg(), nb::arg().none(), nb::arg().none())
      .def_prop_ro(
          "dtype",
          [](const TensorSpec& s) { return static_cast<int>(s.dtype); })
      .def_prop_ro("shape",
                   [](const TensorSpec& s) { return ShapeToPython(s.shape); })
      .def_prop_ro("element", [](const TensorSpec& s) {
        return s.element ? std::optional(*s.element) : std::nullopt;
      });

  nb::class_<Tensor>(module, "Value")
      .def("__init__",
           [](Tensor* self, nb::handle array, nb::handle dtype) {
             new (self) Tensor(FromNumpy(array, DataTypeFromPython(dtype)));
           })
      .def_static("borrow",
                  [](nb::handle array, nb::handle dtype) {
                    return BorrowNumpy(
                        array, DataTypeFromPython(dtype),
                        std::make_shared<PythonRef>(nb::borrow(array)));
                  })
      .def_prop_ro("dtype",
                   [](const Tensor& t) { return static_cast<int>(t.dtype()); })
      .def_prop_ro("shape",
                   [](const Tensor& t) { return ShapeToPython(t.shape()); })
      .def_prop_ro("spec", &TensorSpec::Of)
      .def("numpy", [](const Tensor& t) { return ToNumpy(t); });

  nb::class_<Output>(module, "Output")
      .def_prop_ro("dtype",
                   [](const Output& o) { return static_cast<int>(o.dtype()); })
      .def_prop_ro("shape",
                   [](const Output& o) { return ShapeToPython(o.shape()); })
      .def_prop_ro("spec", [](const Output& o) { return o.spec(); })
      .def_prop_ro("constant",
                   [](const Output& o) { return o.info().constant; })
      .def_prop_ro("ints", [](const Output& o) { return o.info().ints; })
      .def_prop_ro("op", [](const Output& o) { return o.node->op().name; });
  module.def("constant", &ValueToFunctionGraph);
  module.def("parameter",
             [](const TensorSpec& spec) { return Node::Parameter({spec}); });
}

void BindOps(nb::module_& module) {
  const nb::class_<NodeHandle> node_class(module, "Node");
  nb::class_<OpHandle>(module, "Op")
      .def("__init__",
           [](OpHandle* self, const std::string& name) {
             new (self) OpHandle{ValueOrRaise(LookUpOp(name))};
           })
      .def_prop_ro("inputs",
                   [](OpHandle op) { return DescribeArgs(op.def->inputs); })
      .def_prop_ro("outputs",
                   [](OpHandle op) { return DescribeArgs(op.def->outputs); })
      .def_prop_ro("attrs", &DescribeAttrs)
      .def_prop_ro("is_elementwise",
                   [](OpHandle op) { return op.def->Is(kElementwise); })
      .def_prop_ro("is_random", [](OpHandle op) { return op.def->Is(kRandom); })
      .def_prop_ro("interleaves",
                   [](OpHandle op) { return op.def->Is(kInterleaves); })
      .def_prop_ro("repeats", [](OpHandle op) { return op.def->Is(kRepeats); })
      .def_prop_ro("zips", [](OpHandle op) { return op.def->Is(kZips); })
      .def("trace", &Trace)
      .def("execute", &Execute);
  module.def("op_names", [] {
    std::vector<std::string> names;
    for (const OpDef* op : RegisteredOps()) names.push_back(op->name);
    return names;
  });
}

void BindFunctions(nb::module_& module) {
  const nb::class_<FunctionHandle> function_class(module, "Function");
  module.def("next_sequence", &Node::NextSequence);
  module.def(
      "close_function",
      [](std::string name, std::vector<Output> parameters,
         std::vector<Output> results, const std::vector<NodeHandle>& effects,
         uint64_t first_sequence, std::vector<Output> captures) {
        Function::Args args = {std::move(name), std::move(parameters),
                               std::move(results)};
        for (const NodeHandle& effect : effects)
          args.effects.push_back(effect.node);
        Function::Closure closure =
            ValueOrRaise(Function::Close(std::move(args), first_sequence,
                                         std::move(captures)),
                         Phase::kTracing);
        return std::pair(FunctionHandle{std::move(closure.function)},
                         std::move(closure.captures));
      });
}

}  // namespace

void BindGraph(nb::module_& module) {
  BindValues(module);
  BindOps(module);
  BindFunctions(module);
}

}  // namespace headrace::python
