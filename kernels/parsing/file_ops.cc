// Ops on whole files.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "headrace/framework/io/atomic_file.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/io/patterns.h"
#include "headrace/framework/kernel_sources.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/warnings.h"

namespace headrace {
namespace {

absl::Status ScalarsOnly(InferenceContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    HR_RETURN_IF_ERROR(c.WithRank(i, 0).status());
  }
  return ScalarShape(c);
}

absl::Status ReadFile(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const String& path = ctx.input(0).scalar<String>();
  const WaitingFor waiting(ctx.call().cancellation);
  SourceLog::NoteFile(SourcesOf(ctx), path);
  HR_ASSIGN_OR_RETURN(String contents, ReadWholeFile(path));
  if (Origin* origin = ctx.call().origin) *origin = {.file = path};
  ctx.output(0).SetScalar(std::move(contents));
  return absl::OkStatus();
}

HR_REGISTER_OP("ReadFile(filename: string) -> (contents: string)")
    .Traits(kExternal)
    .Shape(ScalarsOnly)
    .Compute(ReadFile);

absl::Status WriteFile(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const std::string_view path = ctx.input(0).scalar<String>();
  const WaitingFor waiting(ctx.call().cancellation);
  // If this fails, so does opening the file, with a better message.
  MakeDirectories(DirectoryOf(path)).IgnoreError();
  HR_ASSIGN_OR_RETURN(std::unique_ptr<WritableFile> file, OpenForWriting(path));
  HR_RETURN_IF_ERROR(file->Append(ctx.input(1).scalar<String>()));
  return file->Close();
}

HR_REGISTER_OP("WriteFile(filename: string, contents: string) -> ()")
    .Traits(kSideEffect)
    .Shape(ScalarsOnly)
    .Compute(WriteFile);

absl::Status MatchingFiles(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const WaitingFor waiting(ctx.call().cancellation);
  std::vector<String> paths;
  std::vector<std::string_view> unmatched;
  for (const String& pattern : ctx.input(0).flat<String>()) {
    HR_ASSIGN_OR_RETURN(const std::vector<std::string> matches,
                        MatchFiles(pattern));
    SourceLog::NotePattern(SourcesOf(ctx), pattern, matches);
    for (const std::string& match : matches) paths.emplace_back(match);
    if (matches.empty()) unmatched.push_back(pattern);
  }
  // An empty result speaks for itself, but one that is too short does not.
  if (!paths.empty() && !unmatched.empty()) {
    constexpr size_t kShown = 5;
    WarnOnce(absl::StrCat(
        "No files match ", unmatched.size(), " of the ", ctx.input(0).size(),
        " patterns: ",
        absl::StrJoin(absl::MakeSpan(unmatched).subspan(0, kShown), ", "),
        unmatched.size() > kShown ? ", ..." : ""));
  }
  std::ranges::sort(paths);
  ctx.set_output(0, Tensor::Vector<String>(paths));
  return absl::OkStatus();
}

HR_REGISTER_OP("MatchingFiles(pattern: string) -> (filenames: string)")
    .Traits(kExternal)
    .Shape([](InferenceContext& c) {
      c.set_output(0, {kUnknownDim});
      return c.WithRankAtMost(0, 1).status();
    })
    .Compute(MatchingFiles);

}  // namespace
}  // namespace headrace
