// The bytes of strings as numbers.

#include <algorithm>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"

namespace headrace {
namespace {

void SwapBytes(Tensor& tensor) {
  const size_t size = DataTypeSize(tensor.dtype()) /
                      (IsIn(tensor.dtype(), kComplexTypes) ? 2 : 1);
  char* const end = tensor.mutable_data() + tensor.byte_size();
  for (char* p = tensor.mutable_data(); p != end; p += size) {
    std::reverse(p, p + size);
  }
}

// Makes a row of each string, cut or padded with zeros to `width` bytes.
absl::Status DecodeRows(KernelContext& ctx, int64_t width, bool little_endian) {
  const DataType dtype = ctx.node().output(0).spec.dtype;
  const int64_t item_size = DataTypeSize(dtype);
  if (width % item_size != 0) {
    return InvalidArgument(width, " bytes are no whole number of ", dtype,
                           " values, which have ", item_size, " each");
  }
  TensorShape shape = ctx.input(0).shape();
  shape.AddDim(width / item_size);
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, std::move(shape)));
  char* row = out->mutable_data();
  for (const String& bytes : ctx.input(0).flat<String>()) {
    std::fill(row + bytes.view().copy(row, width), row + width, 0);
    row += width;
  }
  if (dtype == DataType::kBool) {
    for (uint8_t& byte : out->mutable_bits<uint8_t>()) byte = byte != 0;
  } else if (!little_endian) {
    SwapBytes(*out);
  }
  return absl::OkStatus();
}

absl::Status DecodeRaw(KernelContext& ctx, bool little_endian) {
  const absl::Span<const String> rows = ctx.input(0).flat<String>();
  const size_t width = rows.empty() ? 0 : rows[0].size();
  for (size_t i = 1; i < rows.size(); ++i) {
    if (rows[i].size() != width) {
      return InvalidArgument("string 0 has ", width, " bytes, but string ", i,
                             " has ", rows[i].size(),
                             "; pass fixed_length to pad or cut them");
    }
  }
  return DecodeRows(ctx, width, little_endian);
}

HR_REGISTER_OP("DecodeRaw(bytes: string) -> (output: out_type)")
    .Attr("out_type: plain")
    .Attr("little_endian: bool = true")
    .Shape([](InferenceContext& c) {
      c.set_output(0, c.input(0).Concatenate({kUnknownDim}));
      return absl::OkStatus();
    })
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [little = node.attr("little_endian").b()](KernelContext& ctx) {
        return DecodeRaw(ctx, little);
      };
    });

absl::Status DecodePaddedRaw(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const int64_t width, ctx.IntInput(1));
  if (width < 1) {
    return InvalidArgument("fixed_length must be positive, not ", width);
  }
  return DecodeRows(ctx, width, ctx.attr("little_endian").b());
}

HR_REGISTER_OP(
    "DecodePaddedRaw(input_bytes: string, fixed_length: int32) -> "
    "(output: out_type)")
    .Attr("out_type: real")
    .Attr("little_endian: bool = true")
    .Shape([](InferenceContext& c) {
      const int64_t width = c.input_int(1).value_or(-1);
      const int64_t item_size = DataTypeSize(c.attr("out_type").type());
      c.set_output(0, c.input(0).Concatenate(
                          {width < 0 ? kUnknownDim : width / item_size}));
      return c.WithRank(1, 0).status();
    })
    .Compute(DecodePaddedRaw);

}  // namespace
}  // namespace headrace
