#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/dataset_reader.h"
#include "headrace/kernels/data/element_specs.h"

namespace headrace {
namespace {

absl::Status SingleElement(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(DatasetPtr dataset,
                      DatasetBase::FromTensor(ctx.input(0)));
  HR_ASSIGN_OR_RETURN(DatasetReader reader,
                      DatasetReader::Open(std::move(dataset), ctx.call()));
  Element element;
  HR_ASSIGN_OR_RETURN(const bool found, reader.GetNext(element));
  if (!found) return InvalidArgument("the dataset is empty");
  Element second;
  HR_ASSIGN_OR_RETURN(const bool more, reader.GetNext(second));
  if (more) return InvalidArgument("the dataset has more than one element");
  return SetCheckedOutputs(ctx, element.components);
}

// It is external because the dataset, which is just a value here, may read
// files.
HR_REGISTER_OP(
    "DatasetToSingleElement(dataset: variant) -> (components: [output_types])")
    .Attr("output_shapes: list(shape)?")
    .Attr("metadata: string = ''")
    .Traits(kExternal)
    .Shape(OneElementShape)
    .Compute(SingleElement);

}  // namespace
}  // namespace headrace
