#include "headrace/framework/report/analysis.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "headrace/framework/model/cost_model.h"
#include "headrace/framework/model/snapshot_proto.h"
#include "headrace/framework/model/solvers.h"
#include "headrace/framework/proto/dataset_options.pb.h"
#include "headrace/framework/report/table.h"

namespace headrace {
namespace {

using model::Section;
using model::Snapshot;
using model::StageSnapshot;
using report::Bytes;
using report::Count;
using report::Duration;
using report::Percent;

// A consumer that waits less than this is the limit itself.
constexpr double kContentConsumer = 0.05;

// The model counts the time for which a thread is taken up. A report counts the
// CPU time that the work takes, on whichever thread or process.
model::Reading WithTrueCpuTimes(model::Reading reading) {
  double in_callbacks = 0;
  for (const model::Totals& totals : reading.totals) {
    if (totals.callback > 0) in_callbacks += totals.cpu + totals.blocked;
  }
  // A trainer has little to compute while it waits for input. So other threads
  // that ran then are taken to be those of the callbacks' libraries.
  const double of_libraries =
      reading.other_cpu_nanos *
      std::min({reading.request_nanos, in_callbacks, reading.nanos}) /
      std::max(1.0, reading.nanos);
  for (model::Totals& totals : reading.totals) {
    double elsewhere = totals.delegated;
    if (totals.callback > 0 && in_callbacks > 0) {
      elsewhere += of_libraries * (totals.cpu + totals.blocked) / in_callbacks;
    }
    totals.cpu += elsewhere - totals.descheduled;
    totals.blocked = std::max(0.0, totals.blocked - elsewhere);
  }
  return reading;
}

void AddStages(const model::Inspection& inspection, const Snapshot& snapshot,
               proto::Report& report) {
  const std::vector<double> per_output = model::PerOutput(snapshot);
  const double cpu = std::max(1.0, model::ProcessingTime(snapshot));
  for (int i = 0; i < std::ssize(snapshot.stages); ++i) {
    const StageSnapshot& stage = snapshot.stages[i];
    const model::Inspection::Buffers& buffers = inspection.buffers[i];
    proto::Report::Stage& out = *report.add_stages();
    out.set_name(model::StageTitle(snapshot, i));
    out.set_title(model::AsText(inspection.titles[i]));
    if (out.title().empty() && stage.name.starts_with('/') &&
        stage.consumer >= 0) {
      out.set_title(report.stages(stage.consumer).title() + " " + stage.name);
    }
    out.set_consumer(stage.consumer);
    out.set_asynchronous(stage.is_async() || buffers.is_inline);
    out.set_runs_inline(buffers.is_inline);
    out.set_elements(stage.elements);
    out.set_elements_per_second(stage.rate);
    out.set_cpu_nanos(stage.cpu_nanos);
    out.set_blocked_nanos(stage.blocked_nanos);
    out.set_gil_nanos(stage.lock_nanos);
    out.set_cpu_share(per_output[i] * stage.cpu_nanos / cpu);
    out.set_starved(std::min(1.0, stage.starved));
    out.set_stalled(std::min(1.0, stage.stalled));
    out.set_mean_buffered_elements(buffers.mean_elements);
    out.set_buffered_bytes(buffers.held_bytes);
    out.set_skipped_errors(inspection.skipped_errors[i]);
    if (buffers.legacy_limit == 0) continue;
    proto::Report::Parameter& limit = *out.add_parameters();
    limit.set_name(model::kBufferSize);
    limit.set_value(buffers.legacy_limit);
    limit.set_tuned(true);
  }
  for (const auto& [stage, source, name, value] : inspection.figures) {
    proto::Report::Figure& out = *report.mutable_stages(stage)->add_figures();
    out.set_source(source);
    out.set_name(name);
    out.set_value(value);
  }
  for (size_t i = 0; i < snapshot.parameters.size(); ++i) {
    const model::ParameterSnapshot& parameter = snapshot.parameters[i];
    proto::Report::Parameter& out =
        *report.mutable_stages(parameter.stage)->add_parameters();
    out.set_name(parameter.name);
    out.set_value(parameter.value);
    out.set_tuned(parameter.tunable);
    for (const model::History::Moment& moment : inspection.moments) {
      if (parameter.tunable)
        out.add_history(i < moment.values.size() ? moment.values[i] : 0);
    }
  }
}

void AddOps(const model::Inspection& inspection, const model::Reading& reading,
            proto::Report& report) {
  constexpr size_t kMaxOps = 8;
  constexpr double kMinShare = 0.01;
  std::vector<proto::Report::Op> ops;
  double in_stages = 1, in_ops = 0;
  for (int stage = 0; stage < report.stages_size(); ++stage) {
    in_stages += std::max(0.0, reading.totals[stage].cpu);
    for (const auto& [title, nanos] : inspection.op_nanos[stage]) {
      proto::Report::Op& op = ops.emplace_back();
      op.set_title(model::AsText(title));
      op.set_stage(stage);
      op.set_cpu_share(nanos);
      in_ops += std::max<double>(0, nanos);
    }
  }
  std::ranges::sort(ops, std::greater(), &proto::Report::Op::cpu_share);
  ops.resize(std::min(ops.size(), kMaxOps));
  for (proto::Report::Op& op : ops) {
    // The two come from different samples, and timing slows the quickest ops.
    op.set_cpu_share(op.cpu_share() / std::max(in_stages, in_ops));
    if (op.cpu_share() >= kMinShare) *report.add_ops() = std::move(op);
  }
}

void AddHistory(const model::Inspection& inspection, proto::Report& report) {
  // A rate needs several elements, so it may reach back over several moments.
  constexpr double kRateElements = 8;
  const std::vector<model::History::Moment>& moments = inspection.moments;
  for (size_t i = 0, from = 0; i < moments.size(); ++i) {
    while (from + 1 < i &&
           moments[i].elements - moments[from + 1].elements >= kRateElements)
      ++from;
    proto::Report::Moment& out = *report.add_moments();
    out.set_seconds(moments[i].nanos / 1e9);
    out.set_elements_per_second(
        (moments[i].elements - moments[from].elements) * 1e9 /
        std::max(1.0, moments[i].nanos - moments[from].nanos));
    out.set_buffered_bytes(moments[i].bytes);
  }
  for (const model::History::Span& span : inspection.spans) {
    proto::Report::Span& out = *report.add_spans();
    out.set_stage(span.stage);
    out.set_reading(span.reading);
    out.set_elements(span.elements);
    out.set_start_nanos(span.start);
    out.set_nanos(span.nanos);
    out.set_thread(span.thread);
  }
}

class Advisor {
 public:
  Advisor(const Snapshot& snapshot, const model::Budgets& budgets,
          proto::Report& report)
      : snapshot_(snapshot), budgets_(budgets), report_(report) {}

  void Run() {
    const std::vector<Section> sections = model::Sections(snapshot_);
    const Section& slowest = *std::ranges::max_element(
        sections, {}, [&](const Section& each) { return Interval(each); });
    const double cpu_interval =
        std::max(1e-3, model::ProcessingTime(snapshot_) / budgets_.cpus);
    const bool cpu_bound =
        std::min(Interval(slowest), 1e9 / report_.elements_per_second()) <=
        kSlightly * cpu_interval;
    const auto& stages = report_.stages();
    const int stage = cpu_bound
                          ? std::ranges::max_element(
                                stages, {}, &proto::Report::Stage::cpu_share) -
                                stages.begin()
                          : slowest.costliest;
    NameBottleneck(stage);
    report_.set_attainable_per_second(
        1e9 / std::max(cpu_interval,
                       IsLockBound(slowest) ? slowest.callback_nanos : 0));

    if (report_.consumer_waiting() < kContentConsumer) {
      report_.set_limited_by("consumer");
      Advise(
          "The pipeline keeps up: its consumer takes %s for each element, and "
          "that sets the rate.",
          Duration(snapshot_.consumer_nanos));
    } else if (cpu_bound) {
      report_.set_limited_by("cpu");
      Advise(
          "The CPUs are the limit, and %s takes %s of their time. Make it "
          "cheaper, cache() its results if they "
          "are the same in every epoch, or give the process more CPUs.",
          report_.bottleneck(), Percent(stages[stage].cpu_share()));
    } else {
      report_.set_limited_by("stage");
      AdviseOn(slowest);
    }
    if (report_.limited_by() != "consumer") AdviseOnOps(stage);
    AdviseOnBuffers();
  }

 private:
  // Measurements that differ by less than this factor are a tie.
  static constexpr double kSlightly = 1.15;

  template <typename... Args>
  void Advise(const absl::FormatSpec<Args...>& format, const Args&... args) {
    report_.add_advice(absl::StrFormat(format, args...));
  }

  // An unnamed queue within an op belongs to the op.
  int OwnerOf(int stage) const {
    const StageSnapshot& own = snapshot_.stages[stage];
    return own.name.starts_with('/') && own.consumer >= 0 ? own.consumer
                                                          : stage;
  }

  void NameBottleneck(int stage) {
    report_.set_bottleneck_stage(stage);
    const proto::Report::Stage& own = report_.stages(stage);
    // A title starts with the name that the user gave, if any.
    const std::string& name = report_.stages(OwnerOf(stage)).name();
    report_.set_bottleneck(
        own.title().empty() || own.title().starts_with(name + ": ")
            ? name
            : std::string(absl::StripSuffix(
                  own.title(), " " + snapshot_.stages[stage].name)));
  }

  void AdviseOnOps(int stage) {
    constexpr size_t kMaxNamed = 3;
    // An op with less of the whole is not worth a change.
    constexpr double kNotable = 0.1;
    std::vector<std::string> named;
    for (const proto::Report::Op& op : report_.ops()) {
      if (OwnerOf(op.stage()) == OwnerOf(stage) && op.cpu_share() >= kNotable &&
          named.size() < kMaxNamed) {
        named.push_back(
            absl::StrCat(op.title(), " (", Percent(op.cpu_share()), ")"));
      }
    }
    // Fewer CPU cycles would not help a stage that mostly waits.
    const StageSnapshot& own = snapshot_.stages[stage];
    if (named.empty() || own.cpu_nanos < own.blocked_nanos) return;
    Advise(
        "Its time goes to %s. Give these less to do: crop or shrink before "
        "them, or move them "
        "to the accelerator.",
        absl::StrJoin(named, "; "));
  }

  bool IsLockBound(const Section& section) const {
    return section.callback_nanos > section.cpu_nanos / 2 &&
           model::IsLockSaturated(snapshot_);
  }

  double Interval(const Section& section) const {
    return std::max(section.Interval(snapshot_),
                    IsLockBound(section) ? section.callback_nanos : 0);
  }

  void AdviseOn(const Section& section) {
    const std::string& name = report_.bottleneck();
    const std::string most = Count(1e9 / Interval(section));
    if (IsLockBound(section)) {
      return Advise(
          "%s runs Python code that holds the GIL, which allows %s elements a "
          "second on any number of "
          "threads. Write it with headrace ops, or with NumPy calls on whole "
          "batches.",
          name, most);
    }
    if (section.parallelism < 0) {
      return Advise(
          "%s runs on one thread, which allows %s elements a second. %s", name,
          most, WayToSplit(section.costliest));
    }
    const model::ParameterSnapshot& threads =
        snapshot_.parameters[section.parallelism];
    if (!threads.tunable) {
      return Advise(
          "%s runs %d at once, which allows %s elements a second. Pass "
          "AUTOTUNE as its parallelism.",
          name, threads.value, most);
    }
    if (threads.value == threads.max) {
      const bool interleaves =
          snapshot_.stages[section.queue].kind == model::Kind::kAsyncInterleave;
      return Advise("%s is at its greatest parallelism, %d. %s", name,
                    threads.max,
                    interleaves ? "Raise the cycle_length of its interleave."
                                : "Fetch more in each call.");
    }
    if (report_.algorithm() != "DEFAULT") {
      return Advise(
          "%s runs %d at once, with autotuning %s. The default tuner may widen "
          "it.",
          name, threads.value, report_.algorithm());
    }
    Snapshot wider = snapshot_;
    ++wider.parameters[section.parallelism].value;
    if (!model::FitsMemory(wider, budgets_)) {
      return Advise(
          "%s would need more memory to run wider. Raise "
          "Options.autotune.ram_budget above %s.",
          name, Bytes(budgets_.ram_bytes));
    }
    Advise(
        "%s runs %d calls at once. Unless the tuner is still settling, more "
        "were no faster, and what it waits for is the limit.",
        name, threads.value);
  }

  std::string WayToSplit(int stage) const {
    const std::vector<StageSnapshot>& stages = snapshot_.stages;
    for (int at = stages[stage].consumer; at >= 0 && !stages[at].is_async();
         at = stages[at].consumer) {
      if (stages[at].kind != model::Kind::kInterleave) continue;
      return absl::StrFormat(
          "Let %s read several at once, as an interleave with "
          "num_parallel_calls=AUTOTUNE.",
          report_.stages(at).title());
    }
    if (std::ranges::count(stages, stage, &StageSnapshot::consumer) == 0) {
      return "Split it into several sources under a parallel interleave, or "
             "move its work into a map.";
    }
    return "Do its work in a map with num_parallel_calls=AUTOTUNE, or batch "
           "first so that it has fewer elements.";
  }

  void AdviseOnBuffers() {
    for (int i = 0; i < report_.stages_size(); ++i) {
      const proto::Report::Stage& stage = report_.stages(i);
      const int size = snapshot_.stages[i].buffer_size;
      const bool is_fixed = !stage.asynchronous() ||
                            (size >= 0 && !snapshot_.parameters[size].tunable);
      if (!is_fixed) continue;
      if (stage.buffered_bytes() > budgets_.ram_bytes / 2.0) {
        Advise(
            "%s holds %s, which leaves little of the memory budget. Put it "
            "before the stages that make "
            "elements larger, or make it smaller.",
            stage.title(), Bytes(stage.buffered_bytes()));
      } else if (std::min(stage.starved(), stage.stalled()) >
                     kContentConsumer &&
                 report_.limited_by() != "consumer") {
        Advise(
            "The buffer of %s is by turns full and empty. Pass AUTOTUNE for "
            "its size.",
            stage.title());
      }
    }
  }

  const Snapshot& snapshot_;
  const model::Budgets& budgets_;
  proto::Report& report_;
};

}  // namespace

proto::Report Analyze(const model::Inspection& inspection) {
  const model::Reading reading = WithTrueCpuTimes(inspection.reading);
  Snapshot snapshot = model::Overall(reading);
  proto::Report report;
  *report.mutable_snapshot() =
      model::EncodeSnapshot({snapshot, inspection.budgets});
  // The stored names are valid UTF-8, as all text in a report must be.
  for (size_t i = 0; i < snapshot.stages.size(); ++i)
    snapshot.stages[i].name = report.snapshot().stages(i).name();
  report.set_algorithm(inspection.algorithm
                           ? proto::AutotuneAlgorithm_Name(
                                 static_cast<int>(*inspection.algorithm))
                           : "OFF");
  report.set_seconds(reading.nanos / 1e9);
  report.set_cpu_budget(inspection.budgets.cpus);
  report.set_ram_budget(inspection.budgets.ram_bytes);
  report.set_peak_buffered_bytes(inspection.peak_bytes);
  report.set_tensor_bytes(inspection.blocks.lent);
  report.set_peak_tensor_bytes(inspection.blocks.peak_lent);
  report.set_reusable_bytes(inspection.blocks.idle);
  report.set_bottleneck_stage(-1);
  AddStages(inspection, snapshot, report);
  AddOps(inspection, reading, report);
  AddHistory(inspection, report);
  report.set_elements(reading.delivered);
  if (reading.nanos <= 0) return report;
  report.set_elements_per_second(reading.delivered / report.seconds());
  report.set_consumer_waiting(
      std::clamp(reading.request_nanos / reading.nanos, 0.0, 1.0));
  if (reading.delivered == 0) {
    report.add_advice(
        "No element has come. Look at the stage nearest the sources whose rate "
        "is 0.");
    return report;
  }
  Advisor(snapshot, inspection.budgets, report).Run();
  return report;
}

}  // namespace headrace
