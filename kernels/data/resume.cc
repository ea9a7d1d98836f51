#include "headrace/kernels/data/resume.h"

#include <optional>
#include <utility>

#include "absl/log/absl_log.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/data/checkpoint.h"
#include "headrace/kernels/data/global_order.h"
#include "headrace/kernels/data/hash_utils.h"

namespace headrace {
namespace {

PipelineIdentity Identify(const Output& graph) {
  const auto if_any = [](const absl::StatusOr<uint64_t>& key) {
    return key.ok() ? std::optional(*key) : std::nullopt;
  };
  return {if_any(OutputKey(graph)), if_any(LastingKey(graph)),
          AsElastic(graph)};
}

std::string KeyText(std::optional<uint64_t> key) {
  return key ? HashToText(*key) : "none";
}

// Where `graph`, which is not the saved pipeline, goes on with other shards.
absl::StatusOr<PipelinePosition> Reshard(const Checkpoint& saved,
                                         const Output& graph,
                                         const PipelineIdentity& identity) {
  std::string refusal = absl::StrCat(
      "the checkpoint is of another pipeline: its output key is ",
      KeyText(saved.output_key), ", and this one's is ",
      KeyText(identity.output_key),
      ". The stages, their functions, arguments and seeds, and the names of "
      "the files must be the same; parallelism and prefetching may differ");
  if (!HasShard(graph)) {
    if (saved.elastic_key) refusal += ". On one host, keep shard(1, 0)";
    return FailedPrecondition(refusal);
  }
  if (!identity.elastic.ok()) {
    return FailedPrecondition(refusal, ". The shards cannot change, since ",
                              identity.elastic.status().message());
  }
  if (saved.elastic_key != identity.elastic->key) {
    return FailedPrecondition(
        refusal, ", and here also the shard's arguments and the batch size");
  }
  if (saved.position.had_errors) {
    return FailedPrecondition(
        "the shards cannot change, since the saved pipeline had errors, after "
        "which the hosts may have used up different numbers of elements");
  }
  return PipelinePosition{.keys = saved.position.keys,
                          .global_start = saved.global_position};
}

}  // namespace

absl::StatusOr<std::string> SaveCheckpoint(Pipeline& pipeline,
                                           bool within_next) {
  Checkpoint checkpoint;
  HR_ASSIGN_OR_RETURN(checkpoint.position, pipeline.Save(within_next));
  Pipeline::Provenance& provenance = pipeline.provenance();
  for (const DatasetBase::Lineage* lineage : LineagesOf(provenance.dataset)) {
    checkpoint.iterators.push_back(lineage->iterators);
  }
  if (!provenance.identity) provenance.identity = Identify(provenance.written);
  checkpoint.output_key = provenance.identity->output_key;
  checkpoint.lasting_key = provenance.identity->lasting_key;
  checkpoint.files = provenance.files->Infos(provenance.written);
  if (const auto& elastic = provenance.identity->elastic; elastic.ok()) {
    const int64_t used =
        MultiplyDims(checkpoint.position.results, elastic->positions_per_step);
    checkpoint.global_position =
        AddDims(checkpoint.position.global_start, used);
    if (checkpoint.global_position >= 0) {
      checkpoint.elastic_key = elastic->key;
    } else {
      checkpoint.global_position = 0;
    }
  }
  return EncodeCheckpoint(checkpoint);
}

absl::StatusOr<std::unique_ptr<Pipeline>> Resume(const DatasetPtr& dataset,
                                                 std::string_view checkpoint,
                                                 bool check_files,
                                                 Pipeline::Options options) {
  HR_ASSIGN_OR_RETURN(Checkpoint saved, DecodeCheckpoint(checkpoint));
  const Output graph = ValueToGraph(DatasetBase::ToTensor(dataset));
  PipelineIdentity identity = Identify(graph);
  if (saved.lasting_key != identity.lasting_key) {
    HR_ASSIGN_OR_RETURN(saved.position, Reshard(saved, graph, identity));
  } else if (saved.output_key != identity.output_key) {
    // Refusing would strand every job whose callback keeps a count or a memo.
    ABSL_LOG(WARNING)
        << "The lists, arrays or objects that a callback uses are not as they "
           "were at the checkpoint. The position is restored, but they are "
           "not.";
  }
  if (!check_files) saved.files.clear();
  if (const absl::Status status = CheckUnchanged(saved.files); !status.ok()) {
    return Annotate(status, "the checkpoint does not fit the data: ",
                    ". If the files are faithful copies, restore with "
                    "check_files set to false");
  }
  options.position = &saved.position;
  // Without a key, the layout is all that tells two pipelines apart.
  options.replay_if_need_be = identity.lasting_key.has_value();
  HR_ASSIGN_OR_RETURN(std::unique_ptr<Pipeline> pipeline,
                      Pipeline::Create(dataset, options));
  pipeline->provenance().identity = std::move(identity);
  pipeline->provenance().files->Adopt(std::move(saved.files));
  const std::vector<DatasetBase::Lineage*> lineages = LineagesOf(dataset);
  for (size_t i = 0; i < lineages.size() && i < saved.iterators.size(); ++i) {
    lineages[i]->entropy = saved.position.keys[i].entropy;
    lineages[i]->iterators = saved.iterators[i];
  }
  return pipeline;
}

}  // namespace headrace
