#include "headrace/framework/op_kernel.h"

#include <bit>

#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

bool Fits(const Tensor& memory, DataType dtype, const TensorShape& shape) {
  return memory.dtype() == dtype && memory.buffer() != nullptr &&
         memory.size() == shape.num_elements();
}

}  // namespace

absl::Status KernelContext::NotScalar(int index) const {
  std::string_view name;
  for (const ArgDef& arg : node().op().inputs) {
    if (node().input_range(arg.name).begin <= index) name = arg.name;
  }
  return InvalidArgument("'", name, "' must be a scalar, but has shape ",
                         input(index).shape());
}

absl::StatusOr<int64_t> KernelContext::IntInput(int index) const {
  if (input(index).size() != 1) return NotScalar(index);
  return IndexAt(input(index), 0);
}

absl::StatusOr<KernelContext::Shapes> KernelContext::InferShapes() const {
  Shapes shapes(num_outputs(), TensorShape::Unknown());
  HR_RETURN_IF_ERROR(InferenceContext::InferFromValues(node(), inputs(),
                                                       absl::MakeSpan(shapes)));
  return shapes;
}

absl::StatusOr<Tensor*> KernelContext::Allocate(int index, TensorShape shape) {
  const DataType dtype = node().output(index).spec.dtype;
  Tensor& result = output(index);
  if (index == 0 && binding_.destination != nullptr &&
      Fits(*binding_.destination, dtype, shape)) {
    result = binding_.destination->Reshaped(std::move(shape));
    return &result;
  }
  if (call_.max_output_bytes != std::numeric_limits<size_t>::max() &&
      shape.num_elements() >
          static_cast<int64_t>(call_.max_output_bytes / DataTypeSize(dtype))) {
    return ResourceExhausted("the output is too large");
  }
  HR_RETURN_IF_ERROR(result.Reallocate(dtype, std::move(shape)));
  return &result;
}

absl::StatusOr<Tensor*> KernelContext::AllocateInferred() {
  HR_ASSIGN_OR_RETURN(Shapes shapes, InferShapes());
  for (int i = 0; i < num_outputs(); ++i) {
    HR_RETURN_IF_ERROR(Allocate(i, std::move(shapes[i])).status());
  }
  return &output(0);
}

absl::StatusOr<Tensor*> KernelContext::AllocateInPlace(TensorShape shape) {
  const DataType dtype = node().output(0).spec.dtype;
  if (binding_.destination == nullptr && IsIn(dtype, kPlainTypes)) {
    for (uint64_t rest = binding_.expiring; rest != 0; rest &= rest - 1) {
      const Tensor& candidate = input(std::countr_zero(rest));
      if (Fits(candidate, dtype, shape) && candidate.is_exclusive()) {
        set_output(0, candidate.Reshaped(std::move(shape)));
        return &output(0);
      }
    }
  }
  return Allocate(0, std::move(shape));
}

RandomStream KernelContext::Random() const {
  return Random({attr("seed").i(), attr("seed2").i()},
                DrawKind(node().op().name));
}

RandomStream KernelContext::Random(Seeds seeds, uint64_t kind) const {
  return RandomStream(call_.random.Within(SiteOf(node())).Key(seeds, kind));
}

uint64_t SiteOf(const Node& node) {
  const AttrValue* site = node.attrs().Find(kSiteAttr);
  return site == nullptr ? 0 : site->i();
}

absl::StatusOr<Kernel> MakeKernel(const Node& node) {
  if (!node.op().kernel_factory) return Unimplemented("the op has no kernel");
  return node.op().kernel_factory(node);
}

absl::StatusOr<std::vector<Tensor>> RunKernel(const Node& node,
                                              absl::Span<const Tensor> inputs,
                                              const CallContext& call) {
  std::vector<Tensor> outputs(node.num_outputs());
  absl::InlinedVector<const Tensor*, 8> input_pointers;
  absl::InlinedVector<Tensor*, 4> output_pointers;
  for (const Tensor& input : inputs) input_pointers.push_back(&input);
  for (Tensor& output : outputs) output_pointers.push_back(&output);

  absl::StatusOr<Kernel> kernel = MakeKernel(node);
  absl::Status status = kernel.status();
  if (kernel.ok()) {
    KernelContext::Binding binding = {&node, input_pointers,
                                      absl::MakeSpan(output_pointers)};
    KernelContext context(binding, call);
    status = (*kernel)(context);
  }
  if (!status.ok())
    return Annotate(status, absl::StrCat(node.Describe(), ": "));
  return outputs;
}

}  // namespace headrace
