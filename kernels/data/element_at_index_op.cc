#include <memory>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/random_access.h"
#include "headrace/kernels/data/element_specs.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"
#include "headrace/kernels/data/sharding/global_order.h"

namespace headrace {
namespace {

absl::Status ReadAt(KernelContext& ctx, const DatasetBase& dataset,
                    const IteratorContext& context) {
  HR_ASSIGN_OR_RETURN(const int64_t index, ctx.ScalarInput<int64_t>(1));
  HR_ASSIGN_OR_RETURN(const RandomAccessPtr access,
                      OpenRandomAccess(dataset, {context}));
  const int64_t size = access->size();
  if (index < 0) return OutOfRange("the index is negative: ", index);
  if (size != kInfiniteCardinality && index >= size) {
    return OutOfRange("there is no element ", index, " among ", size);
  }
  Element element;
  HR_RETURN_IF_ERROR(access->NewReader(context)->Read(index, element));
  return SetCheckedOutputs(ctx, element.components);
}

absl::Status ElementAtIndex(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(DatasetPtr dataset,
                      DatasetBase::FromTensor(ctx.input(0)));
  if (ctx.call().stage != nullptr) {
    IteratorContext context = *ctx.call().stage;
    context.random = ctx.call().random;
    return ReadAt(ctx, *dataset, context);
  }
  // Every eager call draws as the dataset's first iterator does, so that calls
  // for different indices see one permutation.
  HR_ASSIGN_OR_RETURN(const KeyedGraph keyed, GraphForPeeking(dataset));
  HR_ASSIGN_OR_RETURN(const Output graph,
                      BindGlobalShards(keyed.graph, /*start=*/0));
  HR_ASSIGN_OR_RETURN(dataset, InstantiateDataset(graph));
  const Cancellation cancellation(ctx.call().cancellation);
  model::Model model({.enabled = false});
  return ReadAt(ctx, *dataset,
                {.pool = &ThreadPool::Shared(),
                 .cancellation = &cancellation,
                 .consumer = &model.root()});
}

// It is external because the dataset, which is just a value here, may read
// files.
HR_REGISTER_OP(
    "GetElementAtIndex(dataset: variant, index: int64) -> (components: "
    "[output_types])")
    .Attr("output_shapes: list(shape)?")
    .Traits(kExternal)
    .Shape(OneElementShape)
    .Compute(ElementAtIndex);

}  // namespace
}  // namespace headrace
