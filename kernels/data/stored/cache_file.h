// The file of a cache or a snapshot: finding out whether it is current, and
// filling it.

#ifndef HEADRACE_KERNELS_DATA_STORED_CACHE_FILE_H_
#define HEADRACE_KERNELS_DATA_STORED_CACHE_FILE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "headrace/framework/iterator.h"
#include "headrace/kernels/data/checkpoint/source_record.h"
#include "headrace/kernels/data/stored/stored_file.h"
#include "headrace/kernels/data/stored/writer.h"

namespace headrace::stored {

// Remembers a cache's input as it was written. It is an argument of the
// dataset, so rewrites leave it alone and all of its pipelines share it.
class CacheKey final : public VariantValue {
 public:
  CacheKey(DatasetPtr input, const RandomState& random)
      : input_(std::move(input)), random_(random) {}

  std::string_view type_name() const override { return "cache key"; }
  std::optional<std::string> Identity() const override { return ""; }

  // The input's OutputKey when this was first called, since running a callback
  // may change what identifies it. An input that has none gets a random key,
  // and a warning that names `location`.
  absl::StatusOr<uint64_t> Get(std::string_view location,
                               const Cancellation& cancellation) const;

  // The input draws as it would where the cache was made, so that any epoch of
  // a repeat fills the file alike.
  const RandomState& random() const { return random_; }

  // Records that a pass is known to the user, and returns whether it was.
  bool Acknowledge(uint64_t pass) const {
    return known_pass_.exchange(pass) == pass;
  }

 private:
  const DatasetPtr input_;
  const RandomState random_;
  mutable std::atomic<uint64_t> key_ = 0;
  mutable std::atomic<uint64_t> known_pass_ = 0;
};

// One pass over the input, which is written as it is read.
class Filling {
 public:
  // As IteratorBase::GetNext. The file is published at the input's end.
  absl::StatusOr<bool> Next(Element& element);

  // Why there will be no file, or OK. It does not affect the results.
  const absl::Status& failure() const { return failure_; }
  IteratorBase& input() { return *input_; }

 private:
  friend class CacheFile;

  explicit Filling(SourceLog* outer)
      : sources_(SourceRecord::kFileCache, outer) {}

  absl::StatusOr<bool> ReadInput(Element& element);
  absl::Status Write(const absl::StatusOr<bool>& result,
                     const Element& element);

  SourceRecord sources_;
  std::unique_ptr<IteratorBase> input_;
  int64_t cardinality_ = kUnknownCardinality;
  std::unique_ptr<Writer> writer_;  // Null once it has committed or failed.
  absl::Status failure_;
  // What followed the element that should have been the last.
  std::optional<absl::StatusOr<bool>> ahead_;
  Element element_ahead_;
};

// Thread-safe. In each method, `context` is the one for the input's iterator.
class CacheFile {
 public:
  struct Options {
    DatasetPtr input;
    const CacheKey* key = nullptr;
    // A snapshot's location is a directory with a file for each key. A cache's
    // is the name of its one file, without the extension.
    std::string location;
    bool is_snapshot = false;
    Writer::Options format;
  };

  explicit CacheFile(Options options) : options_(std::move(options)) {}

  const std::string& location() const { return options_.location; }
  const RandomState& random() const { return options_.key->random(); }

  // Null if there is no file, or, with a warning, if it is stale or damaged.
  absl::StatusOr<std::shared_ptr<const StoredFile>> Find(
      const IteratorContext& context) const;

  // Starts a pass, whose number is `pass`. Without one, it writes no file.
  absl::StatusOr<std::unique_ptr<Filling>> Fill(
      IteratorContext context, std::optional<uint64_t> pass) const;

  // Runs a whole pass if Find() gives null.
  absl::StatusOr<std::shared_ptr<const StoredFile>> FindOrFill(
      const IteratorContext& context) const;

 private:
  struct Target {
    std::string path;
    uint64_t key;
  };

  absl::StatusOr<Target> FindTarget(const IteratorContext& context) const;
  absl::StatusOr<std::unique_ptr<Writer>> NewWriter(
      const IteratorContext& context, uint64_t pass) const;
  // Empty if the file is current.
  absl::StatusOr<std::string> WhyStale(const StoredFile& file, uint64_t key,
                                       const IteratorContext& context) const;

  const Options options_;
  // The pass whose sources this pipeline has checked. There may be millions, so
  // it does that once, and not in each epoch.
  mutable std::atomic<uint64_t> checked_pass_ = 0;
};

}  // namespace headrace::stored

#endif  // HEADRACE_KERNELS_DATA_STORED_CACHE_FILE_H_
