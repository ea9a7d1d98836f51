// Conversions between encoded text and code points.

#include <string>
#include <vector>

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/parsing/text.h"
#include "headrace/kernels/ragged/row_splits.h"
#include "headrace/kernels/strings/elementwise.h"
#include "headrace/kernels/strings/unicode.h"

namespace headrace {
namespace {

// What becomes of a character that is not valid.
struct ErrorPolicy {
  static absl::StatusOr<ErrorPolicy> Of(const Node& node) {
    const int64_t replacement = node.attr("replacement_char").i();
    if (!IsScalarValue(replacement)) {
      return InvalidArgument(
          "replacement_char must be a Unicode character, "
          "not ",
          replacement);
    }
    const std::string& errors = node.attr("errors").s();
    return ErrorPolicy{errors == "strict", errors == "ignore",
                       static_cast<int32_t>(replacement)};
  }

  bool strict;
  bool ignore;
  int32_t replacement;
};

struct Decoder {
  static absl::StatusOr<Decoder> Of(const Node& node) {
    const std::string& name = node.attr("input_encoding").s();
    HR_ASSIGN_OR_RETURN(const Encoding encoding, EncodingFromName(name));
    HR_ASSIGN_OR_RETURN(const ErrorPolicy policy, ErrorPolicy::Of(node));
    return Decoder{name, encoding, policy,
                   node.attr("replace_control_characters").b()};
  }

  // Calls `emit(character, offset)` for each character that is kept.
  template <typename Emit>
  absl::Status Decode(std::string_view text, Emit emit) const {
    CharacterReader reader(text, encoding);
    for (size_t offset = 0; !reader.done();
         offset = text.size() - reader.remaining()) {
      const int32_t c = reader.Next();
      if (c == kMalformedCharacter && policy.strict) {
        return InvalidArgument(Quoted(text), " is not valid ", name,
                               " at byte ", offset);
      }
      if (c != kMalformedCharacter && !(replace_controls && c < ' ')) {
        emit(c, offset);
      } else if (!policy.ignore) {
        emit(policy.replacement, offset);
      }
    }
    return absl::OkStatus();
  }

  std::string name;
  Encoding encoding;
  ErrorPolicy policy;
  bool replace_controls;
};

void HandlesErrors(OpBuilder& op) {
  op.Attr("errors: {'strict', 'replace', 'ignore'} = 'replace'")
      .Attr("replacement_char: int = 65533");
}

void Decodes(OpBuilder& op) {
  op.With(HandlesErrors)
      .Attr("input_encoding: string")
      .Attr("replace_control_characters: bool = false");
}

void Encodes(OpBuilder& op) {
  op.Attr("output_encoding: {'UTF-8', 'UTF-16-BE', 'UTF-32-BE'}");
}

absl::Status Decode(const Decoder& decoder, KernelContext& ctx) {
  std::vector<int64_t> splits = {0};
  std::vector<int32_t> characters;
  std::vector<int64_t> offsets;
  const bool with_offsets = ctx.num_outputs() == 3;
  for (const String& text : ctx.input(0).flat<String>()) {
    HR_RETURN_IF_ERROR(decoder.Decode(text, [&](int32_t c, int64_t offset) {
      characters.push_back(c);
      if (with_offsets) offsets.push_back(offset);
    }));
    splits.push_back(characters.size());
  }
  HR_ASSIGN_OR_RETURN(ctx.output(0),
                      IndexTensor(ctx.node().output(0).spec.dtype,
                                  {std::ssize(splits)}, splits));
  ctx.set_output(1, Tensor::Vector<int32_t>(characters));
  if (with_offsets) ctx.set_output(2, Tensor::Vector<int64_t>(offsets));
  return absl::OkStatus();
}

void DecodesToRows(OpBuilder& op) {
  op.With(Decodes)
      .Attr("Tsplits: index = int64")
      .Shape([](InferenceContext& c) {
        c.set_output(0, {AddDims(c.input(0).num_elements(), 1)});
        for (int i = 1; i < c.num_outputs(); ++i) {
          c.set_output(i, {kUnknownDim});
        }
        return absl::OkStatus();
      })
      .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
        HR_ASSIGN_OR_RETURN(const Decoder decoder, Decoder::Of(node));
        return [decoder](KernelContext& ctx) { return Decode(decoder, ctx); };
      });
}

HR_REGISTER_OP(
    "UnicodeDecode(input: string) -> (row_splits: Tsplits, char_values: int32)")
    .With(DecodesToRows)
    .Batching(batching::RowOfString<1, 0>);

HR_REGISTER_OP(
    "UnicodeDecodeWithOffsets(input: string) -> (row_splits: Tsplits, "
    "char_values: int32, char_to_byte_starts: int64)")
    .With(DecodesToRows);

absl::StatusOr<Kernel> MakeTranscode(const Node& node) {
  HR_ASSIGN_OR_RETURN(const Decoder decoder, Decoder::Of(node));
  HR_ASSIGN_OR_RETURN(const Encoding encoding,
                      EncodingFromName(node.attr("output_encoding").s()));
  return [decoder, encoding](KernelContext& ctx) {
    std::string buffer;
    return MapElements<String>(ctx, [&](const String& text, String& out) {
      buffer.clear();
      HR_RETURN_IF_ERROR(decoder.Decode(text, [&](int32_t c, int64_t) {
        AppendCharacter(c, encoding, buffer);
      }));
      out = String(buffer);
      return absl::OkStatus();
    });
  };
}

HR_REGISTER_OP("UnicodeTranscode(input: string) -> (output: string)")
    .With(Decodes)
    .With(Encodes)
    .Traits(kElementwise)
    .Shape(UnchangedShape)
    .Factory(MakeTranscode);

absl::Status Encode(Encoding encoding, const ErrorPolicy& policy,
                    KernelContext& ctx) {
  const absl::Span<const int32_t> characters = ctx.input(0).flat<int32_t>();
  HR_ASSIGN_OR_RETURN(const RowSplits splits,
                      RowSplits::Of(ctx.input(1), characters.size()));
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  std::string buffer;
  for (int64_t row = 0; row < out->size(); ++row) {
    buffer.clear();
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      if (IsScalarValue(characters[i])) {
        AppendCharacter(characters[i], encoding, buffer);
      } else if (policy.strict) {
        return InvalidArgument(characters[i], " is not a Unicode character");
      } else if (!policy.ignore) {
        AppendCharacter(policy.replacement, encoding, buffer);
      }
    }
    out->mutable_flat<String>()[row] = String(buffer);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "UnicodeEncode(input_values: int32, input_splits: Tsplits) -> "
    "(output: string)")
    .With(HandlesErrors)
    .With(Encodes)
    .Attr("Tsplits: index = int64")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorShape splits, c.WithRank(1, 1));
      c.set_output(0, {splits.dim(0) > 0 ? splits.dim(0) - 1 : kUnknownDim});
      return c.WithRank(0, 1).status();
    })
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      HR_ASSIGN_OR_RETURN(const ErrorPolicy policy, ErrorPolicy::Of(node));
      HR_ASSIGN_OR_RETURN(const Encoding encoding,
                          EncodingFromName(node.attr("output_encoding").s()));
      return [=](KernelContext& ctx) { return Encode(encoding, policy, ctx); };
    });

}  // namespace
}  // namespace headrace
