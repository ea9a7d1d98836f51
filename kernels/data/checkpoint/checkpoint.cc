#include "headrace/kernels/data/checkpoint/checkpoint.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/proto/checkpoint.pb.h"
#include "headrace/framework/proto/tensor_coding.h"
#include "headrace/framework/source_log.h"
#include "xxhash.h"

namespace headrace {
namespace {

using Stored = proto::Checkpoint;
using StoredLanes = google::protobuf::RepeatedPtrField<Stored::Lane>;
using StoredFiles = google::protobuf::RepeatedPtrField<Stored::File>;
using Fields = IteratorState::Fields;

constexpr std::string_view kMagic = "HRSTATE";
constexpr uint8_t kVersion = 2;
constexpr size_t kHeaderBytes = kMagic.size() + 1;
constexpr size_t kChecksumBytes = sizeof(uint64_t);

// No job gets this far, and sums of such counts cannot overflow.
constexpr int64_t kMaxCount = int64_t{1} << 60;
constexpr size_t kMaxPathBytes = 1 << 14;
constexpr size_t kMaxFilesBytes = 1 << 28;

absl::Status Malformed(std::string_view what) {
  return DataLoss("the checkpoint is malformed: ", what);
}

bool IsCount(int64_t value) { return value >= 0 && value <= kMaxCount; }

class StateWriter {
 public:
  explicit StateWriter(Stored& out) : out_(out) {}

  // Recurses as deeply as the pipeline's iterators do.
  absl::StatusOr<Stored::State> Write(const IteratorState& state) {
    Stored::State stored;
    stored.set_skip(state.skip);
    if (state.fields == nullptr) return stored;
    if (!numbers_.contains(state.fields.get())) {
      HR_RETURN_IF_ERROR(Add(*state.fields));
    }
    stored.set_fields(numbers_[state.fields.get()]);
    return stored;
  }

  absl::Status Write(const LanePositions& lanes, StoredLanes& out) {
    for (const auto& [number, lane] : lanes) {
      Stored::Lane& stored = *out.Add();
      stored.set_number(number);
      stored.set_taken(lane.taken);
      stored.set_ended(lane.ended);
      HR_ASSIGN_OR_RETURN(*stored.mutable_state(), Write(lane.state));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Add(const Fields& fields) {
    Stored::Fields stored;
    stored.mutable_numbers()->Add(fields.numbers.begin(), fields.numbers.end());
    for (const IteratorState& state : fields.states) {
      HR_ASSIGN_OR_RETURN(*stored.add_states(), Write(state));
    }
    for (const Tensor& tensor : fields.tensors) {
      proto::TensorProto encoded;
      HR_RETURN_IF_ERROR(EncodeTensor(tensor, encoded));
      if (!encoded.SerializeToString(stored.add_tensors())) {
        return ResourceExhausted(
            "a tensor in the pipeline's state exceeds 2 GiB");
      }
    }
    *out_.add_fields() = std::move(stored);
    numbers_[&fields] = out_.fields_size();
    return absl::OkStatus();
  }

  Stored& out_;
  absl::flat_hash_map<const Fields*, uint32_t> numbers_;
};

class StateReader {
 public:
  absl::Status Add(const Stored::Fields& stored) {
    auto fields = std::make_shared<Fields>();
    fields->numbers.assign(stored.numbers().begin(), stored.numbers().end());
    int depth = 1;
    for (const Stored::State& state : stored.states()) {
      HR_ASSIGN_OR_RETURN(fields->states.emplace_back(), Read(state));
      depth = std::max(depth, depths_[state.fields()] + 1);
    }
    if (depth > kMaxPipelineDepth) return Malformed("it is nested too deeply");
    for (const std::string& bytes : stored.tensors()) {
      proto::TensorProto encoded;
      if (!encoded.ParseFromString(bytes)) return Malformed("a bad tensor");
      HR_ASSIGN_OR_RETURN(fields->tensors.emplace_back(),
                          DecodeTensor(encoded));
    }
    fields_.push_back(std::move(fields));
    depths_.push_back(depth);
    return absl::OkStatus();
  }

  absl::StatusOr<IteratorState> Read(const Stored::State& state) const {
    if (state.fields() >= fields_.size() || !IsCount(state.skip())) {
      return Malformed("a bad state");
    }
    return IteratorState{fields_[state.fields()], state.skip()};
  }

  absl::StatusOr<LanePositions> Read(const StoredLanes& stored) const {
    LanePositions lanes;
    for (const Stored::Lane& lane : stored) {
      if (!IsCount(lane.taken())) return Malformed("a bad lane");
      HR_ASSIGN_OR_RETURN(IteratorState state, Read(lane.state()));
      lanes[lane.number()] = {std::move(state), lane.taken(), lane.ended()};
    }
    return lanes;
  }

 private:
  std::vector<std::shared_ptr<const Fields>> fields_ = {nullptr};
  std::vector<int> depths_ = {0};
};

void WriteFiles(absl::Span<const Source> sources, StoredFiles& out) {
  std::string_view previous;
  for (const auto& [path, is_pattern, state] : sources) {
    if (!state || path.size() > kMaxPathBytes) continue;
    const size_t shared =
        std::ranges::mismatch(previous, path).in2 - path.begin();
    Stored::File& file = *out.Add();
    file.set_shared_prefix(shared);
    file.set_suffix(std::string_view(path).substr(shared));
    file.set_is_pattern(is_pattern);
    file.set_size(state->size);
    file.set_modified_nanos(state->modified_nanos);
    file.set_version(state->version);
    file.set_target(state->target);
    file.set_contents(state->contents);
    previous = path;
  }
}

absl::StatusOr<std::vector<Source>> ReadFiles(const StoredFiles& stored) {
  std::vector<Source> sources;
  std::string path;
  size_t bytes = 0;
  for (const Stored::File& file : stored) {
    if (file.shared_prefix() > path.size()) return Malformed("a bad path");
    path.resize(file.shared_prefix());
    path += file.suffix();
    if (path.size() > kMaxPathBytes) return Malformed("a bad path");
    bytes += path.size() + sizeof(Source);
    if (bytes > kMaxFilesBytes) return Malformed("too many files");
    sources.push_back(
        {path, file.is_pattern(),
         SourceState{file.size(), file.modified_nanos(), file.version(),
                     file.target(), file.contents()}});
  }
  return sources;
}

absl::StatusOr<Outages::Record> ReadOutages(const Stored& stored) {
  if (stored.outage_places_size() != stored.outage_codes_size()) {
    return Malformed("a bad outage");
  }
  Outages::Record record = {.is_whole = stored.has_all_outages()};
  for (int i = 0; i < stored.outage_places_size(); ++i) {
    const absl::Status error(
        static_cast<absl::StatusCode>(stored.outage_codes(i)), "");
    if (!IsOutage(error)) return Malformed("a bad outage");
    record.latest.push_back({stored.outage_places(i), error.code()});
  }
  return record;
}

void WriteMixtures(const MixtureLedger::Record& record, Stored& out) {
  for (const auto& [key, end] : record.ends) {
    Stored::MixtureEnd& stored = *out.add_mixture_ends();
    stored.set_mixture(key.first);
    stored.set_lane(key.second);
    stored.set_iterator(end.iterator);
    stored.set_length(end.length);
  }
  std::map<Shares, Stored::Era*> eras;
  for (const auto& [iterator, own] : record.past) {
    for (const auto& [end, shares] : own) {
      Stored::Era*& era = eras[*shares];
      if (era == nullptr) {
        *(era = out.add_eras())->mutable_shares() = EncodeShares(*shares);
      }
      era->add_iterators(iterator);
      era->add_ends(end);
    }
  }
}

absl::StatusOr<MixtureLedger::Record> ReadMixtures(const Stored& stored) {
  MixtureLedger::Record record;
  for (const Stored::MixtureEnd& end : stored.mixture_ends()) {
    if (!IsCount(end.lane())) return Malformed("a bad lane");
    record.ends[{end.mixture(), end.lane()}] = {end.iterator(), end.length()};
  }
  for (const Stored::Era& era : stored.eras()) {
    HR_ASSIGN_OR_RETURN(Shares read, DecodeShares(era.shares()));
    const auto shares = std::make_shared<const Shares>(std::move(read));
    if (era.iterators_size() != era.ends_size() ||
        !std::ranges::all_of(era.ends(), IsCount)) {
      return Malformed("a bad era");
    }
    for (int i = 0; i < era.ends_size(); ++i) {
      record.past[era.iterators(i)][era.ends(i)] = shares;
    }
  }
  return record;
}

absl::Status ReadKeysOfFormat1(const Stored& stored, Checkpoint& checkpoint) {
  auto& [keys, lasting_key, elastic_key] = checkpoint.format_1.emplace();
  if (stored.has_lasting_key()) lasting_key = stored.lasting_key();
  if (stored.has_elastic_key()) elastic_key = stored.elastic_key();
  for (const Stored::Key& key : stored.keys()) {
    if (!IsCount(std::max(key.iterators(), ~key.iterators()))) {
      return Malformed("a bad count");
    }
    keys.push_back({key.entropy(), key.iteration(), key.iterators()});
  }
  return absl::OkStatus();
}

absl::Status ReadKeys(const Stored& stored, Checkpoint& checkpoint) {
  std::optional<PipelineKeys> keys = DecodeKeys(stored.stage_keys());
  if (!keys) return Malformed("bad keys");
  checkpoint.position.keys = *std::move(keys);
  for (const std::string& bytes : stored.lineages()) {
    std::optional<Lineage::State> lineage = Lineage::State::Decode(bytes);
    if (!lineage) return Malformed("a bad count");
    checkpoint.lineages.push_back(*std::move(lineage));
  }
  return absl::OkStatus();
}

absl::StatusOr<Stored> Unframe(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) {
    return InvalidArgument("these ", bytes.size(),
                           " bytes are no checkpoint of headrace's. Those of "
                           "TensorFlow cannot be read");
  }
  if (bytes.size() < kHeaderBytes + kChecksumBytes) {
    return DataLoss("the checkpoint is cut short");
  }
  uint64_t checksum;
  std::memcpy(&checksum, &bytes[bytes.size() - kChecksumBytes], kChecksumBytes);
  bytes.remove_suffix(kChecksumBytes);
  if (checksum != XXH3_64bits(bytes.data(), bytes.size())) {
    return DataLoss("the checkpoint is damaged or cut short: wrong checksum");
  }
  if (const uint8_t version = bytes[kMagic.size()];
      version < 1 || version > kVersion) {
    return FailedPrecondition("the checkpoint has format version ",
                              int{version}, ", and this release reads up to ",
                              int{kVersion});
  }
  Stored stored;
  if (!stored.ParseFromString(bytes.substr(kHeaderBytes))) {
    return Malformed("it does not parse");
  }
  return stored;
}

}  // namespace

bool StartsAsCheckpoint(std::string_view bytes) {
  return bytes.starts_with(kMagic);
}

absl::StatusOr<std::string> EncodeCheckpoint(const Checkpoint& checkpoint) {
  const PipelinePosition& position = checkpoint.position;
  Stored stored;
  stored.set_stage_keys(EncodeKeys(position.keys));
  for (const Lineage::State& lineage : checkpoint.lineages) {
    stored.add_lineages(lineage.Encode());
  }
  if (const auto& layout = position.layout_1) {
    stored.set_has_layout_1(true);
    stored.mutable_passes()->Add(layout->passes.begin(), layout->passes.end());
    stored.set_layout(layout->hash);
  }
  StateWriter states(stored);
  HR_ASSIGN_OR_RETURN(*stored.mutable_state(), states.Write(position.state));
  HR_RETURN_IF_ERROR(states.Write(checkpoint.lanes, *stored.mutable_lanes()));
  HR_RETURN_IF_ERROR(
      states.Write(position.lane_starts, *stored.mutable_lane_starts()));
  stored.set_position(position.results);
  stored.set_had_errors(position.had_errors);
  stored.set_none_failed(!position.any_failed);
  for (const auto [place, code] : position.outages.latest) {
    stored.add_outage_places(place);
    stored.add_outage_codes(static_cast<int>(code));
  }
  stored.set_has_all_outages(position.outages.is_whole);
  WriteMixtures(position.mixtures, stored);
  if (checkpoint.branches) *stored.mutable_branches() = *checkpoint.branches;
  stored.set_global_start(position.global_start);
  *stored.mutable_description() = *checkpoint.description;
  WriteFiles(*checkpoint.sources, *stored.mutable_files());
  WriteFiles(checkpoint.named->some, *stored.mutable_named_files());
  WriteFiles(checkpoint.absent_files, *stored.mutable_absent_files());
  stored.set_named_sizes(checkpoint.named->sizes);
  stored.set_named_times(checkpoint.named->times);
  stored.set_global_position(checkpoint.global_position);

  std::string bytes(kMagic);
  bytes += static_cast<char>(kVersion);
  if (!stored.AppendToString(&bytes)) {
    return ResourceExhausted("the state of the pipeline exceeds 2 GiB");
  }
  const uint64_t checksum = XXH3_64bits(bytes.data(), bytes.size());
  return bytes.append(reinterpret_cast<const char*>(&checksum), kChecksumBytes);
}

absl::StatusOr<Checkpoint> DecodeCheckpoint(std::string_view bytes) {
  HR_ASSIGN_OR_RETURN(const Stored stored, Unframe(bytes));
  Checkpoint checkpoint;
  PipelinePosition& position = checkpoint.position;
  HR_RETURN_IF_ERROR(bytes[kMagic.size()] == 1
                         ? ReadKeysOfFormat1(stored, checkpoint)
                         : ReadKeys(stored, checkpoint));
  if (stored.has_layout_1() ||
      (checkpoint.format_1 && stored.state().fields() != 0)) {
    position.layout_1 = {{stored.passes().begin(), stored.passes().end()},
                         stored.layout()};
  }
  StateReader states;
  for (const Stored::Fields& fields : stored.fields()) {
    HR_RETURN_IF_ERROR(states.Add(fields));
  }
  HR_ASSIGN_OR_RETURN(position.state, states.Read(stored.state()));
  HR_ASSIGN_OR_RETURN(position.lane_starts, states.Read(stored.lane_starts()));
  HR_ASSIGN_OR_RETURN(checkpoint.lanes, states.Read(stored.lanes()));
  if (!IsCount(stored.position()) || !IsCount(stored.global_start()) ||
      !IsCount(stored.global_position())) {
    return Malformed("a bad count");
  }
  position.results = stored.position();
  position.had_errors = stored.had_errors();
  position.any_failed = !stored.none_failed();
  HR_ASSIGN_OR_RETURN(position.outages, ReadOutages(stored));
  HR_ASSIGN_OR_RETURN(position.mixtures, ReadMixtures(stored));
  if (stored.has_branches()) {
    checkpoint.branches = std::make_shared<proto::Branches>(stored.branches());
  }
  position.global_start = stored.global_start();
  checkpoint.description =
      std::make_shared<proto::Description>(stored.description());
  HR_ASSIGN_OR_RETURN(std::vector<Source> sources, ReadFiles(stored.files()));
  checkpoint.sources =
      std::make_shared<std::vector<Source>>(std::move(sources));
  HR_ASSIGN_OR_RETURN(sources, ReadFiles(stored.named_files()));
  checkpoint.named = std::make_shared<NamedFiles>(NamedFiles{
      std::move(sources), stored.named_sizes(), stored.named_times()});
  HR_ASSIGN_OR_RETURN(checkpoint.absent_files,
                      ReadFiles(stored.absent_files()));
  checkpoint.global_position = stored.global_position();
  return checkpoint;
}

}  // namespace headrace
