#include "headrace/framework/dataset_op.h"

#include <optional>
#include <utility>

#include "headrace/framework/function.h"

namespace headrace {
namespace {

const AttrValue* DeclaredTypes(const Node& node) {
  const AttrValue* types = node.attrs().Find("output_types");
  return types != nullptr ? types : node.attrs().Find("Toutput_types");
}

bool InputsAreKnown(const InferenceContext& c) {
  for (const ArgDef& arg : c.node().op().inputs) {
    if (arg.type != DataType::kVariant) continue;
    const ArgRange range = c.node().input_range(arg.name);
    for (int i = range.begin; i < range.end(); ++i) {
      if (c.input_spec(i).element == nullptr) return false;
    }
  }
  return true;
}

// A graph from elsewhere may know more of the shapes than we can infer.
absl::Status Refine(const ElementSpec& declared, ElementSpec& inferred) {
  bool agree = declared.size() == inferred.size();
  for (size_t i = 0; agree && i < declared.size(); ++i) {
    absl::StatusOr<TensorShape> shape =
        inferred[i].shape.Merge(declared[i].shape);
    agree = shape.ok() && declared[i].dtype == inferred[i].dtype;
    if (agree) inferred[i].shape = *std::move(shape);
  }
  if (agree) return absl::OkStatus();
  return InvalidArgument("the elements are (", ToString(inferred),
                         "), but are declared as (", ToString(declared), ")");
}

absl::Status InferDataset(InferenceContext& c, ElementFunction function) {
  c.set_output(0, TensorShape());
  std::optional<ElementSpec> element;
  if (DeclaredTypes(c.node()) != nullptr &&
      c.node().attrs().Find("output_shapes") != nullptr) {
    HR_ASSIGN_OR_RETURN(element, DeclaredElement(c));
  }
  if (InputsAreKnown(c)) {
    HR_ASSIGN_OR_RETURN(ElementSpec inferred, function(c));
    if (element) HR_RETURN_IF_ERROR(Refine(*element, inferred));
    element = std::move(inferred);
  }
  if (element) c.set_output_spec(0, TensorSpec::Dataset(*std::move(element)));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ElementSpec> SameElement(InferenceContext& c) {
  return InputElement(c);
}

absl::StatusOr<ElementSpec> DeclaredElement(InferenceContext& c) {
  const AttrValue* types = DeclaredTypes(c.node());
  const AttrValue* shapes = c.node().attrs().Find("output_shapes");
  if (types == nullptr || shapes == nullptr ||
      types->list().size() != shapes->list().size()) {
    return InvalidArgument("needs as many output_shapes as output_types");
  }
  ElementSpec element;
  for (size_t i = 0; i < types->list().size(); ++i) {
    element.push_back({types->list()[i].type(), shapes->list()[i].shape()});
  }
  return element;
}

absl::StatusOr<ElementSpec> CheckCall(const InferenceContext& c,
                                      std::string_view name,
                                      ElementSpec leading,
                                      std::string_view captures) {
  const ArgRange range = c.node().input_range(captures);
  for (int i = range.begin; i < range.end(); ++i) {
    leading.push_back(c.input_spec(i));
  }
  const FunctionPtr function = c.attr(name).function();
  HR_RETURN_IF_ERROR(function->CheckArguments(leading));
  return function->result_specs();
}

void DeclareDatasetOp(OpBuilder& op, ElementFunction element) {
  op.Traits(kDataset).Attr("metadata: string = ''");
  if (op.def().FindAttr("output_types") == nullptr &&
      op.def().FindAttr("Toutput_types") == nullptr) {
    op.Attr("output_types: list(type)?");
  }
  op.Attr("output_shapes: list(shape)?").Shape([element](InferenceContext& c) {
    return InferDataset(c, element);
  });
}

}  // namespace headrace
