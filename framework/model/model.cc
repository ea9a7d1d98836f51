#include "headrace/framework/model/model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "headrace/framework/model/stopwatch.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace::model {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
constexpr int kNoLowWater = std::numeric_limits<int>::max();

// A stage whose settings come from the data has no end of them. The rest keep
// their first values.
constexpr size_t kMaxModelledParameters = 8;

Totals TotalsOf(const Counters& counters) {
  Totals totals;
  totals.cpu = counters.cpu.value();
  totals.callback = counters.callback.value();
  totals.blocked = counters.blocked.value();
  totals.lock = counters.lock.value();
  totals.descheduled = counters.descheduled.value();
  totals.delegated = counters.delegated.value();
  return totals;
}

}  // namespace

Node& Node::Input(int slot, const std::string& name) {
  return Input(slot, name, [] { return std::string(); });
}

Node& Node::Input(int slot, const std::string& name,
                  absl::FunctionRef<std::string()> title) {
  MutexLock lock(model_.mu_);
  Node*& input = inputs_[{slot, name}];
  if (input == nullptr) {
    input = &model_.nodes_.emplace_back(model_, name, this, slot,
                                        model_.nodes_.size());
    input->title_ = title();
  }
  return *input;
}

double Node::InputCpuNanos() {
  MutexLock lock(model_.mu_);
  const Reading reading = model_.Read();
  std::vector<bool> is_within(reading.totals.size());
  is_within[index_] = true;
  double nanos = 0;
  for (size_t i = index_ + 1; i < is_within.size(); ++i) {
    const int consumer = reading.layout.stages[i].consumer;
    is_within[i] = consumer >= 0 && is_within[consumer];
    if (is_within[i])
      nanos += reading.totals[i].cpu - reading.totals[i].descheduled;
  }
  return nanos;
}

const Parameter& Node::AddParameter(std::string_view name, int64_t value,
                                    int64_t min, int64_t max) {
  const bool tunable = value == -1;
  if (!tunable) min = max = value;
  const Model::Options& options = model_.options_;
  if (name == kParallelism) min = std::clamp(options.min_parallelism, min, max);
  MutexLock lock(model_.mu_);
  const int64_t first = name != kParallelism ? min
                        : options.initial_parallelism > 0
                            ? options.initial_parallelism
                            : options.budgets.cpus;
  // Inner iterators of one stage may have been given different values.
  const auto [entry, is_new] = parameters_.try_emplace(
      {std::string(name), tunable, max},
      ParameterSnapshot{std::string(name), std::clamp(first, min, max), min,
                        max, tunable, index_});
  if (is_new && parameters_.size() <= kMaxModelledParameters) {
    entry->second.index_ = static_cast<int>(model_.parameters_.size());
    model_.parameters_.push_back(&entry->second);
  }
  return entry->second;
}

Figure& Node::AddFigure(std::string_view name, std::string_view source) {
  MutexLock lock(model_.mu_);
  return figures_[{std::string(source), std::string(name)}];
}

void Node::SetQueue(const Parameter* parallelism,
                    const Parameter* buffer_size) {
  MutexLock lock(model_.mu_);
  is_queue_ = true;
  parallelism_ = parallelism;
  buffer_size_ = buffer_size;
}

void FixedBuffer::Set(int64_t bytes) {
  const int64_t change = bytes - std::exchange(bytes_, bytes);
  node_.held_bytes().Add(change);
  node_.model().memory().ChargeFixed(change);
}

Model::Model(Options options)
    : options_(options),
      memory_(std::min(options.budgets.ram_bytes > 0
                           ? options.budgets.ram_bytes
                           : std::numeric_limits<int64_t>::max(),
                       MemoryAccount::Process().budget()),
              &MemoryAccount::Process()),
      root_(*this, "", nullptr, 0, -1),
      next_round_(kNever),
      tuner_(options.algorithm) {}

void Model::Start() {
  MutexLock lock(mu_);
  // A stopwatch also brings this thread's CPU time up to date.
  start_ = Stopwatch().start();
  other_cpu_at_start_ = OtherThreadsCpuNanos();
  next_round_ = start_ + tuner_.period_nanos();
}

void Model::Stop() {
  MutexLock lock(mu_);
  if (stop_ != 0) return;
  stop_ = NowNanos();
  other_cpu_at_stop_ = OtherThreadsCpuNanos();
}

void Model::BeginConsumerWait(int64_t now) {
  MutexLock lock(mu_);
  waiting_since_ = now;
}

void Model::EndConsumerWait(int64_t now) {
  MutexLock lock(mu_);
  waited_ += now - std::exchange(waiting_since_, 0);
}

Reading Model::Read() {
  const int64_t now = stop_ > 0 ? stop_ : NowNanos();
  Reading reading = {.nanos = start_ == 0 ? 0.0 : now - start_};
  if (start_ != 0) {
    reading.other_cpu_nanos = std::max<int64_t>(
        0, (stop_ > 0 ? other_cpu_at_stop_ : OtherThreadsCpuNanos()) -
               other_cpu_at_start_);
  }
  for (const Parameter* parameter : parameters_) {
    reading.layout.parameters.push_back(parameter->declared_);
    reading.layout.parameters.back().value = parameter->value();
  }
  // For each stage, how many of its iterators can be read in turn.
  std::vector<double> copies;
  for (const Node& node : nodes_) {
    const Node& consumer = *node.consumer_;
    const bool is_inner =
        consumer.cycle_ > 0 &&
        !(node.is_queue_ && node.cycle_ > 0 && !consumer.is_queue_) &&
        (consumer.is_queue_ || node.slot_ == 1);
    copies.push_back((consumer.index_ < 0 ? 1 : copies[consumer.index_]) *
                     (is_inner ? consumer.cycle_.load() : 1));

    const bool is_known = node.ratio_ >= 0;
    StageSnapshot stage = {
        .name = node.name_,
        .consumer = consumer.index_,
        .ratio = node.slot_ == 0 ? consumer.ratio_.load() : -1};
    Totals totals = TotalsOf(node.is_queue_ ? node.work_ : node.calls_);
    stage.kind = node.cycle_ > 0 ? Kind::kInterleave
                 : is_known      ? Kind::kKnownRatio
                                 : Kind::kUnknownRatio;
    if (node.is_queue_ && !node.queue_.is_inline) {
      const QueueGauges& gauges = node.queue_;
      stage.kind = node.cycle_ > 0 ? Kind::kAsyncInterleave
                   : is_known      ? Kind::kAsyncKnownRatio
                                   : Kind::kAsyncUnknownRatio;
      stage.parallelism = node.parallelism_ ? node.parallelism_->index_ : -1;
      stage.buffer_size = node.buffer_size_ ? node.buffer_size_->index_ : -1;
      stage.copies = std::clamp<double>(gauges.live.value(), 1, copies.back());
      stage.run_size = gauges.run_size;
      stage.bytes = gauges.bytes;
      stage.low_water = gauges.low_water == kNoLowWater
                            ? std::numeric_limits<double>::infinity()
                            : gauges.low_water.load();
    }
    if (node.is_queue_) {
      totals.elements = node.work_.count.value();
      totals.starved = node.queue_.starved.value();
      totals.stalled = node.queue_.stalled.value();
      totals.pending = node.queue_.pending;
    } else {
      for (const auto& [key, input] : node.inputs_)
        totals = totals.Plus(TotalsOf(input->calls_), -1);
      totals.elements = node.calls_.count.value();
    }
    totals.nanos = reading.nanos;
    reading.layout.stages.push_back(std::move(stage));
    reading.totals.push_back(totals);
  }
  reading.request_nanos =
      waited_ + (waiting_since_ == 0 ? 0 : now - waiting_since_);
  if (!nodes_.empty()) {
    reading.delivered = nodes_[0].calls_.count.value();
    const Totals own = TotalsOf(nodes_[0].calls_);
    reading.request_nanos += own.cpu + own.blocked + own.lock;
  }
  return reading;
}

void Model::Tune(int64_t now) {
  int64_t due = next_round_.load(std::memory_order_relaxed);
  if (now < due || !next_round_.compare_exchange_strong(due, kNever)) return;
  Reading reading;
  std::vector<Parameter*> parameters;
  std::vector<Node*> nodes;
  {
    MutexLock lock(mu_);
    reading = Read();
    parameters = parameters_;
    for (Node& node : nodes_) {
      node.queue_.low_water = kNoLowWater;
      nodes.push_back(&node);
    }
  }
  const Snapshot tuned =
      tuner_.Step(reading, {budgets().cpus, memory_.allowance()});
  if (options_.enabled) {
    for (size_t i = 0; i < parameters.size(); ++i)
      parameters[i]->value_ = tuned.parameters[i].value;
    for (size_t i = 0; i < nodes.size(); ++i)
      nodes[i]->allotted_bytes_ = std::llround(tuned.stages[i].allotted_bytes);
  }
  History::Moment moment = {.nanos = reading.nanos,
                            .elements = reading.delivered,
                            .bytes = memory_.charged() + memory_.fixed()};
  for (const Parameter* parameter : parameters)
    moment.values.push_back(parameter->value());
  history_.Add(std::move(moment));
  // A large pipeline, whose rounds take long, has them less often.
  const int64_t end = NowNanos();
  next_round_ = end + std::clamp(200 * (end - now), tuner_.period_nanos(),
                                 8 * tuner_.period_nanos());
}

Inspection Model::Inspect() {
  Inspection inspection = {.budgets = {budgets().cpus, memory_.budget()},
                           .peak_bytes = memory_.peak(),
                           .blocks = MeasureBlockPool(),
                           .moments = history_.moments(),
                           .spans = history_.spans()};
  if (options_.enabled) inspection.algorithm = options_.algorithm;
  MutexLock lock(mu_);
  inspection.reading = Read();
  for (History::Span& span : inspection.spans) span.start -= start_;
  for (const Node& node : nodes_) {
    const QueueGauges& gauges = node.queue_;
    inspection.buffers.push_back(
        {node.held_bytes_.value(),
         gauges.buffered.value() / std::max<double>(1, gauges.takes.value()),
         gauges.is_inline, gauges.legacy_limit});
    inspection.titles.push_back(node.title_);
    inspection.op_nanos.push_back(node.ops_.Read());
    inspection.skipped_errors.push_back(node.skipped_errors_.value());
    for (const auto& [key, figure] : node.figures_) {
      inspection.figures.push_back(
          {node.index(), key.first, key.second, figure.value()});
    }
  }
  return inspection;
}

}  // namespace headrace::model
