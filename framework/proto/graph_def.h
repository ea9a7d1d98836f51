// Graphs as GraphDefs, the form in which they are stored and exchanged.

#ifndef HEADRACE_FRAMEWORK_PROTO_GRAPH_DEF_H_
#define HEADRACE_FRAMEWORK_PROTO_GRAPH_DEF_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// The version of the stored format that this release writes.
inline constexpr int kGraphFormat = 1;

// Notes on a loaded node: its name and device in the GraphDef.
inline constexpr std::string_view kNameAttr = "_name";
inline constexpr std::string_view kDeviceAttr = "_device";

enum class GraphEncoding { kBinary, kProtoText };

// Loads what the graph's `_Retval` needs. An unknown op, a repeated name, a
// missing input or a cycle is an error that names the node.
absl::StatusOr<Output> ImportGraph(
    std::string_view bytes, GraphEncoding encoding = GraphEncoding::kBinary);

// Equal graphs give equal bytes. Fails if the graph holds a callback.
absl::StatusOr<std::string> ExportGraph(
    const Output& graph, GraphEncoding encoding = GraphEncoding::kBinary);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PROTO_GRAPH_DEF_H_
