#include "headrace/kernels/data/held_dataset.h"

#include <memory>
#include <string_view>
#include <utility>

#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/element_specs.h"

namespace headrace {
namespace {

struct HeldElements final : VariantValue {
  std::string_view type_name() const override { return "window"; }

  std::vector<Element> elements;
};

class HeldDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(const Variant handle, Scalar<Variant>("elements"));
    const auto* held = dynamic_cast<const HeldElements*>(handle.get());
    if (held == nullptr) return InvalidArgument("expected a window's elements");
    elements_ = held->elements;
    first_ = attr("first_component").i();
    width_ = element_spec()->size();
    if (elements_.empty()) return absl::OkStatus();
    if (first_ > elements_[0].components.size()) {
      return InvalidArgument("there is no component ", first_);
    }
    return CheckValues(Components(elements_[0]), *element_spec());
  }

  absl::Span<const Tensor> Components(const Element& element) const {
    return absl::MakeConstSpan(element.components).subspan(first_, width_);
  }

  int64_t ComputeCardinality() const override { return std::ssize(elements_); }

  class Iterator final : public IndexedIterator<HeldDataset> {
    int64_t size() const override { return dataset().cardinality(); }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() >= size()) return false;
      const Element& held = dataset().elements_[position()];
      const absl::Span<const Tensor> components = dataset().Components(held);
      element.components.assign(components.begin(), components.end());
      element.origin = held.origin;
      return true;
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  absl::Span<const Element> elements_;
  size_t first_ = 0;
  size_t width_ = 0;
};

HR_REGISTER_OP("_HeldDataset(elements: resource) -> (handle: variant)")
    .Attr("first_component: int")
    .With(DatasetOp<HeldDataset>(DeclaredElement));

}  // namespace

Tensor HoldElements(std::vector<Element> elements) {
  auto held = std::make_shared<HeldElements>();
  held->elements = std::move(elements);
  return Tensor::Resource(std::move(held));
}

absl::StatusOr<HeldDatasetMaker> HeldDatasetMaker::Create(
    const ElementSpec& spec, std::optional<int> component) {
  std::vector<AttrValue> types;
  std::vector<AttrValue> shapes;
  for (int i = 0; i < std::ssize(spec); ++i) {
    if (component.value_or(i) != i) continue;
    types.emplace_back(spec[i].dtype);
    shapes.emplace_back(spec[i].shape);
  }
  HeldDatasetMaker maker;
  HR_ASSIGN_OR_RETURN(
      maker.node_,
      Node::Create("_HeldDataset", {Node::Constant(Tensor::Resource(nullptr))},
                   {{"first_component", component.value_or(0)},
                    {"output_types", std::move(types)},
                    {"output_shapes", std::move(shapes)}}));
  return maker;
}

absl::Status HeldDatasetMaker::Make(const Tensor& held, Tensor& dataset) const {
  const Tensor* const inputs[] = {&held};
  Tensor* const outputs[] = {&dataset};
  KernelContext::Binding binding = {node_.get(), inputs, outputs};
  const CallContext call;
  KernelContext ctx(binding, call);
  return DatasetBase::Build(std::make_shared<HeldDataset>(), ctx);
}

}  // namespace headrace
