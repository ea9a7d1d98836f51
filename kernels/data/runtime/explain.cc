#include "headrace/kernels/data/runtime/explain.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "headrace/framework/text/conventions.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/optimizers/data/meta_optimizer.h"
#include "headrace/kernels/data/runtime/plan.h"

namespace headrace {
namespace {

constexpr size_t kMaxNotes = 6;  // Of each pass.

std::string Indented(const Output& graph) {
  return "  " +
         absl::StrReplaceAll(PrintGraph(graph, {.multiline = true,
                                                .max_values = 8,
                                                .max_function_lines = 12}),
                             {{"\n", "\n  "}});
}

// Users' text stays text: no quote ends the label, and Graphviz expands neither
// escapes nor entities in it.
std::string Label(const std::vector<std::string>& lines) {
  return absl::StrJoin(
      lines, "\\n", [](std::string* out, std::string_view line) {
        *out += absl::StrReplaceAll(
            absl::CHexEscape(line),
            {{"\\\"", "\\\""}, {"\\", "\\\\"}, {"&", "&amp;"}});
      });
}

std::vector<std::string> Describe(const Node& stage) {
  std::vector<std::string> lines = {text::ShortName(stage.op())};
  if (StageName(stage) != stage.op().name) lines.push_back(StageName(stage));
  for (const ArgDef& arg : stage.op().inputs) {
    if (const auto value = grappler::ConstantArgument(stage, arg.name);
        value && !arg.is_list()) {
      lines.push_back(absl::StrCat(arg.name, " = ", *value));
    }
  }
  return lines;
}

void Draw(std::string_view title, std::string_view prefix, const Output& graph,
          std::string& dot) {
  absl::StrAppendFormat(&dot, "  subgraph cluster_%s {\n    label=\"%s\";\n",
                        prefix, title);
  absl::flat_hash_map<const Node*, std::string> ids;
  for (const NodePtr& node : SortedNodes({graph.node})) {
    if (!node->op().Is(kDataset)) continue;
    const std::string id = absl::StrCat(prefix, ids.size());
    ids[node.get()] = id;
    absl::StrAppendFormat(&dot, "    %s [label=\"%s\"%s];\n", id,
                          Label(Describe(*node)),
                          node->op().Is(kAsync) ? ", style=filled" : "");
    for (const Output& input : node->inputs()) {
      if (const auto from = ids.find(input.node.get()); from != ids.end()) {
        absl::StrAppendFormat(&dot, "    %s -> %s;\n", from->second, id);
      }
    }
  }
  dot += "  }\n";
}

}  // namespace

absl::StatusOr<std::string> Explain(const Output& dataset) {
  HR_ASSIGN_OR_RETURN(const Plan plan,
                      PlanPipeline(dataset, {.take_notes = true}));
  std::string text =
      absl::StrCat("As written:\n", Indented(dataset), "\n\nAs it runs:\n",
                   Indented(plan.graph), "\n\nPasses:\n");
  std::vector<std::string_view> idle;
  for (const grappler::PassReport& report : plan.reports) {
    if (report.changes == 0 && report.notes.empty()) {
      idle.push_back(report.name);
      continue;
    }
    absl::StrAppendFormat(&text, "  %s: %s, %.3f ms\n", report.name,
                          report.changes == 0 ? "no change"
                          : report.changes == 1
                              ? "1 change"
                              : absl::StrCat(report.changes, " changes"),
                          report.nanos / 1e6);
    const size_t shown = std::min(report.notes.size(), kMaxNotes);
    for (size_t i = 0; i < shown; ++i)
      absl::StrAppend(&text, "    ", report.notes[i], "\n");
    if (shown < report.notes.size()) {
      absl::StrAppend(&text, "    and ", report.notes.size() - shown,
                      " more\n");
    }
  }
  std::vector<std::string_view> off;
  for (const grappler::Pass* pass : grappler::OrderedPasses()) {
    if (std::ranges::count(plan.reports, pass->name,
                           &grappler::PassReport::name) == 0) {
      off.push_back(pass->name);
    }
  }
  return absl::StrCat(text, "\nNothing matches: ", absl::StrJoin(idle, ", "),
                      "\nOff: ", absl::StrJoin(off, ", "), "\n");
}

absl::StatusOr<std::string> ExplainAsGraphviz(const Output& dataset) {
  HR_ASSIGN_OR_RETURN(const Plan plan, PlanPipeline(dataset, {}));
  std::string dot = "digraph pipeline {\n  node [shape=box];\n";
  Draw("As written", "written", dataset, dot);
  Draw("As it runs", "runs", plan.graph, dot);
  return dot + "}\n";
}

}  // namespace headrace
