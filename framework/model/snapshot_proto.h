// Snapshots as protos, so that a pipeline's tuning can be replayed elsewhere.

#ifndef HEADRACE_FRAMEWORK_MODEL_SNAPSHOT_PROTO_H_
#define HEADRACE_FRAMEWORK_MODEL_SNAPSHOT_PROTO_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/model/snapshot.h"
#include "headrace/framework/proto/model.pb.h"

namespace headrace::model {

// The version of the stored format that this release writes.
inline constexpr int kSnapshotFormat = 1;

struct StoredSnapshot {
  Snapshot snapshot;
  Budgets budgets;
};

proto::ModelSnapshot EncodeSnapshot(const StoredSnapshot& stored);

// Checks everything that the solvers rely on.
absl::StatusOr<StoredSnapshot> DecodeSnapshot(std::string_view bytes);

// `name`, escaped unless it is the valid UTF-8 that a proto's string must be.
std::string AsText(const std::string& name);

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_SNAPSHOT_PROTO_H_
