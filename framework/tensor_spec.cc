#include "headrace/framework/tensor_spec.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace headrace {
namespace {

using ElementSpecPtr = std::shared_ptr<const ElementSpec>;

ElementSpecPtr RelaxElements(const ElementSpecPtr& a, const ElementSpecPtr& b) {
  if (a == b) return a;
  if (a == nullptr || b == nullptr ||
      !std::ranges::equal(*a, *b, {}, &TensorSpec::dtype, &TensorSpec::dtype)) {
    return nullptr;
  }
  ElementSpec relaxed;
  for (size_t i = 0; i < a->size(); ++i) {
    relaxed.push_back((*a)[i].Relax((*b)[i]));
  }
  return std::make_shared<ElementSpec>(std::move(relaxed));
}

}  // namespace

TensorSpec TensorSpec::Of(const Tensor& tensor) {
  TensorSpec spec = {tensor.dtype(), tensor.shape()};
  if (tensor.dtype() != DataType::kVariant) return spec;
  for (const Variant& value : tensor.flat<Variant>()) {
    const auto* dataset = dynamic_cast<const HasElementSpec*>(value.get());
    spec.element = dataset == nullptr ? nullptr
                   : spec.element == nullptr
                       ? dataset->element_spec()
                       : RelaxElements(spec.element, dataset->element_spec());
    if (spec.element == nullptr) break;
  }
  return spec;
}

TensorSpec TensorSpec::Dataset(ElementSpec element) {
  return {DataType::kVariant, TensorShape(),
          std::make_shared<ElementSpec>(std::move(element))};
}

TensorSpec TensorSpec::Relax(const TensorSpec& other) const {
  return {dtype, shape.Relax(other.shape),
          RelaxElements(element, other.element)};
}

std::string TensorSpec::ToString() const {
  if (element == nullptr) return absl::StrCat(dtype, shape);
  return absl::StrCat("dataset<", headrace::ToString(*element), ">",
                      shape.is_scalar() ? "" : shape.ToString());
}

bool operator==(const TensorSpec& a, const TensorSpec& b) {
  return a.dtype == b.dtype && a.shape == b.shape &&
         (a.element == b.element ||
          (a.element != nullptr && b.element != nullptr &&
           *a.element == *b.element));
}

std::string ToString(const ElementSpec& element) {
  return absl::StrJoin(element, ", ",
                       [](std::string* out, const TensorSpec& spec) {
                         out->append(spec.ToString());
                       });
}

}  // namespace headrace
