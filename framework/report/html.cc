// ReportAsHtml. The page has no script and loads nothing.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "headrace/framework/report/report.h"
#include "headrace/framework/report/table.h"

namespace headrace {
namespace {

using Stage = proto::Report::Stage;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>headrace report</title>
<style>
:root { color-scheme: light dark; --line: #8886; --ink: #2b6cb0; --alarm: #dd6b20 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 84em; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.15em; margin-top: 1.6em }
p { margin: .2em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid var(--line); white-space: nowrap }
:is(th, td):is(:first-child, :last-child) { text-align: left }
td:is(:first-child, :last-child) { white-space: normal; min-width: 12em }
.wide { overflow-x: auto }
svg { font-size: 12px; fill: currentColor }
.box { fill: none; stroke: var(--line); stroke-width: 1.5 }
.queue { stroke: var(--ink) }
.limit { stroke: var(--alarm); stroke-width: 3 }
.bar { fill: var(--ink) }
.edge { fill: none; stroke: var(--line); stroke-width: 1.5 }
.curve { fill: none; stroke: var(--ink); stroke-width: 2 }
</style>
<h1>Input pipeline</h1>
)";

std::string Escape(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// Cuts between characters.
std::string Shortened(std::string text, size_t most) {
  if (text.size() <= most) return text;
  while ((text[most] & 0xc0) == 0x80) --most;
  return text.substr(0, most) + "…";
}

std::string Table(const std::vector<std::vector<std::string>>& rows) {
  std::string html = "<div class=\"wide\"><table>\n";
  std::string_view cell = "th";
  for (const std::vector<std::string>& row : rows) {
    html += "<tr>";
    for (const std::string& text : row) {
      absl::StrAppend(&html, "<", cell, ">", Escape(text), "</", cell, ">");
    }
    html += "</tr>\n";
    cell = "td";
  }
  return html + "</table></div>\n";
}

// Sources at the top, and each further input in a column of its own.
std::string Drawing(const proto::Report& report) {
  constexpr int kWidth = 340, kHeight = 58, kStepX = 360, kStepY = 78;
  const int count = report.stages_size();
  std::vector<int> depth(count), column(count), columns(count, 0), next(count);
  for (int i = count - 1; i >= 0; --i) {
    columns[i] = std::max(columns[i], 1);
    if (const int to = report.stages(i).consumer(); to >= 0 && to < i)
      columns[to] += columns[i];
  }
  for (int i = 0; i < count; ++i) {
    if (const int to = report.stages(i).consumer(); to >= 0 && to < i) {
      depth[i] = depth[to] + 1;
      column[i] = next[to];
      next[to] += columns[i];
    }
    next[i] = column[i];
  }
  const int deepest = count == 0 ? 0 : std::ranges::max(depth);
  const auto x = [&](int i) { return column[i] * kStepX + 2; };
  const auto y = [&](int i) { return (deepest - depth[i]) * kStepY + 2; };
  std::string svg = absl::StrFormat(
      R"(<svg width="%d" height="%d" role="img" aria-label="The stages">)",
      (count == 0 ? 0 : columns[0]) * kStepX, (deepest + 1) * kStepY);
  for (int i = 0; i < count; ++i) {
    const Stage& stage = report.stages(i);
    if (const int to = stage.consumer(); to >= 0 && to < i) {
      absl::StrAppendFormat(
          &svg, R"(<path class="edge" d="M%d %dv8H%dv12m-4 -6l4 6l4 -6"/>)",
          x(i) + kWidth / 2, y(i) + kHeight, x(to) + kWidth / 2);
    }
    absl::StrAppendFormat(
        &svg,
        R"svg(<g transform="translate(%d %d)"><rect class="box%s" width="%d" height="%d" rx="6"/>)svg"
        R"(<text x="10" y="17" font-weight="bold">%s</text><text x="%d" y="17" text-anchor="end">%s/s</text>)"
        R"(<text x="10" y="34">%s</text><rect class="bar" x="10" y="43" width="%.1f" height="6"/>)"
        R"(<text x="%d" y="50" text-anchor="end">%s CPU</text></g>)"
        "\n",
        x(i), y(i),
        i == report.bottleneck_stage() ? " limit"
        : stage.asynchronous()         ? " queue"
                                       : "",
        kWidth, kHeight, Escape(Shortened(stage.title(), 40)), kWidth - 10,
        report::Count(stage.elements_per_second()),
        Escape(Shortened(report::Settings(stage), 52)),
        stage.cpu_share() * (kWidth - 90), kWidth - 10,
        report::Percent(stage.cpu_share()));
  }
  return svg + "</svg>";
}

std::string Chart(const proto::Report& report, std::string_view title,
                  const std::vector<double>& values,
                  std::string (*label)(double)) {
  constexpr double kLeft = 62, kTop = 26, kWidth = 290, kHeight = 96;
  const double top = std::max(1e-9, std::ranges::max(values));
  const double end =
      std::max(1e-9, report.moments(report.moments_size() - 1).seconds());
  std::string path;
  for (size_t i = 0; i < values.size(); ++i) {
    absl::StrAppendFormat(&path, "%c%.1f%c%.1f", i == 0 ? 'M' : 'H',
                          kLeft + kWidth * report.moments(i).seconds() / end,
                          i == 0 ? ' ' : 'V',
                          kTop + kHeight * (1 - values[i] / top));
  }
  return absl::StrFormat(
      R"(<svg width="370" height="156" role="img"><text y="14" font-weight="bold">%s</text>)"
      R"(<path class="edge" d="M62 26v96h290"/><path class="curve" d="%s"/><g text-anchor="end">)"
      R"(<text x="57" y="32">%s</text><text x="57" y="125">0</text><text x="352" y="138">%s</text></g></svg>)"
      "\n",
      Escape(Shortened(std::string(title), 50)), path, label(top),
      report::Duration(end * 1e9));
}

std::string Charts(const proto::Report& report) {
  if (report.moments_size() < 2)
    return "<p>The run was too short to be tuned.</p>";
  std::vector<double> rates, bytes;
  for (const proto::Report::Moment& moment : report.moments()) {
    rates.push_back(moment.elements_per_second());
    bytes.push_back(moment.buffered_bytes());
  }
  std::string html =
      Chart(report, "Elements per second", rates, report::Count) +
      Chart(report, "Buffered", bytes, report::Bytes);
  for (const Stage& stage : report.stages()) {
    for (const proto::Report::Parameter& parameter : stage.parameters()) {
      if (parameter.history_size() != report.moments_size()) continue;
      html += Chart(report, parameter.name() + " of " + stage.title(),
                    {parameter.history().begin(), parameter.history().end()},
                    report::Count);
    }
  }
  return html;
}

}  // namespace

std::string ReportAsHtml(const proto::Report& report) {
  std::string html(kHead);
  for (const std::string& line : report::Summary(report))
    absl::StrAppend(&html, "<p>", Escape(line), "</p>\n");
  html += "<ul>";
  for (const std::string& advice : report.advice())
    absl::StrAppend(&html, "<li>", Escape(advice), "</li>\n");
  absl::StrAppend(&html, "</ul>\n<h2>Stages</h2>\n",
                  Table(report::StageTable(report)));
  if (!report.ops().empty()) {
    absl::StrAppend(&html, "<h2>Costliest ops</h2>\n",
                    Table(report::OpTable(report)));
  }
  return absl::StrCat(html, "<h2>Tuning over time</h2>\n", Charts(report),
                      "\n<h2>Pipeline</h2>\n<p>Blue stages work ahead on other "
                      "threads. The orange one is the "
                      "bottleneck.</p>\n<div class=\"wide\">",
                      Drawing(report), "</div>\n</html>\n");
}

}  // namespace headrace
