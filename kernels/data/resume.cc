#include "headrace/kernels/data/resume.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/log/absl_log.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/warnings.h"
#include "headrace/kernels/data/checkpoint.h"
#include "headrace/kernels/data/checkpoint/format_1.h"
#include "headrace/kernels/data/checkpoint/takeover.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"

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

// Says why the checkpoint is not that of the pipeline with `identity`.
absl::Status Refusal(const Checkpoint& saved,
                     const PipelineIdentity& identity) {
  const std::string refusal = absl::StrCat(
      "the checkpoint is of another pipeline: its output key is ",
      KeyText(saved.output_key), ", and this one's is ",
      KeyText(identity.output_key),
      ". The stages, their functions, arguments and seeds, and the names of "
      "the files must be the same; parallelism and prefetching may differ");
  if (absl::IsNotFound(identity.elastic.status())) {
    const bool had_shard = saved.elastic_key && saved.lanes.empty();
    return FailedPrecondition(refusal,
                              had_shard ? ". On one host, keep shard(1, 0)"
                              : saved.elastic_key
                                  ? ". On one rank, keep for_rank(0, 1, lanes)"
                                  : "");
  }
  if (!identity.elastic.ok()) {
    return FailedPrecondition(refusal, ". The shards cannot change, since ",
                              identity.elastic.status().message());
  }
  return FailedPrecondition(
      refusal,
      identity.elastic->lanes
          ? ", and here also the rank, world_size and the size of a batch "
            "after for_rank(). The number of lanes must stay, and by default "
            "it is world_size"
          : ", and here also the shard's arguments and the batch size");
}

// The identity of `dataset` as the checkpoint would have it draw. If it cannot,
// its identity as it was written, which is then another than the saved one's.
PipelineIdentity IdentifyFor(const DatasetPtr& dataset,
                             const Checkpoint& saved) {
  const absl::StatusOr<KeyedGraph> keyed =
      GraphWithKeys(dataset, saved.position.keys);
  return Identify(keyed.ok() ? keyed->graph
                             : ValueToGraph(DatasetBase::ToTensor(dataset)));
}

// What to resume from: the one of `saved` that is this pipeline's own, or else
// its part of them all.
absl::StatusOr<Checkpoint> Choose(const DatasetPtr& dataset,
                                  std::vector<Checkpoint> saved,
                                  PipelineIdentity& identity) {
  std::optional<size_t> own;
  std::optional<std::vector<int64_t>> identified;
  for (size_t i = 0; i < saved.size(); ++i) {
    // Hashing may take long, and only the keys' seeds can change the result.
    std::vector<int64_t> seeds;
    for (const StageKey& key : saved[i].position.keys) {
      seeds.insert(seeds.end(), key.seeds.begin(), key.seeds.end());
    }
    if (seeds != identified) identity = IdentifyFor(dataset, saved[i]);
    identified = std::move(seeds);
    if (saved[i].lasting_key != identity.lasting_key) continue;
    if (own) {
      return InvalidArgument("states ", *own, " and ", i,
                             " are both of this pipeline. Give just one");
    }
    own = i;
  }
  if (own) {
    if (saved.size() > 1) identity = IdentifyFor(dataset, saved[*own]);
    if (saved[*own].output_key != identity.output_key) {
      // Refusing would strand every job whose callback keeps a count or a memo.
      ABSL_LOG(WARNING)
          << "The lists, arrays or objects that a callback uses are not as "
             "they were at the checkpoint. The position is restored, but they "
             "are not.";
    }
    return std::move(saved[*own]);
  }
  if (saved.size() > 1) identity = IdentifyFor(dataset, saved[0]);
  if (!identity.elastic.ok() || saved[0].elastic_key != identity.elastic->key) {
    return Refusal(saved[0], identity);
  }
  HR_RETURN_IF_ERROR(GraphWithKeys(dataset, saved[0].position.keys).status());
  if (std::ranges::any_of(saved, [&](const Checkpoint& each) {
        return each.elastic_key != saved[0].elastic_key;
      })) {
    return FailedPrecondition(
        "the states are not all of one pipeline. Its stages and seeds, that "
        "of set_seed() included, must be the same on every rank");
  }
  return TakeOver(dataset, *identity.elastic, saved);
}

// Adds what another number of ranks needs to go on from the checkpoint.
void NoteProgress(const ElasticPipeline& elastic, const LaneLedger& ledger,
                  Checkpoint& checkpoint) {
  const PipelinePosition& position = checkpoint.position;
  const int64_t results = MultiplyDims(position.results, elastic.ratio);
  const int64_t used =
      AddDims(position.global_start, MultiplyDims(results, elastic.hosts));
  if (results < 0 || used < 0) return;
  checkpoint.elastic_key = elastic.key;
  checkpoint.global_position = used;
  // A batch that fails takes an unknown number of results along.
  if (elastic.lanes && (elastic.ratio == 1 || !position.had_errors)) {
    checkpoint.lanes = ledger.After(*elastic.lanes, results, position.state);
  }
}

}  // namespace

absl::StatusOr<std::string> SaveCheckpoint(Pipeline& pipeline,
                                           bool within_next) {
  Checkpoint checkpoint;
  HR_ASSIGN_OR_RETURN(checkpoint.position, pipeline.Save(within_next));
  Pipeline::Provenance& provenance = pipeline.provenance();
  checkpoint.lineages = SaveLineages(provenance.dataset);
  if (!provenance.identity) provenance.identity = Identify(provenance.written);
  checkpoint.output_key = provenance.identity->output_key;
  checkpoint.lasting_key = provenance.identity->lasting_key;
  checkpoint.files = provenance.files->Infos(provenance.written);
  if (const auto& elastic = provenance.identity->elastic; elastic.ok()) {
    NoteProgress(*elastic, *provenance.lanes, checkpoint);
  }
  return EncodeCheckpoint(checkpoint);
}

absl::StatusOr<std::unique_ptr<Pipeline>> Resume(
    const DatasetPtr& dataset, absl::Span<const std::string_view> checkpoints,
    Allowed allowed, Pipeline::Options options) {
  if (checkpoints.empty())
    return InvalidArgument("there is no state to restore");
  std::vector<Checkpoint> all;
  bool has_old_draws = false;
  for (const std::string_view bytes : checkpoints) {
    HR_ASSIGN_OR_RETURN(all.emplace_back(), DecodeCheckpoint(bytes));
    if (!all.back().format_1_keys) continue;
    HR_ASSIGN_OR_RETURN(has_old_draws, MigrateFormat1(dataset, all.back()));
  }
  PipelineIdentity identity;
  HR_ASSIGN_OR_RETURN(Checkpoint saved,
                      Choose(dataset, std::move(all), identity));
  if (allowed.unchecked_files) saved.files.clear();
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
  Pipeline::Provenance& provenance = pipeline->provenance();
  provenance.identity = std::move(identity);
  provenance.files->Adopt(std::move(saved.files));
  for (const auto& [number, lane] : saved.lanes) {
    if (lane.ended) provenance.lanes->NoteEnd(number, lane.taken);
  }
  RestoreLineages(dataset, saved.lineages);
  if (has_old_draws) {
    WarnOnce(
        "This checkpoint has format 1, so the pipeline keeps the random orders "
        "and draws that it was made with. A fresh pipeline now has others, "
        "even with the same seeds. CHANGELOG.md tells how to keep a split.");
  }
  return pipeline;
}

}  // namespace headrace
