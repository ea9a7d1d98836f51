#include "headrace/kernels/data/element_specs.h"

#include <algorithm>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {

absl::StatusOr<ElementSpec> CommonElement(ElementSpec a,
                                          absl::Span<const TensorSpec> b) {
  if (!std::ranges::equal(a, b, {}, &TensorSpec::dtype, &TensorSpec::dtype)) {
    return AsTypeError(InvalidArgument(
        "the dtypes must be the same, but are those of (", ToString(a),
        ") and (", ToString({b.begin(), b.end()}), ")"));
  }
  for (size_t i = 0; i < a.size(); ++i) a[i] = a[i].Relax(b[i]);
  return a;
}

ElementSpec JoinedElement(ElementSpec first, const ElementSpec& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

absl::StatusOr<ElementSpec> WithoutSize(ElementSpec element) {
  if (element.empty() || element.back().dtype != DataType::kInt64 ||
      element.back().shape.rank() > 0) {
    return InvalidArgument("an element's size must be a scalar int64");
  }
  element.pop_back();
  return element;
}

absl::StatusOr<int64_t> TakeSize(Element& element) {
  // Sums of such sizes do not overflow in any job.
  constexpr int64_t kMaxSize = int64_t{1} << 40;
  const Tensor size = std::move(element.components.back());
  element.components.pop_back();
  if (size.rank() == 0 && size.scalar<int64_t>() >= 0 &&
      size.scalar<int64_t>() <= kMaxSize) {
    return size.scalar<int64_t>();
  }
  return InvalidArgument("a size must be a scalar from 0 to ", kMaxSize,
                         ", not ", SummarizeValues(size));
}

ElementSpec ArgumentSpecs(const InferenceContext& c, std::string_view name) {
  ElementSpec specs;
  const ArgRange range = c.node().input_range(name);
  for (int i = range.begin; i < range.end(); ++i) {
    specs.push_back(c.input_spec(i));
  }
  return specs;
}

absl::Status CheckValues(absl::Span<const Tensor> values,
                         absl::Span<const TensorSpec> specs) {
  const auto fits = [](const Tensor& value, const TensorSpec& spec) {
    return value.dtype() == spec.dtype &&
           value.shape().IsCompatibleWith(spec.shape);
  };
  if (std::ranges::equal(values, specs, fits)) return absl::OkStatus();
  ElementSpec found;
  for (const Tensor& value : values) found.push_back(TensorSpec::Of(value));
  return InvalidArgument("expected (", ToString({specs.begin(), specs.end()}),
                         "), got (", ToString(found), ")");
}

absl::Status DeclaredOutputs(InferenceContext& c) {
  if (c.node().attrs().Find("output_shapes") == nullptr) {
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(const ElementSpec declared, DeclaredElement(c));
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, declared[i].shape);
  return absl::OkStatus();
}

absl::Status OneElementShape(InferenceContext& c) {
  if (c.input_spec(0).element == nullptr) return DeclaredOutputs(c);
  ElementSpec declared;
  for (const DataType dtype : c.attr("output_types").types()) {
    declared.push_back({dtype});
  }
  HR_RETURN_IF_ERROR(CommonElement(declared, InputElement(c)).status());
  for (int i = 0; i < c.num_outputs(); ++i) {
    c.set_output_spec(i, InputElement(c)[i]);
  }
  return absl::OkStatus();
}

absl::Status SetCheckedOutputs(KernelContext& ctx,
                               absl::Span<const Tensor> values) {
  ElementSpec specs;
  for (int i = 0; i < ctx.num_outputs(); ++i) {
    specs.push_back(ctx.node().output(i).spec);
  }
  HR_RETURN_IF_ERROR(CheckValues(values, specs));
  for (int i = 0; i < ctx.num_outputs(); ++i) ctx.set_output(i, values[i]);
  return absl::OkStatus();
}

}  // namespace headrace
