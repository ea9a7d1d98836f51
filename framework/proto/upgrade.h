#ifndef HEADRACE_FRAMEWORK_PROTO_UPGRADE_H_
#define HEADRACE_FRAMEWORK_PROTO_UPGRADE_H_

#include "headrace/framework/proto/graph.pb.h"

namespace headrace {

// Restates what TensorFlow writes in ways that have no counterpart here. What
// is malformed is left for the importer to report.
void UpgradeGraph(proto::GraphDef& graph);

// Replaces the ops of ours that a graph of format 1 may hold, each of which
// stood for several stages, with those stages.
void SplitFusedOps(proto::GraphDef& graph);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PROTO_UPGRADE_H_
