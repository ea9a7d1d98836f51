// Tensors and shapes as protos.

#ifndef HEADRACE_FRAMEWORK_PROTO_TENSOR_CODING_H_
#define HEADRACE_FRAMEWORK_PROTO_TENSOR_CODING_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/proto/graph.pb.h"
#include "headrace/framework/tensor.h"

namespace headrace {

absl::StatusOr<DataType> DecodeType(int number);
inline proto::DataType EncodeType(DataType type) {
  return static_cast<proto::DataType>(type);
}

absl::StatusOr<TensorShape> DecodeShape(const proto::TensorShapeProto& proto);
void EncodeShape(const TensorShape& shape, proto::TensorShapeProto& proto);

// What becomes of listed values beyond the shape. ParseTensor drops them, as
// TensorFlow does.
enum class Surplus { kRefuse, kDrop };

// A resource handle means nothing outside its writer, and decodes as null.
//
// A few bytes can describe a tensor of any size, by having a value repeated.
// The size of such a tensor is added to `repeated_bytes`, which the tensors of
// one file share, and which must stay within Limit::kRepeatedBytes.
absl::StatusOr<Tensor> DecodeTensor(const proto::TensorProto& proto,
                                    int64_t& repeated_bytes);
absl::StatusOr<Tensor> DecodeTensor(const proto::TensorProto& proto,
                                    Surplus surplus = Surplus::kRefuse);
// Fails on a variant that is not a StorableValue.
absl::Status EncodeTensor(const Tensor& tensor, proto::TensorProto& proto);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PROTO_TENSOR_CODING_H_
