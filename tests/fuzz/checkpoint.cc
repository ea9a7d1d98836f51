// Checkpoints, restored into real pipelines. A checksum guards against damage
// but not against a writer's fault, so most inputs are given a valid one.

#include <chrono>
#include <cstdint>
#include <iterator>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "headrace/framework/cancellation.h"
#include "headrace/framework/proto/checkpoint.pb.h"
#include "headrace/framework/proto/tensor_coding.h"
#include "headrace/kernels/data/checkpoint/resume.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"
#include "xxhash.h"

namespace headrace::fuzz {
namespace {

using Stored = proto::Checkpoint;

// Between them they have every kind of state. The corpus goes by their places.
constexpr const char* kPipelines[] = {
    "range(20) | shuffle(5, 1) | repeat(2) | batch(3)",
    "range(9) | skip(2) | take(5) | shard(2, 1) | repeat(3) | prefetch(2)",
    "range(5) | interleave(fn(x) { range(x) }, 3, 2)",
    "range(5) | parallel_interleave(fn(x) { range(x) }, 2, "
    "deterministic=\"true\")",
    "range(5) | flat_map(fn(x) { range(x) | shuffle(2, 1) })",
    "s = range(3); zip({s | concatenate(s) | concatenate(s), random(1, 2)})",
    "range(20) | batch(3) | rebatch([2, 4]) | unbatch() | batch(8)",
    "range(9) | window(3, 2, 1) | flat_map(fn(w) { w | batch(3) })",
    "range(9) | scan({7}, fn(s: int64[], x: int64[]) { x, s })",
    "range(2) | repeat(9) | directed_interleave({range(3), range(9)})",
    "range(12) | global_shuffle(1, 2) | shard(2, 0) | batch(2) | repeat(2)",
    "range(6) | cache(\"\") | shuffle(3, 1) | repeat(2) | unique()",
    "range(9) | map(fn(x) { Fill([2], x) }) | padded_batch(2, {[3]}, {0})",
    "range(3) | repeat(4) | group_by_window(key_func=fn(x: int64[]) { x }, "
    "reduce_func=fn(k: int64[], w: dataset<int64[]>) { w | batch(9) }, "
    "window_size_func=fn(k: int64[]) { 3 })",
    R"(TextLineDataset(["fuzz://a", "fuzz://b"], "", 4) | shuffle(3, 1))",
    R"(FixedLengthRecordDatasetV2("fuzz://a", 1, 3, 2, 4, "") | repeat(2))",
};
constexpr std::string_view kFileContents = "a\nbb\nccc\ndddd\n\n";

constexpr size_t kHeaderBytes = 8;
constexpr size_t kChecksumBytes = 8;
constexpr int kMaxSteps = 16;

const std::string& SavedAfter(const DatasetPtr& dataset, int steps) {
  static absl::NoDestructor<std::map<std::pair<DatasetPtr, int>, std::string>>
      made;
  std::string& saved = (*made)[{dataset, steps}];
  if (saved.empty()) {
    const auto pipeline = Pipeline::Create(dataset, {}).value();
    Element element;
    for (int i = 0; i < steps; ++i) ABSL_CHECK_OK(pipeline->Next(element));
    saved = SaveCheckpoint(*pipeline).value();
  }
  return saved;
}

std::string WithChecksum(std::string bytes) {
  const uint64_t checksum = XXH3_64bits(bytes.data(), bytes.size());
  return bytes.append(reinterpret_cast<const char*>(&checksum), kChecksumBytes);
}

// Most choices give a number near `old`, and the rest an extreme one.
int64_t Changed(int64_t old, uint8_t choice) {
  using Range = std::numeric_limits<int64_t>;
  constexpr int64_t kExtremes[] = {0,
                                   -1,
                                   Range::min(),
                                   Range::max(),
                                   Range::max() - 1,
                                   int64_t{1} << 31,
                                   int64_t{1} << 32,
                                   int64_t{1} << 60};
  if (choice < std::size(kExtremes)) return kExtremes[choice];
  return static_cast<int64_t>(static_cast<uint64_t>(old) + choice - 128);
}

std::string SomeTensor(uint8_t choice) {
  const Tensor tensors[] = {
      Tensor::Scalar(int64_t{1}),  Tensor::Scalar("a"),
      Tensor::Vector<int64_t>({}), Tensor::Vector<int64_t>({1, 2, 3}),
      Tensor::Vector<float>({1}),  Tensor::Scalar(Variant())};
  proto::TensorProto encoded;
  ABSL_CHECK_OK(EncodeTensor(tensors[choice % std::size(tensors)], encoded));
  return encoded.SerializeAsString();
}

// Takes four bytes: whose fields to change, in what way, where, and to what.
void Edit(std::string_view& input, Stored& stored) {
  const int owner = TakeChoice(input) % (stored.fields_size() + 1);
  const int way = TakeChoice(input) % 8;
  const int place = TakeChoice(input);
  const uint8_t value = TakeChoice(input);
  if (owner == stored.fields_size()) {
    Stored::State& state = *stored.mutable_state();
    if (way % 4 == 0) state.set_skip(Changed(state.skip(), value));
    if (way % 4 == 1) stored.set_position(Changed(stored.position(), value));
    if (way % 4 == 2) stored.set_global_start(Changed(0, value));
    if (way % 4 == 3) stored.set_layout(value);
    return;
  }
  Stored::Fields& fields = *stored.mutable_fields(owner);
  if (way < 4 && !fields.numbers().empty()) {
    const int at = place % fields.numbers_size();
    fields.set_numbers(at, Changed(fields.numbers(at), value));
  } else if (way < 6 && !fields.states().empty()) {
    Stored::State& state = *fields.mutable_states(place % fields.states_size());
    if (way == 4) state.set_skip(Changed(state.skip(), value));
    if (way == 5) state.set_fields(value % (owner + 1));
  } else if (way == 6 && !fields.tensors().empty()) {
    fields.set_tensors(place % fields.tensors_size(), SomeTensor(value));
  } else {
    fields.add_numbers(Changed(0, value));
  }
}

// A state may ask for any amount of replaying, but that must be interruptible.
std::chrono::steady_clock::time_point deadline;
bool IsLate() { return std::chrono::steady_clock::now() > deadline; }

bool ResumeAndRead(const DatasetPtr& dataset, std::string_view checkpoint) {
  constexpr int kMaxResults = 64;
  const auto pipeline =
      Resume(dataset, {checkpoint}, {.unchecked_files = true});
  if (!pipeline.ok()) return false;
  const ElementSpec& spec = *dataset->element_spec();
  bool has_error = false;
  Element element;
  for (int i = 0; i < kMaxResults; ++i) {
    const absl::StatusOr<bool> found = (*pipeline)->Next(element);
    has_error |= !found.ok();
    if (!found.ok()) continue;
    if (!*found) break;
    ABSL_CHECK_EQ(element.components.size(), spec.size());
    for (size_t c = 0; c < spec.size(); ++c) {
      ABSL_CHECK(element.components[c].dtype() == spec[c].dtype);
      ABSL_CHECK(element.components[c].shape().IsCompatibleWith(spec[c].shape));
    }
  }
  return SaveCheckpoint(**pipeline).ok() && !has_error;
}

}  // namespace

// The first byte chooses the pipeline. The second chooses where it was saved,
// and whether the rest is a whole checkpoint, a payload that is merged into the
// saved one, or edits to that.
bool FuzzCheckpoint(std::string_view input) {
  SetFile(kFileContents);
  const DatasetPtr& dataset =
      Dataset(kPipelines[TakeChoice(input) % std::size(kPipelines)]);
  const uint8_t choice = TakeChoice(input);
  const std::string& saved = SavedAfter(dataset, choice % kMaxSteps);
  Stored stored;
  ABSL_CHECK(stored.ParseFromString(saved.substr(
      kHeaderBytes, saved.size() - kHeaderBytes - kChecksumBytes)));

  std::string checkpoint(input);
  if (const int form = choice / kMaxSteps; form != 1) {
    while (form != 2 && !input.empty()) Edit(input, stored);
    checkpoint = WithChecksum(absl::StrCat(saved.substr(0, kHeaderBytes),
                                           stored.SerializeAsString(), input));
  }
  deadline = std::chrono::steady_clock::now() + Patience();
  const InterruptScope interrupts(IsLate);
  return ResumeAndRead(dataset, checkpoint);
}

}  // namespace headrace::fuzz
