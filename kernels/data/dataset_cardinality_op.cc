#include "headrace/framework/dataset_op.h"

namespace headrace {
namespace {

HR_REGISTER_OP(
    "DatasetCardinality(input_dataset: variant) -> (cardinality: int64)")
    .Attr("cardinality_options: string = ''")
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) {
      HR_ASSIGN_OR_RETURN(const DatasetPtr dataset,
                          DatasetBase::FromTensor(ctx.input(0)));
      ctx.output(0).SetScalar(dataset->cardinality());
      return absl::OkStatus();
    });

}  // namespace
}  // namespace headrace
