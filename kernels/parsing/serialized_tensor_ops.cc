// Tensors as serialized TensorProto messages. They are read in place, so that
// a tensor's contents are copied once and its strings not at all.

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "headrace/framework/limits.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/parsing/text.h"
#include "headrace/kernels/parsing/wire.h"

namespace headrace {
namespace {

// The numbers of fields in TensorProto, TensorShapeProto and its Dim.
constexpr uint32_t kDtypeField = 1;
constexpr uint32_t kShapeField = 2;
constexpr uint32_t kContentField = 4;
constexpr uint32_t kStringsField = 8;
constexpr uint32_t kDimField = 2;
constexpr uint32_t kUnknownRankField = 3;
constexpr uint32_t kSizeField = 1;

// The repeated field that holds a dtype's values if `tensor_content` is empty.
struct TypedList {
  uint32_t number;
  wire::Type item_type;
};

TypedList ListFor(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat32:
      return {5, wire::kFixed32};
    case DataType::kFloat64:
      return {6, wire::kFixed64};
    case DataType::kString:
      return {kStringsField, wire::kBytes};
    case DataType::kComplex64:
      return {9, wire::kFixed32};
    case DataType::kInt64:
      return {10, wire::kVarint};
    case DataType::kBool:
      return {11, wire::kVarint};
    case DataType::kComplex128:
      return {12, wire::kFixed64};
    case DataType::kFloat16:
    case DataType::kBFloat16:
      return {13, wire::kVarint};
    case DataType::kUint32:
      return {16, wire::kVarint};
    case DataType::kUint64:
      return {17, wire::kVarint};
    default:
      return {7, wire::kVarint};
  }
}

bool ReadShape(std::string_view message, TensorShape& shape) {
  wire::Reader reader(message);
  for (wire::Field dim; reader.Next(dim);) {
    if (dim.tag == wire::Tag(kUnknownRankField, wire::kVarint) &&
        dim.varint() != 0) {
      return false;
    }
    if (dim.tag != wire::Tag(kDimField, wire::kBytes)) continue;
    int64_t size = 0;
    wire::Reader dim_reader(dim.payload);
    for (wire::Field field; dim_reader.Next(field);) {
      if (field.tag == wire::Tag(kSizeField, wire::kVarint)) {
        size = static_cast<int64_t>(field.varint());
      }
    }
    if (!dim_reader.done() || size < 0 || shape.rank() == kMaxRank)
      return false;
    shape.AddDim(size);
  }
  return reader.done();
}

struct Header {
  bool Read(std::string_view message) {
    wire::Reader reader(message);
    for (wire::Field field; reader.Next(field);) {
      if (field.tag == wire::Tag(kDtypeField, wire::kVarint)) {
        dtype = DataTypeFromNumber(static_cast<int>(field.varint()))
                    .value_or(DataType::kInvalid);
      } else if (field.tag == wire::Tag(kContentField, wire::kBytes)) {
        content = field.payload;
      } else if (field.tag == wire::Tag(kShapeField, wire::kBytes) &&
                 !ReadShape(field.payload, shape)) {
        return false;
      }
    }
    return reader.done() && dtype != DataType::kInvalid &&
           shape.num_elements() >= 0;
  }

  DataType dtype = DataType::kInvalid;
  TensorShape shape;
  std::string_view content;
};

// The content of a string tensor is all its lengths, and then all its bytes.
bool ReadStringContent(const String& message, std::string_view content,
                       absl::Span<String> out) {
  const char* const end = content.data() + content.size();
  const char* bytes = content.data();
  uint64_t size;
  for (size_t i = 0; i < out.size(); ++i) {
    bytes = wire::ReadVarint(bytes, end, size);
    if (bytes == nullptr) return false;
  }
  const char* sizes = content.data();
  for (String& text : out) {
    sizes = wire::ReadVarint(sizes, end, size);
    if (size > static_cast<uint64_t>(end - bytes)) return false;
    text = message.Share({bytes, size});
    bytes += size;
  }
  return bytes == end;
}

bool ReadContent(const String& message, std::string_view content, Tensor& out) {
  if (out.dtype() == DataType::kString) {
    return ReadStringContent(message, content, out.mutable_flat<String>());
  }
  if (content.size() != out.byte_size()) return false;
  content.copy(out.mutable_data(), content.size());
  if (out.dtype() == DataType::kBool) {
    for (uint8_t& byte : out.mutable_bits<uint8_t>()) byte = byte != 0;
  }
  return true;
}

// Writes the values in one field of a typed list to `out`, as far as there is
// room. `filled` counts bytes, since a complex number is two items.
bool ReadItems(const String& message, std::string_view items, wire::Type type,
               Tensor& out, size_t& filled) {
  const size_t size = DataTypeSize(out.dtype());
  if (type == wire::kBytes) {
    if (filled == out.byte_size()) return true;
    out.mutable_flat<String>()[filled / size] = message.Share(items);
    filled += size;
    return true;
  }
  if (type != wire::kVarint) {
    filled += items.copy(out.mutable_data() + filled, out.byte_size() - filled);
    return items.size() % (type == wire::kFixed32 ? 4 : 8) == 0;
  }
  const char* const end = items.data() + items.size();
  for (const char* p = items.data(); p != end && filled != out.byte_size();
       filled += size) {
    uint64_t value;
    p = wire::ReadVarint(p, end, value);
    if (p == nullptr) return false;
    if (out.dtype() == DataType::kBool) value = value != 0;
    std::memcpy(out.mutable_data() + filled, &value, size);
  }
  return true;
}

// The last value is repeated to fill the shape. With none, it is zero.
absl::StatusOr<bool> ReadList(const String& message, Tensor& out) {
  const TypedList list = ListFor(out.dtype());
  size_t filled = 0;
  wire::Reader reader(message);
  for (wire::Field field; reader.Next(field);) {
    if ((field.tag == wire::Tag(list.number, wire::kBytes) ||
         field.tag == wire::Tag(list.number, list.item_type)) &&
        !ReadItems(message, field.payload, list.item_type, out, filled)) {
      return false;
    }
  }
  const int64_t count = filled / DataTypeSize(out.dtype());
  if (count == out.size()) return true;
  HR_ASSIGN_OR_RETURN(Tensor last, Zeros(out.dtype(), TensorShape()));
  if (count > 0) CopyElements(out, count - 1, last, 0, 1);
  FillElements(last, out, count, out.size() - count);
  return true;
}

absl::Status ParseTensor(KernelContext& ctx) {
  if (ctx.input(0).rank() != 0) return ctx.InferShapes().status();
  const String& message = ctx.input(0).scalar<String>();
  Header header;
  if (!header.Read(message)) {
    return InvalidArgument(Quoted(message), " is not a serialized tensor");
  }
  const DataType dtype = ctx.node().output(0).spec.dtype;
  if (header.dtype != dtype) {
    return InvalidArgument("the serialized tensor has dtype ", header.dtype,
                           ", but out_type is ", dtype);
  }
  const auto misfit = [&] {
    return InvalidArgument("the values in a serialized tensor of ",
                           message.size(), " bytes do not fit its shape ",
                           header.shape);
  };
  const int64_t count = header.shape.num_elements();
  if (count > std::ssize(message)) {
    if (!header.content.empty()) return misfit();
    // A few bytes can describe a tensor of any size, by having a value
    // repeated.
    if (count > GetLimit(Limit::kRepeatedBytes) / DataTypeSize(dtype)) {
      return LimitError(
          Limit::kRepeatedBytes,
          absl::StrCat(message.size(), " bytes describe a tensor of ", dtype,
                       header.shape));
    }
  }
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, header.shape));
  if (!header.content.empty()) {
    return ReadContent(message, header.content, *out) ? absl::OkStatus()
                                                      : misfit();
  }
  HR_ASSIGN_OR_RETURN(const bool intact, ReadList(message, *out));
  return intact ? absl::OkStatus() : misfit();
}

HR_REGISTER_OP("ParseTensor(serialized: string) -> (output: out_type)")
    .Attr("out_type: {plain, string}")
    .Shape([](InferenceContext& c) { return c.WithRank(0, 0).status(); })
    .Compute(ParseTensor);

absl::Status SerializeTensor(KernelContext& ctx) {
  const Tensor& tensor = ctx.input(0);
  std::string shape;
  for (const int64_t size : tensor.shape().dims()) {
    std::string dim;
    if (size != 0) wire::AppendVarintField(kSizeField, size, dim);
    wire::AppendBytesField(kDimField, dim, shape);
  }
  std::string message;
  wire::AppendVarintField(kDtypeField, static_cast<int>(tensor.dtype()),
                          message);
  wire::AppendBytesField(kShapeField, shape, message);
  if (tensor.dtype() == DataType::kString) {
    for (const String& text : tensor.flat<String>()) {
      wire::AppendBytesField(kStringsField, text, message);
    }
  } else if (tensor.size() != 0) {
    wire::AppendBytesField(kContentField, {tensor.data(), tensor.byte_size()},
                           message);
  }
  ctx.output(0).SetScalar(String(message));
  return absl::OkStatus();
}

HR_REGISTER_OP("SerializeTensor(tensor: T) -> (serialized: string)")
    .Attr("T: {plain, string}")
    .Traits(kInfallible)
    .Shape(ScalarShape)
    .Compute(SerializeTensor);

}  // namespace
}  // namespace headrace
