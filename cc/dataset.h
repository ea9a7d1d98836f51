// The C++ front end:
//
//   absl::StatusOr<Iterator> batches =
//       Dataset::TFRecords("train.tfrecord")
//           .Shuffle(1024)
//           .Map([](Value record) { return ParseExample(record, features); })
//           .Batch(64)
//           .MakeIterator();
//
// The methods do what those of the same names do in Python, unless a comment
// says otherwise.

#ifndef HEADRACE_CC_DATASET_H_
#define HEADRACE_CC_DATASET_H_

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/cc/fn.h"
#include "headrace/cc/value.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/element.h"
#include "headrace/framework/latency_stats.h"
#include "headrace/framework/proto/dataset_options.pb.h"
#include "headrace/framework/report/report.h"

namespace headrace {
class Pipeline;
}  // namespace headrace

namespace headrace::data {

using ::headrace::kAutoTune;
using Options = proto::Options;

struct SaveOptions {
  // "" for none, or "AUTO".
  std::string compression;
  // Gives each element the int64 number of its shard.
  std::optional<Fn> shard = std::nullopt;
};

struct PackOptions {
  // "split", "first_fit" or "best_fit". The default is "split", or "first_fit"
  // for several lengths.
  std::optional<std::string> mode = std::nullopt;
  // For a fit: "error", "truncate", "drop" or "split".
  std::string overlong = "error";
  int64_t open_rows = 64;
  bool drop_remainder = false;
  // A scalar for each component; by default zeros.
  Values padding = {};
};

struct MixOptions {
  // Gives an element's size. By default the shares are of elements.
  std::optional<Fn> size = std::nullopt;
  // Whether the mixture ends with the first source to end.
  bool stop_when_ended = false;
};

struct JsonColumn {
  std::string name;  // "a.b" is the key b of the object a.
  DataType dtype;
  // A size for each list on the way to the values; kUnknownDim allows any.
  TensorShape shape = {};
  // In place of a null or an absent key, which is otherwise an error.
  std::optional<Tensor> fallback = std::nullopt;
};

struct PaddingOptions {
  // One for each component, where kUnknownDim stands for the largest size in
  // the batch. By default they are the components' own.
  std::vector<TensorShape> shapes = {};
  // A scalar for each component; by default zeros.
  Values values = {};
  bool drop_remainder = false;
};

struct BucketOptions {
  PaddingOptions padding = {};
  // Pads open sizes to the bucket's longest length. The last bucket is an
  // error.
  bool pad_to_boundary = false;
};

struct SampleOptions {
  std::optional<int64_t> seed = std::nullopt;
  bool stop_on_empty_dataset = false;
  bool rerandomize_each_iteration = false;
};

struct CsvColumn {
  DataType dtype;
  // A scalar in place of an empty field, which is otherwise an error.
  std::optional<Tensor> fallback = std::nullopt;
};

struct CsvOptions {
  bool header = false;
  std::string delimiter = ",";
  bool use_quotes = true;
  std::string na_value = "";
  // The numbers of the columns to read, in rising order; by default all.
  std::vector<int64_t> select = {};
  std::string compression = "";
};

// The changes across which Restore goes on. A refusal says which it would need.
struct Allow {
  bool paths = false;      // Files that moved, with their names and sizes.
  bool functions = false;  // Other functions, or other values in them.
  bool weights = false;    // Other weights or sources in a mixture.
};

// A running pipeline. One caller at a time, except for Cancel.
class Iterator {
 public:
  Iterator(Iterator&&) noexcept;
  Iterator& operator=(Iterator&&) noexcept;
  ~Iterator();

  // Overwrites `element` and returns true, or returns false at the end. After
  // an error the next call goes on with the next element.
  absl::StatusOr<bool> Next(Element& element);
  // Makes the current call of Next, and every later one, fail soon.
  void Cancel();

  // The position, as bytes from which any process can go on. It works after
  // Cancel too.
  absl::StatusOr<std::string> Save();
  // Goes to a saved position. If that fails, nothing has changed. With
  // `check_files` false, the caller vouches that the files are the same. No
  // other call may run meanwhile.
  absl::Status Restore(std::string_view checkpoint, Allow allow = {},
                       bool check_files = true);
  // A template, so that `{}` is an Allow and does not turn the check off.
  template <std::same_as<bool> Bool>
  absl::Status Restore(std::string_view checkpoint, Bool check_files) {
    return Restore(checkpoint, Allow(), check_files);
  }
  // The same from the checkpoints of all the ranks of a job, however many it
  // had. See Dataset::ForRank.
  absl::Status Restore(const std::vector<std::string>& checkpoints,
                       Allow allow = {}, bool check_files = true);

  // The present value of each AUTOTUNE parameter, by "stage.parameter".
  std::vector<std::pair<std::string, int64_t>> TunedValues() const;
  // Where the time has gone so far; framework/report/report.h formats it. Any
  // thread may call this.
  proto::Report Report() const;
  // What the pass latency_all_edges has measured, by tag.
  std::map<std::string, LatencyHistogram> Latencies() const;

 private:
  friend class Dataset;
  explicit Iterator(std::unique_ptr<Pipeline> pipeline);

  std::unique_ptr<Pipeline> pipeline_;
};

// An immutable sequence of elements, or the first error in building it.
class Dataset {
 public:
  // From any op that makes a dataset:
  //
  //   Dataset(Apply("UniqueDataset", {other}))
  explicit Dataset(const Value& value);
  operator Value() const { return value_; }  // NOLINT

  static Dataset Range(const Value& stop) { return Range(0, stop); }
  static Dataset Range(const Value& start, const Value& stop,
                       const Value& step = 1);
  static Dataset Counter(int64_t start = 0, int64_t step = 1);
  // Endless int64 numbers below 2^32.
  static Dataset Random(std::optional<int64_t> seed = {},
                        bool rerandomize_each_iteration = false);
  static Dataset FromTensors(const Values& components);
  static Dataset FromTensorSlices(const Values& components);
  // The files that match, in the order of their names. Python's list_files
  // shuffles them; here, call Shuffle. It is an error if none match.
  static Dataset ListFiles(const std::string& pattern);
  // `files` is one name or a Value::Strings, and no folder. `compression` is
  // "", "ZLIB", "GZIP", "XZ", "BZIP2" or "ZSTD".
  static Dataset TFRecords(const Value& files,
                           const std::string& compression = "");
  static Dataset TextLines(const Value& files,
                           const std::string& compression = "");
  static Dataset FixedLengthRecords(const Value& files, int64_t record_bytes,
                                    int64_t header_bytes = 0,
                                    int64_t footer_bytes = 0,
                                    const std::string& compression = "");
  static Dataset Csv(const Value& files, const std::vector<CsvColumn>& columns,
                     const CsvOptions& options = {});
  // A string for each field: a suffix such as "jpg;png", "__key__" or
  // "__url__". A sample that lacks one is an error, unless it is among the
  // `defaults`.
  static Dataset WebDataset(
      const Value& files, const std::vector<std::string>& fields,
      const std::map<std::string, std::string>& defaults = {});
  // A component for each column. A file's first bytes show its compression.
  static Dataset JsonLines(const Value& files,
                           const std::vector<JsonColumn>& columns);
  // int32 rows from .npy and .bin files. `dtype` is that of a file's ids, if it
  // has neither a header nor Megatron's index.
  static Dataset Tokens(const Value& files, int64_t length, int64_t overlap = 0,
                        std::optional<DataType> dtype = {});
  static Dataset Zip(const std::vector<Dataset>& datasets);
  // `choices` has int64 indices into `datasets`.
  static Dataset ChooseFrom(const std::vector<Dataset>& datasets,
                            const Dataset& choices,
                            bool stop_on_empty_dataset = true);
  // Without weights, all are equally likely.
  static Dataset SampleFrom(const std::vector<Dataset>& datasets,
                            std::vector<double> weights = {},
                            const SampleOptions& options = {});
  static Dataset Mix(const std::map<std::string, Dataset>& sources,
                     const std::map<std::string, double>& weights,
                     const MixOptions& options = {});
  // What Save wrote in the directory `path`.
  static Dataset Load(const std::string& path);
  // The same, as one dataset for each shard.
  static absl::StatusOr<std::vector<Dataset>> LoadShards(
      const std::string& path);
  // A graph from ToGraphDef, from Python or from TensorFlow.
  static Dataset FromGraphDef(std::string_view bytes);

  // Without a parallelism, the optimizer chooses.
  Dataset Map(const Fn& function,
              std::optional<int64_t> parallelism = {}) const;
  Dataset Filter(const Fn& predicate) const;
  Dataset TakeWhile(const Fn& predicate) const;
  Dataset Unique() const;
  Dataset IgnoreErrors(bool log_warning = false) const;
  Dataset AssertCardinality(const Value& count) const;
  Dataset Concatenate(const Dataset& other) const;
  // The index is the first component.
  Dataset Enumerate(int64_t start = 0) const;
  // The class is the first component. Without `initial`, the input's
  // distribution is estimated from the elements so far.
  Dataset RejectionResample(const Fn& class_of,
                            const std::vector<double>& target,
                            const std::vector<double>& initial = {},
                            std::optional<int64_t> seed = {}) const;
  // `step` takes the state and then an element. It returns the next state and
  // then the element to yield.
  Dataset Scan(const Values& initial_state, const Fn& step) const;
  // Each component of a window is a dataset. By default they do not overlap.
  Dataset Window(int64_t size, std::optional<int64_t> shift = {},
                 int64_t stride = 1, bool drop_remainder = false) const;
  // `reduce` takes an int64 key and a Dataset, and returns a Dataset.
  // `window_size` takes the key.
  Dataset GroupByWindow(const Fn& key, const Fn& reduce,
                        const Fn& window_size) const;
  // `init` takes the key, `step` is as for Reduce, and `finalize` takes the
  // state.
  Dataset GroupByReducer(const Fn& key, const Fn& init, const Fn& step,
                         const Fn& finalize) const;
  Dataset FlatMap(const Fn& function) const;
  Dataset Interleave(const Fn& function, int64_t cycle_length = kAutoTune,
                     int64_t block_length = 1,
                     std::optional<int64_t> parallelism = {}) const;
  Dataset Batch(const Value& size, bool drop_remainder = false) const;
  Dataset PaddedBatch(const Value& size,
                      const PaddingOptions& options = {}) const;
  // A component whose shape is not fully known becomes a ragged one; see
  // ragged.h.
  Dataset RaggedBatch(const Value& size, bool drop_remainder = false) const;
  // Stacks single tensors. A batch's components are indices, values and a
  // shape.
  Dataset SparseBatch(const Value& size, const TensorShape& row_shape) const;
  Dataset Unbatch() const;
  // A Value::Ints of sizes is used in a cycle.
  Dataset Rebatch(const Value& size, bool drop_remainder = false) const;
  // There is one more batch size than there are boundaries.
  Dataset BucketBySequenceLength(const Fn& length,
                                 const std::vector<int64_t>& boundaries,
                                 const std::vector<int64_t>& batch_sizes,
                                 const BucketOptions& options = {}) const;
  // `padding` is as in PackOptions.
  Dataset BatchBySize(const Fn& size, const Value& max_size,
                      const Values& padding = {},
                      const Value& max_wait = 256) const;
  // One length cuts all components alike, or else each has its own. After the
  // components, a row has segment ids and positions for each length.
  Dataset Pack(const std::vector<int64_t>& lengths,
               const PackOptions& options = {}) const;
  Dataset Shuffle(const Value& buffer_size, std::optional<int64_t> seed = {},
                  bool reshuffle_each_iteration = true) const;
  // Offset indexes of TFRecord files are kept in `index_directory`, if any.
  Dataset GlobalShuffle(std::optional<int64_t> seed = {},
                        bool reshuffle_each_iteration = true,
                        const std::string& index_directory = "") const;
  Dataset Repeat(const Value& count = -1) const;
  Dataset Take(const Value& count) const;
  Dataset Skip(const Value& count) const;
  Dataset Shard(const Value& num_shards, const Value& index) const;
  // One rank's share, as docs/ranks.md describes. `world_size` must divide
  // `lanes`, and is its default. `seed` decides the draws of unseeded ops.
  Dataset ForRank(int64_t rank, int64_t world_size,
                  std::optional<int64_t> lanes = {}, uint64_t seed = 0) const;
  Dataset Prefetch(const Value& buffer_size = kAutoTune) const;
  // In memory, unless there is a `filename`.
  Dataset Cache(const Value& filename = "") const;
  Dataset Snapshot(const Value& path,
                   const std::string& compression = "AUTO") const;
  Dataset WithOptions(const Options& options) const;

  // Outside a function, Evaluate gives the tensors of these three. `step` takes
  // the state and then an element, and returns the next state.
  Values Reduce(const Values& initial_state, const Fn& step) const;
  Values GetSingleElement() const;
  Values At(const Value& index) const;

  absl::Status status() const { return value_.status(); }
  // The dtype and the static shape of each component.
  absl::StatusOr<ElementSpec> Spec() const;

  // These are not for a dataset that depends on a function's parameters.
  absl::StatusOr<Iterator> MakeIterator() const;
  absl::Status Save(const std::string& path,
                    const SaveOptions& options = {}) const;
  absl::StatusOr<int64_t> Cardinality() const;
  absl::StatusOr<uint64_t> Fingerprint() const;
  absl::StatusOr<std::string> Explain() const;
  absl::StatusOr<std::string> ToGraphDef() const;
  // For the functions of kernels/data/rewrite_utils.h and hash_utils.h.
  absl::StatusOr<DatasetPtr> Get() const;

 private:
  // Applies `op` to this dataset, the function's captures and `rest`.
  Dataset WithFunction(std::string_view op, std::string_view attr,
                       const Fn& function, const Values& rest) const;
  absl::StatusOr<Output> Graph() const;

  Value value_;
};

}  // namespace headrace::data

#endif  // HEADRACE_CC_DATASET_H_
