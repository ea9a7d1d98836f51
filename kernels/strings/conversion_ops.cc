// Numbers as text, and text as numbers.

#include <cmath>
#include <limits>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/parsing/text.h"
#include "headrace/kernels/strings/elementwise.h"

namespace headrace {
namespace {

constexpr TypeSet kPrintableTypes = kPlainTypes | TypesOf(DataType::kString);

absl::Status StringToNumber(KernelContext& ctx) {
  constexpr TypeSet kTypes =
      kIndexTypes | TypesOf(DataType::kFloat32, DataType::kFloat64,
                            DataType::kUint32, DataType::kUint64);
  const DataType dtype = ctx.node().output(0).spec.dtype;
  return Dispatch<kTypes>(dtype, [&]<typename T>() {
    return MapElements<T>(ctx, [&](const String& text, T& out) {
      if (ParseNumber(text, out)) return absl::OkStatus();
      return InvalidArgument(Quoted(text), " is not a valid ", dtype);
    });
  });
}

HR_REGISTER_OP("StringToNumber(string_tensor: string) -> (output: out_type)")
    .Attr("out_type: {float32, float64, index, uint32, uint64} = float32")
    .Traits(kElementwise)
    .Shape(UnchangedShape)
    .Compute(StringToNumber);

// The printf conversion that AsString's attributes describe.
absl::StatusOr<std::string> Conversion(const Node& node) {
  constexpr int64_t kMaxDigits = 1 << 16;
  const DataType dtype = node.input(0).dtype();
  const int64_t width = node.attr("width").i();
  const int64_t precision = node.attr("precision").i();
  const bool scientific = node.attr("scientific").b();
  const bool shortest = node.attr("shortest").b();
  const std::string& fill = node.attr("fill").s();
  const bool fractional = IsIn(dtype, kFloatTypes | kComplexTypes);
  if (!fractional && (scientific || shortest || precision >= 0)) {
    return InvalidArgument(
        "precision, scientific and shortest are for floats, "
        "not for ",
        dtype);
  }
  if (scientific && shortest) {
    return InvalidArgument("scientific and shortest exclude each other");
  }
  if (fill.size() > 1 || fill.find_first_not_of(" +-0#") != fill.npos) {
    return InvalidArgument(
        "fill must be one of ' ', '+', '-', '0' and '#', "
        "not '",
        fill, "'");
  }
  if (width > kMaxDigits || precision > kMaxDigits) {
    return InvalidArgument("width and precision must be at most ", kMaxDigits,
                           ", not ", width, " and ", precision);
  }
  std::string format = absl::StrCat("%", fill);
  if (width > 0) absl::StrAppend(&format, width);
  if (precision >= 0) absl::StrAppend(&format, ".", precision);
  if (fractional) return format + (scientific ? "e" : shortest ? "g" : "f");
  if (dtype == DataType::kString) return format + "s";
  return format + (IsIn(dtype, kUnsignedTypes) ? "u" : "d");
}

// Abseil flushes in a destructor, where a lack of memory would end the process.
class TextSink {
 public:
  std::string Finish() {
    if (lacks_memory_) throw std::bad_alloc();
    return std::move(text_);
  }

 private:
  friend void AbslFormatFlush(TextSink* sink, std::string_view part) {
    try {
      sink->text_.append(part);
    } catch (const std::bad_alloc&) {
      sink->lacks_memory_ = true;
    }
  }

  std::string text_;
  bool lacks_memory_ = false;
};

template <typename T>
std::string WithDigits(T value, int digits) {
  TextSink text;
  absl::Format(&text, "%.*g", digits, value);
  return text.Finish();
}

template <typename T>
std::string Printed(const T& value, const absl::UntypedFormatSpec& format) {
  if constexpr (IsIn(kDataTypeOf<T>, kComplexTypes)) {
    return absl::StrCat("(", Printed(value.real(), format), ",",
                        Printed(value.imag(), format), ")");
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, String>) {
    return Printed(value.view(), format);
  } else if constexpr (IsIn(kDataTypeOf<T>, kHalfTypes)) {
    return Printed(float{value}, format);
  } else {
    TextSink text;
    // Conversion() gives only formats that suit the type.
    (void)absl::FormatUntyped(&text, format, {absl::FormatArg(value)});
    return text.Finish();
  }
}

absl::StatusOr<Kernel> MakeAsString(const Node& node) {
  HR_ASSIGN_OR_RETURN(const std::string conversion, Conversion(node));
  return [conversion](KernelContext& ctx) {
    const absl::UntypedFormatSpec format(conversion);
    return Dispatch<kPrintableTypes>(ctx.input(0).dtype(), [&]<typename T>() {
      return MapElements<String, T>(ctx, [&](const T& value, String& out) {
        out = String(Printed(value, format));
      });
    });
  };
}

HR_REGISTER_OP("AsString(input: T) -> (output: string)")
    .Attr("T: {plain, string}")
    .Attr("precision: int = -1")
    .Attr("scientific: bool = false")
    .Attr("shortest: bool = false")
    .Attr("width: int = -1")
    .Attr("fill: string = ''")
    .Traits(kElementwise)
    .Shape(UnchangedShape)
    .Factory(MakeAsString);

// Floats get as many digits as it takes to read them back.
template <typename T>
std::string Shown(const T& value) {
  if constexpr (IsIn(kDataTypeOf<T>, kComplexTypes)) {
    return absl::StrCat("(", Shown(value.real()), ",", Shown(value.imag()),
                        ")");
  } else if constexpr (std::is_same_v<T, String>) {
    return absl::StrCat("\"", absl::Utf8SafeCEscape(value), "\"");
  } else if constexpr (IsIn(kDataTypeOf<T>, kHalfTypes)) {
    return Shown(float{value});
  } else if constexpr (std::is_floating_point_v<T>) {
    using Limits = std::numeric_limits<T>;
    std::string text = WithDigits(value, Limits::digits10);
    if (T read; ParseNumber(text, read) && read == value) return text;
    return WithDigits(value, Limits::max_digits10);
  } else {
    return absl::StrCat(+value);
  }
}

// Appends a tensor in NumPy's layout, with at most `edge` entries at either end
// of each dimension. It is within `depth` brackets.
absl::Status AppendSummary(const Tensor& tensor, int64_t edge, int depth,
                           std::string& out) {
  if (tensor.rank() == 0) {
    return Dispatch<kPrintableTypes>(tensor.dtype(), [&]<typename T>() {
      out += Shown(tensor.scalar<T>());
      return absl::OkStatus();
    });
  }
  const std::string gap = std::string(tensor.rank() - 1, '\n') +
                          std::string(tensor.rank() == 1 ? 1 : depth + 1, ' ');
  const int64_t size = tensor.size() == 0 ? 0 : tensor.dim(0);
  out += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) out += gap;
    if (i == edge && size - edge > edge) {
      out += "...";
      i = size - edge - 1;
    } else {
      HR_RETURN_IF_ERROR(AppendSummary(tensor.Row(i), edge, depth + 1, out));
    }
  }
  out += ']';
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeStringFormat(const Node& node) {
  const std::vector<std::string> literals =
      absl::StrSplit(node.attr("template").s(), node.attr("placeholder").s());
  if (literals.size() != node.inputs().size() + 1) {
    return InvalidArgument("the template has ", literals.size() - 1,
                           " placeholders, but there are ",
                           node.inputs().size(), " inputs");
  }
  return [literals, edge = node.attr("summarize").i()](KernelContext& ctx) {
    std::string text = literals[0];
    for (int i = 0; i < ctx.num_inputs(); ++i) {
      HR_RETURN_IF_ERROR(AppendSummary(ctx.input(i), edge, 0, text));
      text += literals[i + 1];
    }
    ctx.output(0).SetScalar(String(text));
    return absl::OkStatus();
  };
}

HR_REGISTER_OP("StringFormat(inputs: [T]) -> (output: string)")
    .Attr("template: string = '%s'")
    .Attr("placeholder: string = '%s'")
    .Attr("summarize: int = 3")
    .Shape(ScalarShape)
    .Factory(MakeStringFormat);

}  // namespace
}  // namespace headrace
