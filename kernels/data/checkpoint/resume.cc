#include "headrace/kernels/data/checkpoint/resume.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "headrace/framework/shape_inference.h"
#include "headrace/framework/warnings.h"
#include "headrace/kernels/data/checkpoint/branches.h"
#include "headrace/kernels/data/checkpoint/checkpoint.h"
#include "headrace/kernels/data/checkpoint/description.h"
#include "headrace/kernels/data/checkpoint/format_1.h"
#include "headrace/kernels/data/checkpoint/takeover.h"
#include "headrace/kernels/data/runtime/chosen_seeds.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"

namespace headrace {
namespace {

// The pipeline that is to go on, as a checkpoint would have it draw.
struct Successor {
  Output graph;
  absl::Status status;  // Why the checkpoint's keys do not fit it, or OK.
  std::shared_ptr<const proto::Description> description = nullptr;
};

// A stage whose function has changed may need other seeds, and then keeps its
// own.
absl::StatusOr<Successor> WithKeys(const DatasetPtr& dataset,
                                   PipelineKeys& keys) {
  size_t used = 0;
  HR_ASSIGN_OR_RETURN(
      KeyedGraph keyed, GraphWithKeys(dataset, [&](const KeyPlace& place) {
        StageKey key = used < keys.size() ? keys[used] : StageKey();
        ++used;
        std::vector<int64_t> own =
            ChosenSeeds(place.stage.node().shared_from_this());
        if (!key.format_1 && own.size() != key.seeds.size())
          key.seeds = std::move(own);
        return key;
      }));
  Successor successor = {std::move(keyed.graph)};
  if (used == keys.size()) {
    keys = std::move(keyed.keys);
  } else {
    successor.status = FailedPrecondition(
        "the checkpoint is of a pipeline in which other stages draw random "
        "numbers");
  }
  HR_ASSIGN_OR_RETURN(proto::Description description,
                      Describe(successor.graph));
  successor.description =
      std::make_shared<proto::Description>(std::move(description));
  return successor;
}

// Fails unless all the differences are allowed, or concern only the ranks.
absl::Status CheckAllowed(const Differences& differences, Allowed allowed,
                          const Output& graph) {
  for (const Fact::Kind kind : differences.kinds) {
    if (kind == Fact::RANKS || (kind == Fact::PATHS && allowed.paths) ||
        (kind == Fact::FUNCTIONS && allowed.functions) ||
        (kind == Fact::WEIGHTS && allowed.weights)) {
      continue;
    }
    std::string remedy;
    if (kind == Fact::PATHS) {
      remedy = ". If the files have moved, restore with allow={\"paths\"}";
    } else if (kind == Fact::FUNCTIONS) {
      remedy =
          ". To go on with the new one, restore with allow={\"functions\"}";
    } else if (kind == Fact::WEIGHTS) {
      remedy = ". To go on with these, restore with allow={\"weights\"}";
    } else if (const auto elastic = AsElastic(graph); elastic.ok()) {
      if (elastic->lanes && !differences.first[Fact::WEIGHTS].empty()) {
        remedy =
            ". A new source may have moved the cut of for_rank(). Shuffle it, "
            "or give it a file for each lane";
      } else if (elastic->lanes) {
        remedy =
            ". If the job now has other ranks, the number of lanes must stay, "
            "and by default it is world_size";
      }
    } else if (!absl::IsNotFound(elastic.status())) {
      remedy = absl::StrCat(". The shards cannot change, since ",
                            elastic.status().message());
    } else if (differences.first[kind].find("ShardDataset") !=
               std::string::npos) {
      remedy = ". On one host, keep shard(1, 0)";
    }
    return FailedPrecondition("the checkpoint is of another pipeline: ",
                              differences.first[kind], remedy);
  }
  return absl::OkStatus();
}

absl::Status CheckFiles(const Checkpoint& saved, const Output& graph,
                        const Differences& differences, Allowed allowed) {
  if (allowed.unchecked_files) return absl::OkStatus();
  const absl::Status status =
      CheckUnchanged(*saved.sources, *saved.named, graph,
                     allowed.paths ? &differences.moves : nullptr);
  if (!absl::IsFailedPrecondition(status)) return status;
  return Annotate(status, "the checkpoint does not fit the data: ",
                  allowed.paths
                      ? ". To go on all the same, set check_files to false"
                      : ". If the files are faithful copies, restore with "
                        "allow={\"paths\"}");
}

// What a pipeline goes on from.
struct Choice {
  PipelinePosition position;
  Successor successor;
  // Its own checkpoint, or else all that it takes over from.
  std::vector<Checkpoint> saved;
};

absl::StatusOr<Choice> Choose(const DatasetPtr& dataset,
                              std::vector<Checkpoint> saved, Allowed allowed) {
  std::vector<Successor> successors;
  std::vector<Differences> differences;
  std::optional<size_t> own;
  // Describing may take long, and only the keys' seeds can change the result.
  const auto seeds_of = [&](size_t i) {
    std::vector<std::vector<int64_t>> seeds;
    for (const StageKey& key : saved[i].position.keys)
      seeds.push_back(key.seeds);
    return seeds;
  };
  for (size_t i = 0; i < saved.size(); ++i) {
    if (i > 0 && seeds_of(i) == seeds_of(0)) {
      successors.push_back(successors[0]);
    } else {
      HR_ASSIGN_OR_RETURN(successors.emplace_back(),
                          WithKeys(dataset, saved[i].position.keys));
    }
    const Differences& found = differences.emplace_back(
        Compare(*saved[i].description, *successors[i].description));
    if (!found.first[Fact::RANKS].empty() ||
        !CheckAllowed(found, allowed, successors[i].graph).ok()) {
      continue;
    }
    if (own) {
      return InvalidArgument("states ", *own, " and ", i,
                             " are both of this pipeline. Give just one");
    }
    own = i;
  }
  for (size_t i = own.value_or(0); i < (own ? *own + 1 : saved.size()); ++i) {
    HR_RETURN_IF_ERROR(
        CheckAllowed(differences[i], allowed, successors[i].graph));
    HR_RETURN_IF_ERROR(successors[i].status);
    // The files that the graph names are the same for every rank.
    Checkpoint files = {.sources = saved[i].sources,
                        .named = own || i == 0
                                     ? saved[i].named
                                     : std::make_shared<NamedFiles>()};
    HR_RETURN_IF_ERROR(
        CheckFiles(files, successors[i].graph, differences[i], allowed));
  }
  if (own) return Choice{saved[*own].position, successors[*own], {saved[*own]}};
  HR_ASSIGN_OR_RETURN(const ElasticPipeline elastic,
                      AsElastic(successors[0].graph));
  HR_ASSIGN_OR_RETURN(PipelinePosition position,
                      TakeOver(dataset, elastic, saved));
  for (Checkpoint& each : saved) each.lanes.clear();
  return Choice{std::move(position), successors[0], std::move(saved)};
}

// Adds what another number of ranks needs to go on from the checkpoint.
void NoteProgress(const ElasticPipeline& elastic, const LaneLedger& ledger,
                  Checkpoint& checkpoint) {
  PipelinePosition& position = checkpoint.position;
  const int64_t results = MultiplyDims(position.results, elastic.ratio);
  const int64_t used =
      AddDims(position.global_start, MultiplyDims(results, elastic.hosts));
  position.had_errors |= results < 0 || used < 0;
  checkpoint.global_position = std::max<int64_t>(used, 0);
  // A batch that fails takes an unknown number of results along.
  if (elastic.lanes && (elastic.ratio == 1 || !position.had_errors)) {
    checkpoint.lanes = ledger.After(*elastic.lanes, results, position.state);
  }
  // A restore does not visit a lane that has not begun, and would take it for
  // one that has ended.
  std::erase_if(position.mixtures.ends, [&](const auto& end) {
    const auto lane = checkpoint.lanes.find(end.first.second - 1);
    return lane != checkpoint.lanes.end() && lane->second.taken == 0 &&
           !lane->second.ended;
  });
}

}  // namespace

absl::StatusOr<std::string> SaveCheckpoint(Pipeline& pipeline,
                                           bool within_next) {
  Checkpoint checkpoint;
  HR_ASSIGN_OR_RETURN(checkpoint.position, pipeline.Save(within_next));
  Pipeline::Provenance& known = pipeline.provenance();
  if (known.description == nullptr) {
    HR_ASSIGN_OR_RETURN(proto::Description description,
                        Describe(known.written));
    known.description =
        std::make_shared<proto::Description>(std::move(description));
    HR_ASSIGN_OR_RETURN(known.branches, ListBranches(known.dataset));
  }
  if (known.named == nullptr) {
    known.named = std::make_shared<NamedFiles>(LookAtNamedFiles(known.written));
  }
  if (!known.elastic) known.elastic = AsElastic(known.written);
  checkpoint.lineages = SaveLineages(known.dataset);
  checkpoint.description = known.description;
  checkpoint.branches = known.branches;
  checkpoint.absent_files = known.absent_files;
  const SourceLog::Lease open =
      known.sources->Reopen(checkpoint.position.state);
  checkpoint.sources = known.sources->Sources();
  checkpoint.named = known.named;
  if (known.elastic->ok())
    NoteProgress(**known.elastic, *known.lanes, checkpoint);
  return EncodeCheckpoint(checkpoint);
}

absl::StatusOr<std::unique_ptr<Pipeline>> Resume(
    const DatasetPtr& dataset, absl::Span<const std::string_view> checkpoints,
    Allowed allowed, Pipeline::Options options) {
  if (checkpoints.empty())
    return InvalidArgument("there is no state to restore");
  std::vector<Checkpoint> all;
  bool has_old_draws = false;
  bool has_format_1 = false;
  for (const std::string_view bytes : checkpoints) {
    HR_ASSIGN_OR_RETURN(all.emplace_back(), DecodeCheckpoint(bytes));
    if (!all.back().format_1) continue;
    has_format_1 = true;
    HR_ASSIGN_OR_RETURN(has_old_draws, MigrateFormat1(dataset, all.back()));
  }
  const absl::Status fitting =
      FitBranches(dataset, absl::MakeSpan(all), allowed.paths);
  HR_ASSIGN_OR_RETURN(Choice choice, Choose(dataset, std::move(all), allowed));
  HR_RETURN_IF_ERROR(fitting);
  const Checkpoint& first = choice.saved[0];
  HR_ASSIGN_OR_RETURN(
      choice.position.mixtures.changes,
      ChangesOfShares(*first.description, *choice.successor.description,
                      choice.successor.graph));
  options.position = &choice.position;
  HR_ASSIGN_OR_RETURN(std::unique_ptr<Pipeline> pipeline,
                      Pipeline::Create(dataset, options));
  Pipeline::Provenance& known = pipeline->provenance();
  known.description = choice.successor.description;
  known.branches = first.branches;
  if (!allowed.unchecked_files) known.absent_files = first.absent_files;
  if (!allowed.paths && !allowed.unchecked_files) {
    if (!has_format_1 && !allowed.weights) known.named = first.named;
    for (const Source& source : *first.sources)
      SourceRecord::Note(known.sources, source);
  }
  for (const auto& [number, lane] : first.lanes) {
    if (lane.ended) known.lanes->NoteEnd(number, lane.taken);
  }
  RestoreLineages(dataset, first.lineages);
  if (has_old_draws) {
    WarnOnce(
        "This checkpoint has format 1, so the pipeline keeps the random orders "
        "and draws that it was made with. A fresh pipeline now has others, "
        "even with the same seeds. CHANGELOG.md tells how to keep a split.");
  }
  return pipeline;
}

}  // namespace headrace
