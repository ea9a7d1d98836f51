#include "headrace/framework/model/snapshot_proto.h"

#include <algorithm>
#include <string>

#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/model/cost_model.h"
#include "utf8proc.h"

namespace headrace::model {
namespace {

// Above what any pipeline has, and low enough for every solver to be quick.
constexpr int kMaxStages = 10'000;
constexpr int64_t kMaxTunableValue = 1 << 20;
constexpr double kMaxFigure = 1e18;

#define HR_FOR_EACH_FIGURE(X) \
  X(ratio)                    \
  X(elements)                 \
  X(rate)                     \
  X(cpu_nanos)                \
  X(callback_nanos)           \
  X(blocked_nanos)            \
  X(lock_nanos)               \
  X(copies)                   \
  X(run_size) X(bytes) X(starved) X(stalled) X(low_water) X(pending_bytes)

bool IsUtf8(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  return utf8proc_decompose(bytes, std::ssize(text), nullptr, 0, {}) >= 0;
}

bool IsFigure(double value) { return value >= 0 && value <= kMaxFigure; }

}  // namespace

std::string AsText(const std::string& name) {
  return IsUtf8(name) ? name : absl::CHexEscape(name);
}

proto::ModelSnapshot EncodeSnapshot(const StoredSnapshot& stored) {
  proto::ModelSnapshot proto;
  proto.set_format(kSnapshotFormat);
  proto.set_consumer_nanos(stored.snapshot.consumer_nanos);
  proto.set_cpus(stored.budgets.cpus);
  proto.set_ram_bytes(stored.budgets.ram_bytes);
  for (const StageSnapshot& stage : stored.snapshot.stages) {
    proto::ModelSnapshot::Stage& out = *proto.add_stages();
    out.set_name(AsText(stage.name));
    out.set_kind(static_cast<int>(stage.kind));
    out.set_consumer(stage.consumer);
    out.set_parallelism(stage.parallelism);
    out.set_buffer_size(stage.buffer_size);
#define HR_ENCODE(field) out.set_##field(stage.field);
    HR_FOR_EACH_FIGURE(HR_ENCODE)
#undef HR_ENCODE
  }
  for (const ParameterSnapshot& parameter : stored.snapshot.parameters) {
    proto::ModelSnapshot::Parameter& out = *proto.add_parameters();
    out.set_name(AsText(parameter.name));
    out.set_value(parameter.value);
    out.set_min(parameter.min);
    out.set_max(parameter.max);
    out.set_tunable(parameter.tunable);
    out.set_stage(parameter.stage);
  }
  return proto;
}

absl::StatusOr<StoredSnapshot> DecodeSnapshot(std::string_view bytes) {
  proto::ModelSnapshot proto;
  if (!proto.ParseFromString(bytes) || proto.format() < 1) {
    return InvalidArgument("this is no snapshot of a performance model");
  }
  if (proto.format() > kSnapshotFormat) {
    return FailedPrecondition("the snapshot has format ", proto.format(),
                              ", from a later release of headrace");
  }
  if (proto.stages_size() > kMaxStages || proto.cpus() < 1 ||
      !IsFigure(proto.consumer_nanos())) {
    return InvalidArgument("the snapshot needs a CPU, a pace, and at most ",
                           kMaxStages, " stages");
  }
  StoredSnapshot stored = {{.consumer_nanos = proto.consumer_nanos()},
                           {proto.cpus(), proto.ram_bytes()}};
  Snapshot& snapshot = stored.snapshot;
  for (const proto::ModelSnapshot::Parameter& in : proto.parameters()) {
    if (in.min() < (in.tunable() ? 1 : 0) || in.value() < in.min() ||
        in.value() > in.max() ||
        (in.tunable() && in.max() - in.min() > kMaxTunableValue) ||
        in.stage() < 0 || in.stage() >= proto.stages_size()) {
      return InvalidArgument("parameter ", snapshot.parameters.size(),
                             " of the snapshot is malformed");
    }
    snapshot.parameters.push_back(
        {in.name(), in.value(), in.min(), in.max(), in.tunable(), in.stage()});
  }
  const auto is_parameter = [&](int index) {
    return index == -1 || (index >= 0 && index < proto.parameters_size() &&
                           snapshot.parameters[index].min > 0);
  };
  for (const proto::ModelSnapshot::Stage& in : proto.stages()) {
    bool valid =
        in.kind() >= 0 &&
        in.kind() <= static_cast<int>(Kind::kAsyncInterleave) &&
        in.consumer() >= -1 && in.consumer() < std::ssize(snapshot.stages) &&
        is_parameter(in.parallelism()) && is_parameter(in.buffer_size()) &&
        in.copies() >= 1 && in.run_size() >= 1;
    StageSnapshot stage = {.name = in.name(),
                           .consumer = in.consumer(),
                           .parallelism = in.parallelism(),
                           .buffer_size = in.buffer_size()};
#define HR_DECODE(field) valid &= IsFigure(stage.field = in.field());
    HR_FOR_EACH_FIGURE(HR_DECODE)
#undef HR_DECODE
    stage.kind = static_cast<Kind>(in.kind());
    snapshot.stages.push_back(std::move(stage));
    if (!valid)
      return InvalidArgument("stage ", snapshot.stages.size() - 1,
                             " of the snapshot is malformed");
  }
  if (!std::ranges::all_of(PerOutput(snapshot), IsFigure)) {
    return InvalidArgument("the ratios of the snapshot are too large");
  }
  return stored;
}

}  // namespace headrace::model
