#include "headrace/kernels/data/checkpoint.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/proto/checkpoint.pb.h"
#include "headrace/framework/proto/tensor_coding.h"
#include "xxhash.h"

namespace headrace {
namespace {

using Stored = proto::Checkpoint;
using StoredLanes = google::protobuf::RepeatedPtrField<Stored::Lane>;
using Fields = IteratorState::Fields;

constexpr std::string_view kMagic = "HRSTATE";
constexpr uint8_t kVersion = 2;
constexpr size_t kHeaderBytes = kMagic.size() + 1;
constexpr size_t kChecksumBytes = sizeof(uint64_t);

// No job gets this far, and sums of such counts cannot overflow.
constexpr int64_t kMaxCount = int64_t{1} << 60;
constexpr size_t kMaxPathBytes = 1 << 14;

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
      encoded.SerializeToString(stored.add_tensors());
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

void WriteFiles(const FileInfos& files, Stored& out) {
  std::string_view previous;
  for (const auto& [path, info] : files) {
    const size_t shared =
        std::ranges::mismatch(previous, path).in2 - path.begin();
    Stored::File& file = *out.add_files();
    file.set_shared_prefix(shared);
    file.set_suffix(path.substr(shared));
    file.set_size(info.size);
    file.set_modified_nanos(info.modified_nanos);
    file.set_version(info.version);
    previous = path;
  }
}

absl::StatusOr<FileInfos> ReadFiles(const Stored& stored) {
  if (stored.files_size() > InputFiles::kMaxFiles) {
    return Malformed("too many files");
  }
  FileInfos files;
  std::string path;
  for (const Stored::File& file : stored.files()) {
    if (file.shared_prefix() > path.size()) return Malformed("a bad path");
    path.resize(file.shared_prefix());
    path += file.suffix();
    if (path.size() > kMaxPathBytes) return Malformed("a bad path");
    files[path] = {.size = file.size(),
                   .modified_nanos = file.modified_nanos(),
                   .version = file.version()};
  }
  return files;
}

absl::Status ReadKeysOfFormat1(const Stored& stored, Checkpoint& checkpoint) {
  std::vector<Format1Key>& keys = checkpoint.format_1_keys.emplace();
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

absl::StatusOr<std::string> EncodeCheckpoint(const Checkpoint& checkpoint) {
  const PipelinePosition& position = checkpoint.position;
  Stored stored;
  stored.set_stage_keys(EncodeKeys(position.keys));
  for (const Lineage::State& lineage : checkpoint.lineages) {
    stored.add_lineages(lineage.Encode());
  }
  stored.mutable_passes()->Add(position.passes.begin(), position.passes.end());
  stored.set_layout(position.layout);
  StateWriter states(stored);
  HR_ASSIGN_OR_RETURN(*stored.mutable_state(), states.Write(position.state));
  HR_RETURN_IF_ERROR(states.Write(checkpoint.lanes, *stored.mutable_lanes()));
  HR_RETURN_IF_ERROR(
      states.Write(position.lane_starts, *stored.mutable_lane_starts()));
  stored.set_position(position.results);
  stored.set_had_errors(position.had_errors);
  stored.set_global_start(position.global_start);
  if (checkpoint.output_key) stored.set_output_key(*checkpoint.output_key);
  if (checkpoint.lasting_key) stored.set_lasting_key(*checkpoint.lasting_key);
  WriteFiles(checkpoint.files, stored);
  if (checkpoint.elastic_key) stored.set_elastic_key(*checkpoint.elastic_key);
  stored.set_global_position(checkpoint.global_position);

  if (stored.ByteSizeLong() > std::numeric_limits<int>::max()) {
    return ResourceExhausted("the state of the pipeline exceeds 2 GiB");
  }
  std::string bytes(kMagic);
  bytes += static_cast<char>(kVersion);
  stored.AppendToString(&bytes);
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
  position.passes.assign(stored.passes().begin(), stored.passes().end());
  position.layout = stored.layout();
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
  position.global_start = stored.global_start();
  if (stored.has_output_key()) checkpoint.output_key = stored.output_key();
  if (stored.has_lasting_key()) checkpoint.lasting_key = stored.lasting_key();
  HR_ASSIGN_OR_RETURN(checkpoint.files, ReadFiles(stored));
  if (stored.has_elastic_key()) checkpoint.elastic_key = stored.elastic_key();
  checkpoint.global_position = stored.global_position();
  return checkpoint;
}

}  // namespace headrace
