// The text, JSON and trace forms of a report.

#include "headrace/framework/report/report.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/json/json.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/report/table.h"

namespace headrace {
namespace {

std::string JsonString(std::string_view text) {
  std::string quoted = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\' || absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&quoted, "\\u%04x", c);
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

size_t Characters(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

std::string Aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], Characters(row[i]));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      const std::string padding(widths[i] - Characters(row[i]), ' ');
      absl::StrAppend(&text, i == 0 ? row[i] + padding : padding + row[i],
                      "  ");
    }
    text += row.back();
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  return text;
}

}  // namespace

std::string ReportAsText(const proto::Report& report) {
  std::string text = Aligned(report::StageTable(report));
  if (!report.ops().empty())
    absl::StrAppend(&text, "\n", Aligned(report::OpTable(report)));
  absl::StrAppend(&text, "\n", absl::StrJoin(report::Summary(report), "\n"),
                  "\n");
  for (const std::string& advice : report.advice())
    absl::StrAppend(&text, "- ", advice, "\n");
  // A stage's name must not steer the terminal.
  std::ranges::replace_if(
      text, [](char c) { return c != '\n' && absl::ascii_iscntrl(c); }, '?');
  return text;
}

std::string ReportAsJson(const proto::Report& report) {
  proto::Report brief = report;
  brief.clear_spans();
  brief.clear_snapshot();
  google::protobuf::json::PrintOptions style;
  style.preserve_proto_field_names = true;
  style.always_print_fields_with_no_presence = true;
  std::string json;
  // It fails only on text that is not UTF-8, which Analyze rules out.
  google::protobuf::json::MessageToJsonString(brief, &json, style)
      .IgnoreError();
  return json;
}

std::string ReportAsTrace(const proto::Report& report) {
  std::vector<std::string> events = {
      R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"headrace"}})"};
  for (const proto::Report::Span& span : report.spans()) {
    if (span.stage() < 0 || span.stage() >= report.stages_size()) continue;
    const std::string& stage = report.stages(span.stage()).name();
    events.push_back(absl::StrFormat(
        R"({"ph":"X","pid":1,"tid":%d,"ts":%.3f,"dur":%.3f,"name":%s,"args":{"elements":%d}})",
        span.thread(), span.start_nanos() / 1e3, span.nanos() / 1e3,
        JsonString(span.reading() ? "input of " + stage : stage),
        span.elements()));
  }
  for (int i = 0; i < report.moments_size(); ++i) {
    const proto::Report::Moment& moment = report.moments(i);
    const auto count = [&](std::string_view name, double value) {
      events.push_back(absl::StrFormat(
          R"({"ph":"C","pid":1,"ts":%.3f,"name":%s,"args":{"value":%g}})",
          moment.seconds() * 1e6, JsonString(name), value));
    };
    count("elements per second", moment.elements_per_second());
    count("buffered bytes", moment.buffered_bytes());
    for (int s = 0; s < report.stages_size(); ++s) {
      for (const proto::Report::Parameter& parameter :
           report.stages(s).parameters()) {
        if (i >= parameter.history_size()) continue;
        count(absl::StrCat(s, " ", report.stages(s).name(), ".",
                           parameter.name()),
              parameter.history(i));
      }
    }
  }
  return absl::StrCat("{\"traceEvents\":[\n", absl::StrJoin(events, ",\n"),
                      "\n]}\n");
}

absl::StatusOr<std::string> FormatReport(const proto::Report& report,
                                         std::string_view format) {
  if (format == "text") return ReportAsText(report);
  if (format == "json") return ReportAsJson(report);
  if (format == "html") return ReportAsHtml(report);
  if (format == "trace") return ReportAsTrace(report);
  if (format == "snapshot") return report.snapshot().SerializeAsString();
  return InvalidArgument(
      "a report's format must be text, json, html, trace or snapshot, not '",
      format, "'");
}

}  // namespace headrace
