// Ops that check values or show them.

#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/control/batching_rules.h"

namespace headrace {
namespace {

// The inputs after the first, each in brackets, with up to `summarize` values.
std::string DescribeData(const KernelContext& ctx) {
  const int64_t limit = ctx.attr("summarize").i();
  std::string text;
  for (const Tensor* value : ctx.inputs().subspan(1)) {
    if (!text.empty()) text += ' ';
    if (value->rank() > 0) {
      text += SummarizeValues(*value, limit < 0 ? value->size() : limit);
    } else if (value->dtype() == DataType::kString) {
      absl::StrAppend(&text, "[", std::string_view(value->scalar<String>()),
                      "]");
    } else {
      absl::StrAppend(&text, "[", SummarizeValues(*value), "]");
    }
  }
  return text;
}

HR_REGISTER_OP("Assert(condition: bool, data: [T]) -> ()")
    .Attr("summarize: int = 3")
    .Traits(kCheck)
    .Batching(batching::Assert)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const bool holds, ctx.ScalarInput<bool>(0));
      if (holds) return absl::OkStatus();
      return InvalidArgument("assertion failed: ", DescribeData(ctx));
    });

absl::Status CheckNumerics(KernelContext& ctx) {
  const Tensor& input = ctx.input(0);
  ctx.set_output(0, input);
  return Dispatch<kFloatTypes>(input.dtype(), [&]<typename T>() {
    bool nan = false;
    bool inf = false;
    for (const T value : input.flat<T>()) {
      nan |= std::isnan(static_cast<ComputeType<T>>(value));
      inf |= std::isinf(static_cast<ComputeType<T>>(value));
    }
    if (!nan && !inf) return absl::OkStatus();
    return InvalidArgument(ctx.attr("message").s(), " : Tensor had ",
                           inf ? "Inf" : "", inf && nan ? " and " : "",
                           nan ? "NaN" : "", " values");
  });
}

HR_REGISTER_OP("CheckNumerics(tensor: T) -> (output: T)")
    .Attr("T: floating")
    .Attr("message: string")
    .Traits(kCheck | kKeepsElements)
    .Shape(UnchangedShape)
    .Batching(batching::EachEntry<0>)
    .Compute(CheckNumerics);

// One write, so that the lines of parallel calls do not mix.
bool Write(std::string_view text, std::FILE* file) {
  return std::fwrite(text.data(), 1, text.size(), file) == text.size() &&
         std::fflush(file) == 0;
}

absl::Status AppendToFile(const std::string& path, std::string_view text) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      std::fopen(path.c_str(), "ae"), &std::fclose);
  if (file != nullptr && Write(text, file.get())) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot append to ", path));
}

absl::Status PrintV2(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const String message, ctx.ScalarInput<String>(0));
  const std::string text =
      absl::StrCat(std::string_view(message), ctx.attr("end").s());
  std::string_view stream = ctx.attr("output_stream").s();
  if (absl::ConsumePrefix(&stream, "file://")) {
    return AppendToFile(std::string(stream), text);
  }
  if (stream != "stdout" && stream != "stderr" && !stream.starts_with("log(")) {
    return InvalidArgument("output_stream must be 'stdout', 'stderr' or ",
                           "'file://...', not '", stream, "'");
  }
  // A closed terminal is no reason to stop a pipeline.
  Write(text, stream == "stdout" ? stdout : stderr);
  return absl::OkStatus();
}

HR_REGISTER_OP("PrintV2(input: string) -> ()")
    .Traits(kWriteOnly)
    .Attr("output_stream: string = 'stderr'")
    .Attr("end: string = '\n'")
    .Traits(kSideEffect)
    .Compute(PrintV2);

HR_REGISTER_OP("Print(input: T, data: [U]) -> (output: T)")
    .Attr("message: string = ''")
    .Attr("first_n: int = -1")
    .Attr("summarize: int = 3")
    .Traits(kSideEffect | kKeepsElements)
    .Shape(UnchangedShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [first_n = node.attr("first_n").i(),
              calls = std::make_unique<std::atomic<int64_t>>(0)](
                 KernelContext& ctx) {
        ctx.set_output(0, ctx.input(0));
        if (first_n < 0 || calls->fetch_add(1) < first_n) {
          Write(absl::StrCat(ctx.attr("message").s(), DescribeData(ctx), "\n"),
                stderr);
        }
        return absl::OkStatus();
      };
    });

}  // namespace
}  // namespace headrace
