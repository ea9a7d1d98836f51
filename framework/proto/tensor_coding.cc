#include "headrace/framework/proto/tensor_coding.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "google/protobuf/io/coded_stream.h"
#include "headrace/framework/foreign_values.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/storable_value.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace {
namespace {

constexpr int kMaxVariantDepth = 16;

using VariantProtos =
    google::protobuf::RepeatedPtrField<proto::VariantTensorDataProto>;

// Reads `kWidth` values, each stored as a T, for each element.
template <typename T, int kWidth = 1, typename Values>
absl::Status Fill(const Values& values, Tensor& tensor,
                  Surplus surplus = Surplus::kRefuse) {
  const int64_t size = tensor.size() * kWidth;
  if ((values.size() > size && surplus == Surplus::kRefuse) ||
      values.size() % kWidth != 0) {
    return InvalidArgument(values.size(), " values do not fit the shape ",
                           tensor.shape());
  }
  if (values.empty()) return absl::OkStatus();
  T* const out = reinterpret_cast<T*>(tensor.mutable_data());
  for (int64_t i = 0; i < size; ++i) {
    out[i] = i < values.size() ? static_cast<T>(values[i]) : out[i - kWidth];
  }
  return absl::OkStatus();
}

absl::Status FillFromList(const proto::TensorProto& proto, Tensor& tensor,
                          Surplus surplus) {
  switch (tensor.dtype()) {
    case DataType::kFloat32:
      return Fill<float>(proto.float_val(), tensor, surplus);
    case DataType::kFloat64:
      return Fill<double>(proto.double_val(), tensor, surplus);
    case DataType::kFloat16:
    case DataType::kBFloat16:
      return Fill<uint16_t>(proto.half_val(), tensor, surplus);
    case DataType::kInt8:
    case DataType::kUint8:
      return Fill<uint8_t>(proto.int_val(), tensor, surplus);
    case DataType::kInt16:
    case DataType::kUint16:
      return Fill<uint16_t>(proto.int_val(), tensor, surplus);
    case DataType::kInt32:
      return Fill<int32_t>(proto.int_val(), tensor, surplus);
    case DataType::kUint32:
      return Fill<uint32_t>(proto.uint32_val(), tensor, surplus);
    case DataType::kInt64:
      return Fill<int64_t>(proto.int64_val(), tensor, surplus);
    case DataType::kUint64:
      return Fill<uint64_t>(proto.uint64_val(), tensor, surplus);
    case DataType::kBool:
      return Fill<bool>(proto.bool_val(), tensor, surplus);
    case DataType::kComplex64:
      return Fill<float, 2>(proto.scomplex_val(), tensor, surplus);
    case DataType::kComplex128:
      return Fill<double, 2>(proto.dcomplex_val(), tensor, surplus);
    default:
      return Fill<String>(proto.string_val(), tensor, surplus);
  }
}

// Strings as raw content are all their lengths, as varints, then their bytes.
absl::StatusOr<Tensor> DecodeStrings(std::string_view content,
                                     const TensorShape& shape) {
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const uint8_t*>(content.data()),
      static_cast<int>(content.size()));
  const absl::Status cut = InvalidArgument("a tensor's strings are cut short");
  if (shape.num_elements() > content.size()) return cut;
  HR_ASSIGN_OR_RETURN(Tensor tensor,
                      Tensor::Allocate(DataType::kString, shape));
  std::vector<uint32_t> lengths(tensor.size());
  for (uint32_t& length : lengths) {
    if (!input.ReadVarint32(&length)) return cut;
  }
  content.remove_prefix(input.CurrentPosition());
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] > content.size()) return cut;
    tensor.mutable_flat<String>()[i] = String(content.substr(0, lengths[i]));
    content.remove_prefix(lengths[i]);
  }
  if (!content.empty()) {
    return InvalidArgument(content.size(), " bytes follow a tensor's strings");
  }
  return tensor;
}

absl::StatusOr<Tensor> DecodeAtDepth(const proto::TensorProto& proto, int depth,
                                     int64_t& repeated_bytes,
                                     Surplus surplus = Surplus::kRefuse);

// TensorFlow's raw content is that of strings, each a serialized variant.
absl::StatusOr<VariantProtos> ReadVariants(const proto::TensorProto& proto,
                                           const TensorShape& shape) {
  if (proto.tensor_content().empty() || proto.dtype() != proto::DT_VARIANT) {
    return proto.variant_val();
  }
  HR_ASSIGN_OR_RETURN(const Tensor strings,
                      DecodeStrings(proto.tensor_content(), shape));
  VariantProtos variants;
  for (const String& bytes : strings.flat<String>()) {
    if (!variants.Add()->ParseFromString(bytes.view())) {
      return InvalidArgument("a stored variant is damaged");
    }
  }
  return variants;
}

absl::StatusOr<Tensor> DecodeVariants(const proto::TensorProto& proto,
                                      DataType dtype, TensorShape shape,
                                      int depth, int64_t& repeated_bytes) {
  HR_ASSIGN_OR_RETURN(const VariantProtos stored, ReadVariants(proto, shape));
  // TensorFlow gives each part of a sparse tensor a variant of its own.
  constexpr int kSparseParts = 3;
  const bool sparse = !stored.empty() && shape.rank() > 0 &&
                      stored[0].type_name() == "tensorflow::Tensor" &&
                      shape.dims().back() == kSparseParts &&
                      stored.size() == shape.num_elements();
  if (sparse) shape = TensorShape(shape.dims().first(shape.rank() - 1));
  std::vector<Variant> values;
  std::vector<Tensor> parts;
  for (int i = 0; i < stored.size(); ++i) {
    for (const proto::TensorProto& part : stored[i].tensors()) {
      HR_ASSIGN_OR_RETURN(parts.emplace_back(),
                          DecodeAtDepth(part, depth + 1, repeated_bytes));
    }
    if (sparse && (i + 1) % kSparseParts != 0) continue;
    const std::string type = sparse ? "sparse tensor" : stored[i].type_name();
    Variant& value = values.emplace_back();
    if (!type.empty()) {
      HR_ASSIGN_OR_RETURN(value, StorableValue::Load(type, parts));
    }
    parts.clear();
  }
  HR_ASSIGN_OR_RETURN(Tensor tensor, Zeros(dtype, shape));
  HR_RETURN_IF_ERROR(Fill<Variant>(values, tensor));
  return tensor;
}

absl::StatusOr<Tensor> DecodeAtDepth(const proto::TensorProto& proto, int depth,
                                     int64_t& repeated_bytes, Surplus surplus) {
  if (depth > kMaxVariantDepth) {
    return InvalidArgument("variants are nested more than ", kMaxVariantDepth,
                           " deep");
  }
  HR_ASSIGN_OR_RETURN(const DataType dtype, DecodeType(proto.dtype()));
  HR_ASSIGN_OR_RETURN(const TensorShape shape,
                      DecodeShape(proto.tensor_shape()));
  const int64_t size = shape.is_fully_defined() ? shape.num_elements() : -1;
  if (size < 0) {
    return InvalidArgument("a stored tensor needs a known shape, but is ",
                           dtype, shape);
  }
  const std::string& content = proto.tensor_content();
  const auto item_bytes = static_cast<int64_t>(DataTypeSize(dtype));
  const bool is_listed = content.empty() || dtype == DataType::kResource;
  // Each value that is listed takes at least a byte.
  if (is_listed && size > proto.ByteSizeLong()) {
    if (size >
        (GetLimit(Limit::kRepeatedBytes) - repeated_bytes) / item_bytes) {
      return LimitError(
          Limit::kRepeatedBytes,
          absl::StrCat("repeated values fill ", dtype, shape,
                       repeated_bytes == 0 ? "" : " and earlier tensors"));
    }
    repeated_bytes += size * item_bytes;
  }
  if (IsIn(dtype, kHandleTypes)) {
    return DecodeVariants(proto, dtype, shape, depth, repeated_bytes);
  }
  if (content.empty()) {
    HR_ASSIGN_OR_RETURN(Tensor tensor, Zeros(dtype, shape));
    HR_RETURN_IF_ERROR(FillFromList(proto, tensor, surplus));
    return tensor;
  }
  if (dtype == DataType::kString) return DecodeStrings(content, shape);
  if (content.size() % item_bytes != 0 || content.size() / item_bytes != size) {
    return InvalidArgument(content.size(), " bytes do not fit ", dtype, shape);
  }
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  if (dtype == DataType::kBool) {
    HR_RETURN_IF_ERROR(Fill<bool>(content, tensor));
  } else {
    std::memcpy(tensor.mutable_data(), content.data(), content.size());
  }
  return tensor;
}

absl::Status EncodeVariant(const Variant& value,
                           proto::VariantTensorDataProto& proto) {
  if (value == nullptr) return absl::OkStatus();
  const auto* storable = dynamic_cast<const StorableValue*>(value.get());
  if (storable == nullptr) {
    if (const Variant reference = ForeignValues::Refer(value)) {
      return EncodeVariant(reference, proto);
    }
    // Such a value, like a cache, is nothing that a reader would miss.
    if (value->Identity() == "") return absl::OkStatus();
    return FailedPrecondition("a ", value->type_name(), " cannot be stored");
  }
  proto.set_type_name(value->type_name());
  for (const Tensor& part : storable->Parts()) {
    HR_RETURN_IF_ERROR(EncodeTensor(part, *proto.add_tensors()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DataType> DecodeType(int number) {
  const std::optional<DataType> type = DataTypeFromNumber(number);
  if (type && *type != DataType::kInvalid) return *type;
  return InvalidArgument("dtype number ", number, " is not supported");
}

absl::StatusOr<TensorShape> DecodeShape(const proto::TensorShapeProto& proto) {
  if (proto.unknown_rank()) return TensorShape::Unknown();
  TensorShape shape;
  for (const proto::TensorShapeProto::Dim& dim : proto.dim()) {
    if (dim.size() < kUnknownDim || shape.rank() == kMaxRank) {
      return InvalidArgument("a shape has a negative size or more than ",
                             kMaxRank, " dimensions");
    }
    shape.AddDim(dim.size());
  }
  return shape;
}

void EncodeShape(const TensorShape& shape, proto::TensorShapeProto& proto) {
  proto.set_unknown_rank(!shape.has_rank());
  for (int64_t size : shape.dims()) proto.add_dim()->set_size(size);
}

absl::StatusOr<Tensor> DecodeTensor(const proto::TensorProto& proto,
                                    Surplus surplus) {
  int64_t repeated_bytes = 0;
  return DecodeAtDepth(proto, 0, repeated_bytes, surplus);
}

absl::StatusOr<Tensor> DecodeTensor(const proto::TensorProto& proto,
                                    int64_t& repeated_bytes) {
  return DecodeAtDepth(proto, 0, repeated_bytes);
}

absl::Status EncodeTensor(const Tensor& tensor, proto::TensorProto& proto) {
  proto.set_dtype(EncodeType(tensor.dtype()));
  EncodeShape(tensor.shape(), *proto.mutable_tensor_shape());
  if (tensor.dtype() == DataType::kString) {
    for (const String& value : tensor.flat<String>()) {
      proto.add_string_val(value.view());
    }
  } else if (IsIn(tensor.dtype(), kHandleTypes)) {
    for (const Variant& value : tensor.flat<Variant>()) {
      HR_RETURN_IF_ERROR(EncodeVariant(value, *proto.add_variant_val()));
    }
  } else {
    proto.set_tensor_content(tensor.data(), tensor.byte_size());
  }
  return absl::OkStatus();
}

}  // namespace headrace
