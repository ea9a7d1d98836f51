// Graphs: a GraphDef, binary or as text, and the text form. Loading infers
// shapes and folds constants, but nothing that was loaded is run.

#include <string>

#include "absl/log/absl_check.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {

bool FuzzGraph(std::string_view input) {
  const uint8_t choice = TakeChoice(input) % 3;
  const absl::StatusOr<Output> graph =
      choice == 0 ? ParseGraph(input)
                  : ImportGraph(input, choice == 1 ? GraphEncoding::kBinary
                                                   : GraphEncoding::kProtoText);
  if (!graph.ok()) return false;
  ABSL_CHECK(!PrintGraph(*graph).empty());
  // What was loaded is a graph in good form, so its export is worth loading
  // too.
  const absl::StatusOr<std::string> bytes = ExportGraph(*graph);
  return bytes.ok() && ImportGraph(*bytes).ok();
}

}  // namespace headrace::fuzz
