// Measuring, cutting and changing the case of strings.

#include <algorithm>
#include <limits>
#include <string_view>

#include "absl/strings/ascii.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/parsing/text.h"
#include "headrace/kernels/strings/elementwise.h"
#include "headrace/kernels/strings/unicode.h"

namespace headrace {
namespace {

constexpr std::string_view kUnitAttr = "unit: {'BYTE', 'UTF8_CHAR'} = 'BYTE'";

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

int64_t Length(std::string_view text, bool in_bytes) {
  return in_bytes ? text.size() : std::ranges::count_if(text, StartsCharacter);
}

// The bytes that the first `count` units take, or all if there are fewer.
size_t PrefixSize(std::string_view text, int64_t count, bool in_bytes) {
  if (in_bytes || count == 0) return std::min<size_t>(count, text.size());
  size_t size = 0;
  while (size < text.size() && (!StartsCharacter(text[size]) || count-- > 0)) {
    ++size;
  }
  return size;
}

HR_REGISTER_OP("StringLength(input: string) -> (output: int32)")
    .Attr(kUnitAttr)
    .Traits(kElementwise | kInfallible)
    .Shape(UnchangedShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [in_bytes = node.attr("unit").s() == "BYTE"](KernelContext& ctx) {
        return MapElements<int32_t>(ctx, [&](const String& text, int32_t& out) {
          out = std::min<int64_t>(Length(text, in_bytes),
                                  std::numeric_limits<int32_t>::max());
        });
      };
    });

absl::Status Substr(KernelContext& ctx, bool in_bytes) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  for (int64_t i = 0; i < out->size(); ++i) {
    const auto at = [&](int input) {
      return BroadcastIndex(ctx.input(input), *out, i);
    };
    const String& text = ctx.input(0).flat<String>()[at(0)];
    const int64_t position = IndexAt(ctx.input(1), at(1));
    const int64_t count = IndexAt(ctx.input(2), at(2));
    const int64_t length = Length(text, in_bytes);
    if (position < -length || position > length) {
      return InvalidArgument("position ", position, " is outside ",
                             Quoted(text), ", which has length ", length);
    }
    std::string_view part = text;
    part.remove_prefix(PrefixSize(
        part, position < 0 ? position + length : position, in_bytes));
    // In TensorFlow a negative count takes all the bytes, but no characters.
    if (count >= 0 || !in_bytes) {
      part = part.substr(0, PrefixSize(part, count, in_bytes));
    }
    out->mutable_flat<String>()[i] = text.Share(part);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("Substr(input: string, pos: T, len: T) -> (output: string)")
    .Attr("T: index")
    .Attr(kUnitAttr)
    .Traits(kElementwise)
    .Shape(BroadcastShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [in_bytes = node.attr("unit").s() == "BYTE"](KernelContext& ctx) {
        return Substr(ctx, in_bytes);
      };
    });

HR_REGISTER_OP("StringStrip(input: string) -> (output: string)")
    .Traits(kElementwise | kInfallible)
    .Shape(UnchangedShape)
    .Compute([](KernelContext& ctx) {
      return MapElements<String>(ctx, [](const String& text, String& out) {
        out = text.Share(absl::StripAsciiWhitespace(text.view()));
      });
    });

template <bool kToUpper>
void ChangesCase(OpBuilder& op) {
  // Arithmetic rather than a table, so that the loop is vectorized.
  constexpr auto kChangeByte = [](uint8_t c) -> char {
    const uint8_t letter = c - (kToUpper ? 'a' : 'A');
    return c ^ (letter < 26 ? 0x20 : 0);
  };
  op.Attr("encoding: {'', 'utf-8'} = ''")
      .Traits(kElementwise | kInfallible)
      .Shape(UnchangedShape)
      .Factory([=](const Node& node) -> absl::StatusOr<Kernel> {
        const bool ascii_only = node.attr("encoding").s().empty();
        return [=](KernelContext& ctx) {
          return MapElements<String>(ctx, [&](const String& text, String& out) {
            if (ascii_only || IsAscii(text)) {
              return MapBytes(text, kChangeByte, out);
            }
            out = String(kToUpper ? Utf8Upper(text) : Utf8Lower(text));
            return absl::OkStatus();
          });
        };
      });
}

HR_REGISTER_OP("StringLower(input: string) -> (output: string)")
    .With(ChangesCase</*kToUpper=*/false>);

HR_REGISTER_OP("StringUpper(input: string) -> (output: string)")
    .With(ChangesCase</*kToUpper=*/true>);

}  // namespace
}  // namespace headrace
