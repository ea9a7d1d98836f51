// Base64 and compressed strings.

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "headrace/framework/io/block_reader.h"
#include "headrace/framework/io/input_stream.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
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

// Finds how large `bytes` will be, without keeping any of the result.
absl::StatusOr<size_t> InflatedSize(const CallContext& call,
                                    std::string_view bytes,
                                    Compression compression) {
  const std::unique_ptr<InputStream> stream =
      InputStream::Over(bytes, compression);
  std::vector<char> scratch(size_t{256} << 10);
  for (size_t size = 0;;) {
    HR_RETURN_IF_ERROR(call.CheckCancelled());
    HR_ASSIGN_OR_RETURN(const size_t count,
                        stream->Read(absl::MakeSpan(scratch)));
    if (count == 0) return size;
    if (size += count; Exceeds(Limit::kInflatedBytes, size)) {
      return LimitError(
          Limit::kInflatedBytes,
          absl::StrCat(bytes.size(), " bytes inflate to ", size, " or more"));
    }
  }
}

absl::Status Decompress(const CallContext& call, std::string_view bytes,
                        Compression compression, String& out) {
  constexpr size_t kUsualRatio = 4;
  // A larger result is measured before it gets any more memory.
  const size_t unmeasured =
      std::min<int64_t>(64 << 20, GetLimit(Limit::kInflatedBytes));
  BlockReader reader(InputStream::Over(bytes, compression),
                     std::min(kUsualRatio * bytes.size(), unmeasured) + 1);
  for (bool extended = true; extended;) {
    HR_RETURN_IF_ERROR(call.CheckCancelled());
    if (reader.available().size() > call.max_output_bytes) {
      return ResourceExhausted("the result has more than ",
                               call.max_output_bytes, " bytes");
    }
    if (reader.available().size() <= unmeasured) {
      HR_ASSIGN_OR_RETURN(extended, reader.Extend(unmeasured + 1));
    } else {
      HR_ASSIGN_OR_RETURN(const size_t size,
                          InflatedSize(call, bytes, compression));
      HR_ASSIGN_OR_RETURN(extended, reader.Ensure(size + 1));
    }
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
