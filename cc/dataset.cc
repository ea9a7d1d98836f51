#include "headrace/cc/dataset.h"

#include <utility>

#include "headrace/cc/internal/seeds.h"
#include "headrace/cc/internal/tracing.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/warnings.h"
#include "headrace/kernels/data/checkpoint/resume.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/runtime/explain.h"
#include "headrace/kernels/data/runtime/pipeline.h"
#include "headrace/kernels/data/runtime/split_check.h"
#include "headrace/kernels/data/sharding/share.h"

namespace headrace::data {
namespace {

// Makes the dataset now, unless it depends on a function's parameters. So its
// arguments are checked at once, and it counts its own iterators.
Value Settle(const Value& value) {
  HR_ASSIGN_OR_RETURN(const Output graph, value.graph());
  if (graph.dtype() != DataType::kVariant || graph.spec().element == nullptr) {
    return InvalidArgument("expected a dataset, not ", graph.spec().ToString());
  }
  if (IsTracing() || graph.constant() != nullptr) return graph;
  // Evaluate would give it entropy, and so an order of this process's own.
  HR_ASSIGN_OR_RETURN(Tensor made, EvaluateGraph(graph));
  return made;
}

Dataset Selected(const Value& selection, Lineage::Selection kind) {
  Dataset dataset(selection);
  const absl::StatusOr<Output> graph = Value(dataset).graph();
  if (!graph.ok() || graph->constant() == nullptr) return dataset;
  for (const DatasetPtr& stage : DatasetsIn(*graph->constant())) {
    const std::string warning = NoteSelection(*stage, kind);
    if (!warning.empty()) WarnOnce(warning);
  }
  return dataset;
}

}  // namespace

Iterator::Iterator(std::unique_ptr<Pipeline> pipeline)
    : pipeline_(std::move(pipeline)) {}
Iterator::Iterator(Iterator&&) noexcept = default;
Iterator& Iterator::operator=(Iterator&&) noexcept = default;
Iterator::~Iterator() = default;

absl::StatusOr<bool> Iterator::Next(Element& element) {
  return pipeline_->Next(element);
}

absl::StatusOr<std::string> Iterator::Save() {
  return SaveCheckpoint(*pipeline_);
}

absl::Status Iterator::Restore(std::string_view checkpoint, Allow allow,
                               bool check_files) {
  return Restore(std::vector{std::string(checkpoint)}, allow, check_files);
}

absl::Status Iterator::Restore(const std::vector<std::string>& checkpoints,
                               Allow allow, bool check_files) {
  const std::vector<std::string_view> views(checkpoints.begin(),
                                            checkpoints.end());
  HR_ASSIGN_OR_RETURN(pipeline_, Resume(pipeline_->provenance().dataset, views,
                                        {allow.paths, allow.functions,
                                         !check_files, allow.weights}));
  return absl::OkStatus();
}

proto::Report Iterator::Report() const { return pipeline_->Report(); }

void Iterator::Cancel() { pipeline_->Cancel(); }

std::vector<std::pair<std::string, int64_t>> Iterator::TunedValues() const {
  return pipeline_->TunedValues();
}

std::map<std::string, LatencyHistogram> Iterator::Latencies() const {
  return pipeline_->Latencies();
}

Dataset::Dataset(const Value& value) : value_(Settle(value)) {}

Dataset Dataset::FromGraphDef(std::string_view bytes) {
  absl::StatusOr<Output> graph = ImportGraph(bytes);
  return Dataset(graph.ok() ? Value(*graph) : Value(graph.status()));
}

Dataset Dataset::WithFunction(std::string_view op, std::string_view attr,
                              const Fn& function, const Values& rest) const {
  if (!status().ok()) return *this;
  const absl::StatusOr<Function::Closure> closure =
      function.Trace(*value_.graph()->spec().element);
  if (!closure.ok()) return Dataset(closure.status());
  Values inputs = {value_};
  inputs.insert(inputs.end(), closure->captures.begin(),
                closure->captures.end());
  inputs.insert(inputs.end(), rest.begin(), rest.end());
  return Dataset(Apply(op, inputs, {{std::string(attr), closure->function}}));
}

Dataset Dataset::Map(const Fn& function,
                     std::optional<int64_t> parallelism) const {
  return parallelism ? WithFunction("ParallelMapDatasetV2", "f", function,
                                    {*parallelism})
                     : WithFunction("MapDataset", "f", function, {});
}

Dataset Dataset::Filter(const Fn& predicate) const {
  return WithFunction("FilterDataset", "predicate", predicate, {});
}

Dataset Dataset::TakeWhile(const Fn& predicate) const {
  return WithFunction("TakeWhileDataset", "predicate", predicate, {});
}

Dataset Dataset::Unique() const {
  return Dataset(Apply("UniqueDataset", {value_}));
}

Dataset Dataset::IgnoreErrors(bool log_warning) const {
  return Dataset(
      Apply("IgnoreErrorsDataset", {value_}, {{"log_warning", log_warning}}));
}

Dataset Dataset::AssertCardinality(const Value& count) const {
  return Dataset(Apply("AssertCardinalityDataset", {value_, count}));
}

Dataset Dataset::FlatMap(const Fn& function) const {
  return WithFunction("FlatMapDataset", "f", function, {});
}

Dataset Dataset::Interleave(const Fn& function, int64_t cycle_length,
                            int64_t block_length,
                            std::optional<int64_t> parallelism) const {
  if (!parallelism) {
    return WithFunction("InterleaveDataset", "f", function,
                        {cycle_length, block_length});
  }
  return WithFunction(
      "ParallelInterleaveDatasetV4", "f", function,
      {cycle_length, block_length, kAutoTune, kAutoTune, *parallelism});
}

Dataset Dataset::Shuffle(const Value& buffer_size, std::optional<int64_t> seed,
                         bool reshuffle_each_iteration) const {
  const Seeds seeds = SeedsFor(seed);
  return Dataset(Apply(
      "ShuffleDatasetV3",
      {value_, buffer_size, seeds.seed, seeds.seed2, Tensor::Resource(nullptr)},
      {{"reshuffle_each_iteration", reshuffle_each_iteration}}));
}

Dataset Dataset::GlobalShuffle(std::optional<int64_t> seed,
                               bool reshuffle_each_iteration,
                               const std::string& index_directory) const {
  const Seeds seeds = SeedsFor(seed);
  return Dataset(
      Apply("GlobalShuffleDataset",
            {value_, seeds.seed, seeds.seed2, Tensor::Resource(nullptr)},
            {{"reshuffle_each_iteration", reshuffle_each_iteration},
             {"index_directory", index_directory}}));
}

Dataset Dataset::Repeat(const Value& count) const {
  return Dataset(Apply("RepeatDataset", {value_, count}));
}

Dataset Dataset::Take(const Value& count) const {
  return Selected(Apply("TakeDataset", {value_, count}), Lineage::kTaken);
}

Dataset Dataset::Skip(const Value& count) const {
  return Selected(Apply("SkipDataset", {value_, count}), Lineage::kSkipped);
}

Dataset Dataset::Shard(const Value& num_shards, const Value& index) const {
  return Dataset(Apply("ShardDataset", {value_, num_shards, index}));
}

Dataset Dataset::ForRank(int64_t rank, int64_t world_size,
                         std::optional<int64_t> lanes, uint64_t seed) const {
  const auto divide = [&]() -> Value {
    HR_ASSIGN_OR_RETURN(const DatasetPtr dataset, Get());
    HR_ASSIGN_OR_RETURN(DatasetPtr share,
                        ShareOf(dataset, {.rank = rank,
                                          .world_size = world_size,
                                          .lanes = lanes,
                                          .seed = seed}));
    return DatasetBase::ToTensor(std::move(share));
  };
  return Dataset(divide());
}

Dataset Dataset::Prefetch(const Value& buffer_size) const {
  return Dataset(Apply("PrefetchDataset", {value_, buffer_size}));
}

Dataset Dataset::WithOptions(const Options& options) const {
  return Dataset(Apply("OptionsDataset", {value_},
                       {{"serialized_options", options.SerializeAsString()}}));
}

absl::StatusOr<ElementSpec> Dataset::Spec() const {
  HR_ASSIGN_OR_RETURN(const Output graph, value_.graph());
  return *graph.spec().element;
}

absl::StatusOr<DatasetPtr> Dataset::Get() const {
  HR_ASSIGN_OR_RETURN(const Output graph, value_.graph());
  return InstantiateDataset(graph);
}

absl::StatusOr<Output> Dataset::Graph() const {
  HR_ASSIGN_OR_RETURN(DatasetPtr dataset, Get());
  return ValueToGraph(DatasetBase::ToTensor(std::move(dataset)));
}

absl::StatusOr<Iterator> Dataset::MakeIterator() const {
  HR_ASSIGN_OR_RETURN(const DatasetPtr dataset, Get());
  HR_ASSIGN_OR_RETURN(auto pipeline, Pipeline::Create(dataset, {}));
  return Iterator(std::move(pipeline));
}

absl::StatusOr<int64_t> Dataset::Cardinality() const {
  HR_ASSIGN_OR_RETURN(const DatasetPtr dataset, Get());
  return dataset->cardinality();
}

absl::StatusOr<uint64_t> Dataset::Fingerprint() const {
  HR_ASSIGN_OR_RETURN(const Output graph, Graph());
  return HashNode(graph);
}

absl::StatusOr<std::string> Dataset::Explain() const {
  HR_ASSIGN_OR_RETURN(const Output graph, Graph());
  return headrace::Explain(graph);
}

absl::StatusOr<std::string> Dataset::ToGraphDef() const {
  HR_ASSIGN_OR_RETURN(const Output graph, Graph());
  return ExportGraph(graph);
}

}  // namespace headrace::data
