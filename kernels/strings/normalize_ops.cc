// Unicode's normal forms.

#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/strings/elementwise.h"
#include "headrace/kernels/strings/unicode.h"

namespace headrace {
namespace {

absl::Status Normalize(KernelContext& ctx, NormalForm form) {
  return MapElements<String>(
      ctx, [&](const String& text, String& out) -> absl::Status {
        if (!IsAscii(text)) {
          out = String(Utf8Normalized(text, form));
        } else if (form == NormalForm::kNfkcCasefold) {
          return MapBytes(text, absl::ascii_tolower, out);
        } else {
          out = text;
        }
        return absl::OkStatus();
      });
}

HR_REGISTER_OP("CaseFoldUTF8(input: string) -> (output: string)")
    .Traits(kElementwise | kInfallible)
    .Shape(UnchangedShape)
    .Compute([](KernelContext& ctx) {
      return Normalize(ctx, NormalForm::kNfkcCasefold);
    });

HR_REGISTER_OP("NormalizeUTF8(input: string) -> (output: string)")
    .Attr("normalization_form: {'NFC', 'NFD', 'NFKC', 'NFKD'}")
    .Traits(kElementwise | kInfallible)
    .Shape(UnchangedShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      const std::string& name = node.attr("normalization_form").s();
      const NormalForm form = name == "NFC"    ? NormalForm::kNfc
                              : name == "NFD"  ? NormalForm::kNfd
                              : name == "NFKC" ? NormalForm::kNfkc
                                               : NormalForm::kNfkd;
      return [form](KernelContext& ctx) { return Normalize(ctx, form); };
    });

}  // namespace
}  // namespace headrace
