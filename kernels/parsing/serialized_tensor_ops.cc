// Tensors as serialized TensorProto messages.

#include <limits>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/proto/tensor_coding.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/parsing/text.h"

namespace headrace {
namespace {

absl::Status ParseTensor(KernelContext& ctx) {
  if (ctx.input(0).rank() != 0) return ctx.InferShapes().status();
  const String& bytes = ctx.input(0).scalar<String>();
  proto::TensorProto message;
  if (!message.ParseFromString(bytes.view()) ||
      !DecodeType(message.dtype()).ok() ||
      DecodeShape(message.tensor_shape())
              .value_or(TensorShape::Unknown())
              .num_elements() < 0) {
    return InvalidArgument(Quoted(bytes), " is not a serialized tensor");
  }
  const DataType found = *DecodeType(message.dtype());
  const DataType wanted = ctx.node().output(0).spec.dtype;
  if (found != wanted) {
    return InvalidArgument("the serialized tensor has dtype ", found,
                           ", but out_type is ", wanted);
  }
  HR_ASSIGN_OR_RETURN(ctx.output(0), DecodeTensor(message, Surplus::kDrop));
  return absl::OkStatus();
}

HR_REGISTER_OP("ParseTensor(serialized: string) -> (output: out_type)")
    .Attr("out_type: {plain, string}")
    .Shape([](InferenceContext& c) { return c.WithRank(0, 0).status(); })
    .Compute(ParseTensor);

absl::Status SerializeTensor(KernelContext& ctx) {
  proto::TensorProto message;
  HR_RETURN_IF_ERROR(EncodeTensor(ctx.input(0), message));
  const size_t size = message.ByteSizeLong();
  if (size > std::numeric_limits<int>::max()) {
    return InvalidArgument("a serialized tensor has at most 2 GiB, not ", size,
                           " bytes");
  }
  String bytes;
  char* const data = bytes.Allocate(size);
  if (data == nullptr)
    return ResourceExhausted("out of memory for ", size, " bytes");
  if (!message.SerializeToArray(data, size)) {
    return absl::InternalError("the tensor could not be serialized");
  }
  ctx.output(0).SetScalar(std::move(bytes));
  return absl::OkStatus();
}

HR_REGISTER_OP("SerializeTensor(tensor: T) -> (serialized: string)")
    .Attr("T: {plain, string}")
    .Shape(ScalarShape)
    .Compute(SerializeTensor);

}  // namespace
}  // namespace headrace
