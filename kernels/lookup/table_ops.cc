// The ops that make and read lookup tables. TensorFlow makes an empty table and
// fills it later; here one op makes it whole, so a lookup is a pure function.

#include <utility>

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/lookup/table.h"

namespace headrace::lookup {
namespace {

absl::Status TableShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape keys, c.WithRank(0, 1));
  if (!c.input(1).IsCompatibleWith(keys)) {
    return InvalidArgument("the keys have shape ", keys, ", but the values ",
                           c.input(1));
  }
  return ScalarShape(c);
}

absl::Status MakeTable(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  HR_ASSIGN_OR_RETURN(Variant table, Table::Create(ctx.input(0), ctx.input(1)));
  ctx.set_output(0, Tensor::Resource(std::move(table)));
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "_HashTable(keys: key_dtype, values: value_dtype) -> "
    "(table_handle: resource)")
    .Attr("key_dtype: {index, string}")
    .Attr("value_dtype: {plain, string}")
    .Shape(TableShape)
    .Compute(MakeTable);

absl::Status CheckDtypes(const Table& table, DataType keys, DataType values) {
  if (keys == table.keys().dtype() && values == table.values().dtype()) {
    return absl::OkStatus();
  }
  return InvalidArgument("the table maps ", table.keys().dtype(), " to ",
                         table.values().dtype(), ", not ", keys, " to ",
                         values);
}

absl::Status Find(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const Table* table, Table::FromTensor(ctx.input(0)));
  const Tensor &keys = ctx.input(1), &fallback = ctx.input(2);
  HR_RETURN_IF_ERROR(CheckDtypes(*table, keys.dtype(), fallback.dtype()));
  if (fallback.rank() != 0) return ctx.InferShapes().status();
  HR_ASSIGN_OR_RETURN(Tensor * values, ctx.Allocate(0, keys.shape()));
  table->Find(keys, fallback, *values);
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "LookupTableFindV2(table_handle: resource, keys: Tin, default_value: Tout) "
    "-> (values: Tout)")
    .Shape([](InferenceContext& c) {
      HR_RETURN_IF_ERROR(c.WithRank(2, 0).status());
      c.set_output(0, c.input(1));
      return absl::OkStatus();
    })
    .Batching(batching::EachEntry<1>)
    .Compute(Find);

HR_REGISTER_OP("LookupTableSizeV2(table_handle: resource) -> (size: int64)")
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) {
      HR_ASSIGN_OR_RETURN(const Table* table, Table::FromTensor(ctx.input(0)));
      ctx.output(0).SetScalar<int64_t>(table->keys().size());
      return absl::OkStatus();
    });

absl::Status Export(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const Table* table, Table::FromTensor(ctx.input(0)));
  HR_RETURN_IF_ERROR(CheckDtypes(*table, ctx.attr("Tkeys").type(),
                                 ctx.attr("Tvalues").type()));
  ctx.set_output(0, table->keys());
  ctx.set_output(1, table->values());
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "LookupTableExportV2(table_handle: resource) -> "
    "(keys: Tkeys, values: Tvalues)")
    .Shape([](InferenceContext& c) {
      c.set_output(0, {kUnknownDim});
      c.set_output(1, {kUnknownDim});
      return absl::OkStatus();
    })
    .Compute(Export);

}  // namespace
}  // namespace headrace::lookup
