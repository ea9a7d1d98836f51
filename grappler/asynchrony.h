// What passes need to know to add work on other threads, or to take it away.

#ifndef HEADRACE_GRAPPLER_ASYNCHRONY_H_
#define HEADRACE_GRAPPLER_ASYNCHRONY_H_

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"
#include "headrace/grappler/mutable_graph_view.h"

namespace headrace::grappler {

// Whether the node, or one in its functions, changes something that an op could
// read. Printing does not.
bool ChangesState(const Node& node);

// Whether any stage of the graph may be run ahead of its consumer without a
// change in the results. That can fail only where callbacks keep state: two
// stages may share it, and a stage that is cut short and then run again would
// have lost what was read ahead.
bool MayReadAhead(const MutableGraphView& graph);

// The same stage without asynchrony, or an empty Output if it has none or has
// no other form.
absl::StatusOr<Output> MakeSequential(const Node& node);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_ASYNCHRONY_H_
