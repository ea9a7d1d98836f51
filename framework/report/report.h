// An account of where a pipeline's time goes. model.proto describes it.

#ifndef HEADRACE_FRAMEWORK_REPORT_REPORT_H_
#define HEADRACE_FRAMEWORK_REPORT_REPORT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/proto/model.pb.h"

namespace headrace {

// A table, then the bottleneck and the advice.
std::string ReportAsText(const proto::Report& report);
// Everything but the spans and the snapshot.
std::string ReportAsJson(const proto::Report& report);
// A page that needs nothing else, with the pipeline drawn and its tuning.
std::string ReportAsHtml(const proto::Report& report);
// The spans and the tuned values in the JSON format that Perfetto opens.
std::string ReportAsTrace(const proto::Report& report);

// By the name "text", "json", "html" or "trace". "snapshot" gives the stored
// form of the model's snapshot.
absl::StatusOr<std::string> FormatReport(const proto::Report& report,
                                         std::string_view format);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_REPORT_REPORT_H_
