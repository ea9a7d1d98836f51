#include "headrace/framework/report/table.h"

#include <cmath>
#include <map>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"

namespace headrace::report {
namespace {

std::string Scaled(double value, double base,
                   absl::Span<const std::string_view> units) {
  for (; units.size() > 1 && value >= 999.5; units.remove_prefix(1))
    value /= base;
  return absl::StrFormat("%.*g%s", value >= 999.5 ? 15 : 3,
                         value >= 999.5 ? std::round(value) : value, units[0]);
}

// The name that the user gave it, with which its title then starts.
const std::string& NameOf(const proto::Report::Stage& stage) {
  return stage.title().starts_with(stage.name() + ": ") ? stage.name()
                                                        : stage.title();
}

}  // namespace

std::string Count(double count) {
  return Scaled(count, 1000, {"", "k", "M", "G"});
}
std::string Duration(double nanos) {
  return Scaled(nanos, 1000, {" ns", " us", " ms", " s"});
}
std::string Bytes(double bytes) {
  return Scaled(bytes, 1024, {" B", " KiB", " MiB", " GiB"});
}
std::string Percent(double share) {
  return absl::StrFormat("%.0f%%", 100 * share);
}

std::string Settings(const proto::Report::Stage& stage) {
  std::vector<std::string> parts;
  for (const proto::Report::Parameter& parameter : stage.parameters()) {
    parts.push_back(absl::StrFormat("%s %.0f%s", parameter.name(),
                                    parameter.value(),
                                    parameter.tuned() ? " (tuned)" : ""));
  }
  if (stage.runs_inline()) parts.emplace_back("runs inline");
  return absl::StrJoin(parts, ", ");
}

std::vector<std::vector<std::string>> StageTable(const proto::Report& report) {
  std::vector<std::vector<std::string>> rows = {
      {"Stage", "Per second", "CPU each", "CPU share", "Blocked", "GIL wait",
       "Starved", "Full", "Buffered", "Settings"}};
  const auto unless_zero = [](double nanos) {
    return nanos < 0.5 ? "-" : Duration(nanos);
  };
  for (const proto::Report::Stage& stage : report.stages()) {
    const bool queues = stage.asynchronous();
    rows.push_back(
        {stage.title(), Count(stage.elements_per_second()),
         unless_zero(stage.cpu_nanos()), Percent(stage.cpu_share()),
         unless_zero(stage.blocked_nanos()), unless_zero(stage.gil_nanos()),
         queues ? Percent(stage.starved()) : "-",
         queues ? Percent(stage.stalled()) : "-",
         stage.buffered_bytes() > 0 ? Bytes(stage.buffered_bytes()) : "-",
         Settings(stage)});
  }
  return rows;
}

std::vector<std::vector<std::string>> OpTable(const proto::Report& report) {
  std::vector<std::vector<std::string>> rows = {{"Op", "CPU share", "Stage"}};
  for (const proto::Report::Op& op : report.ops()) {
    rows.push_back({op.title(), Percent(op.cpu_share()),
                    report.stages(op.stage()).title()});
  }
  return rows;
}

std::vector<std::string> Summary(const proto::Report& report) {
  std::vector<std::string> lines = {absl::StrFormat(
      "%.0f elements in %s, %s a second. The consumer waited %s of the time.",
      report.elements(), Duration(report.seconds() * 1e9),
      Count(report.elements_per_second()), Percent(report.consumer_waiting()))};
  for (const proto::Report::Stage& stage : report.stages()) {
    std::map<std::string, std::vector<std::string>> figures;
    for (const proto::Report::Figure& figure : stage.figures()) {
      const double value = figure.value();
      figures[figure.source()].push_back(absl::StrFormat(
          "%s %.*f", figure.name(), value == std::floor(value) ? 0 : 3, value));
    }
    for (const auto& [source, each] : figures) {
      lines.push_back(absl::StrCat(NameOf(stage), source.empty() ? "" : ", ",
                                   source, ": ", absl::StrJoin(each, ", "),
                                   "."));
    }
    if (stage.skipped_errors() == 0) continue;
    lines.push_back(absl::StrFormat("%s skipped %.0f error%s.", NameOf(stage),
                                    stage.skipped_errors(),
                                    stage.skipped_errors() == 1 ? "" : "s"));
  }
  if (report.bottleneck().empty()) return lines;
  lines.push_back(absl::StrFormat(
      "Bottleneck: %s. With no waiting, %d %s could reach %s a second.",
      report.bottleneck(), report.cpu_budget(),
      report.cpu_budget() == 1 ? "CPU" : "CPUs",
      Count(report.attainable_per_second())));
  lines.push_back(absl::StrFormat(
      "Tuned buffers held at most %s of a budget of %s.",
      Bytes(report.peak_buffered_bytes()), Bytes(report.ram_budget())));
  lines.push_back(absl::StrFormat(
      "All large tensors of the process took at most %s. They take %s now, and "
      "%s more is kept for reuse.",
      Bytes(report.peak_tensor_bytes()), Bytes(report.tensor_bytes()),
      Bytes(report.reusable_bytes())));
  return lines;
}

}  // namespace headrace::report
