// Options, stored graphs, the optimizer and the command, for Python.

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "google/protobuf/json/json.h"
#include "headrace/cc/cli/cli.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/rewrite_config.h"
#include "headrace/kernels/data/rewrite_utils.h"
#include "headrace/kernels/data/runtime/explain.h"
#include "headrace/python/bindings/gil.h"
#include "headrace/python/bindings/module.h"
#include "headrace/python/bindings/status.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace headrace::python {
namespace {

using Strings = std::vector<std::string>;

nb::bytes ToBytes(const std::string& bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}
std::string_view View(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

// Returns the value of `work`, which gives a StatusOr and may take long.
template <typename Work>
auto Run(Work work) {
  decltype(work()) result;
  {
    const WithoutGil without_gil;
    result = work();
  }
  return ValueOrRaise(std::move(result));
}

nb::bytes SerializeOptions(const std::string& json) {
  proto::Options options;
  RaiseIfError(google::protobuf::json::JsonStringToMessage(json, &options),
               Phase::kTracing);
  return ToBytes(options.SerializeAsString());
}

std::string ReadOptions(const Output& dataset) {
  const Output graph = dataset.constant() == nullptr
                           ? dataset
                           : ValueToGraph(*dataset.constant());
  google::protobuf::json::PrintOptions style;
  style.preserve_proto_field_names = true;
  style.always_print_enums_as_ints = true;
  std::string json;
  RaiseIfError(google::protobuf::json::MessageToJsonString(
      ValueOrRaise(grappler::OptionsOf(graph)), &json, style));
  return json;
}

absl::StatusOr<Tensor> Load(std::string_view bytes) {
  HR_ASSIGN_OR_RETURN(const Output graph, ImportGraph(bytes));
  HR_ASSIGN_OR_RETURN(DatasetPtr dataset, InstantiateDataset(graph));
  return DatasetBase::ToTensor(std::move(dataset));
}

absl::StatusOr<std::string> OptimizeStored(
    std::string_view bytes, const grappler::OptimizerConfig& config) {
  HR_ASSIGN_OR_RETURN(const Output graph, ImportGraph(bytes));
  HR_ASSIGN_OR_RETURN(const grappler::Optimized result,
                      grappler::Optimize(graph, config));
  return ExportGraph(result.graph);
}

absl::StatusOr<Tensor> Rewrite(const Tensor& value,
                               const grappler::OptimizerConfig& config) {
  HR_ASSIGN_OR_RETURN(DatasetPtr dataset, DatasetBase::FromTensor(value));
  HR_ASSIGN_OR_RETURN(dataset, RewriteDataset(dataset, config));
  return DatasetBase::ToTensor(std::move(dataset));
}

int Main(const std::vector<nb::bytes>& arguments) {
  Strings copies;
  for (const nb::bytes& argument : arguments)
    copies.emplace_back(View(argument));
  const ReleasedGil released;
  return RunCommand(copies, std::cin, std::cout, std::cerr);
}

}  // namespace

void BindRewriting(nb::module_& module) {
  module.def("serialize_options", SerializeOptions);
  module.def("read_options", ReadOptions);
  module.def("set_op_determinism", SetOpDeterminism);
  module.def("pass_names", [] {
    Strings names;
    for (const auto* pass : grappler::OrderedPasses())
      names.push_back(pass->name);
    return names;
  });
  module.def("load_graph", [](const nb::bytes& bytes) {
    return Run([view = View(bytes)] { return Load(view); });
  });
  module.def("store_graph", [](const Tensor& dataset) {
    return ToBytes(Run([&] { return ExportGraph(ValueToGraph(dataset)); }));
  });
  module.def("optimize_graph", [](const nb::bytes& bytes, const Strings& passes,
                                  const Strings& settings) {
    return ToBytes(Run([&, view = View(bytes)] {
      return OptimizeStored(view, {passes, settings});
    }));
  });
  module.def("rewrite", [](const Tensor& dataset, const Strings& passes,
                           const Strings& settings) {
    return Run([&] { return Rewrite(dataset, {passes, settings}); });
  });
  module.def("fingerprint", [](const Tensor& dataset) {
    return Run([&] { return HashNode(ValueToGraph(dataset)); });
  });
  module.def("explain", [](const Tensor& dataset, bool graphviz) {
    return ToPythonText(Run([&] {
      return (graphviz ? ExplainAsGraphviz : Explain)(ValueToGraph(dataset));
    }));
  });
  module.def("main", Main);
}

}  // namespace headrace::python
