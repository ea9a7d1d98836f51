// Base64 and compressed strings.

#include <string>

#include "absl/strings/escaping.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/data/readers/block_reader.h"
#include "headrace/kernels/data/readers/input_stream.h"
#include "headrace/kernels/parsing/text.h"
#include "headrace/kernels/strings/elementwise.h"

namespace headrace {
namespace {

absl::Status EncodeBase64(KernelContext& ctx) {
  const bool pad = ctx.attr("pad").b();
  return MapElements<String>(ctx, [&](const String& bytes, String& out) {
    std::string text = absl::WebSafeBase64Escape(bytes);
    if (pad) text.append(-text.size() % 4, '=');
    out = String(text);
  });
}

HR_REGISTER_OP("EncodeBase64(input: string) -> (output: string)")
    .Attr("pad: bool = false")
    .Traits(kElementwise | kInfallible)
    .Shape(UnchangedShape)
    .Compute(EncodeBase64);

absl::Status DecodeBase64(KernelContext& ctx) {
  std::string bytes;
  return MapElements<String>(ctx, [&](const String& text, String& out) {
    if (!absl::WebSafeBase64Unescape(text, &bytes)) {
      const bool standard =
          text.view().find_first_of("+/") != std::string::npos;
      return InvalidArgument(Quoted(text), " is not web-safe base64",
                             standard ? ", which has - for + and _ for /" : "");
    }
    out = String(bytes);
    return absl::OkStatus();
  });
}

HR_REGISTER_OP("DecodeBase64(input: string) -> (output: string)")
    .Traits(kElementwise)
    .Shape(UnchangedShape)
    .Compute(DecodeBase64);

absl::Status Decompress(const CallContext& call, std::string_view bytes,
                        Compression compression, String& out) {
  constexpr size_t kUsualRatio = 4;
  BlockReader reader(InputStream::Over(bytes, compression),
                     kUsualRatio * bytes.size() + 1);
  for (bool extended = true; extended;) {
    HR_RETURN_IF_ERROR(call.CheckCancelled());
    if (reader.available().size() > call.max_output_bytes) {
      return ResourceExhausted("the result has more than ",
                               call.max_output_bytes, " bytes");
    }
    HR_ASSIGN_OR_RETURN(extended, reader.Extend());
  }
  out = reader.Share(reader.available());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeDecodeCompressed(const Node& node) {
  HR_ASSIGN_OR_RETURN(const Compression compression,
                      ParseCompression(node.attr("compression_type").s()));
  return [compression](KernelContext& ctx) {
    return MapElements<String>(ctx, [&](const String& bytes, String& out) {
      return Decompress(ctx.call(), bytes, compression, out);
    });
  };
}

HR_REGISTER_OP("DecodeCompressed(bytes: string) -> (output: string)")
    .Attr("compression_type: string = ''")
    .Traits(kElementwise)
    .Shape(UnchangedShape)
    .Factory(MakeDecodeCompressed);

}  // namespace
}  // namespace headrace
