#ifndef HEADRACE_KERNELS_DATA_STORED_WRITER_H_
#define HEADRACE_KERNELS_DATA_STORED_WRITER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/element.h"
#include "headrace/framework/io/atomic_file.h"
#include "headrace/framework/tensor_spec.h"
#include "headrace/kernels/data/stored/manifest.pb.h"

namespace headrace::stored {

// Whether one of TensorFlow's names for a compression asks for any.
absl::StatusOr<bool> WantsCompression(std::string_view name);

// Fails if such elements cannot be stored. With `sharded`, the first component
// must be a scalar int64.
absl::Status CheckStorable(const ElementSpec& spec, bool sharded);

// Writes a stored dataset, which nobody sees before Commit(). After a failure
// it must be dropped.
class Writer {
 public:
  struct Options {
    bool compress = false;
    // The first component is not stored, but is the number of a shard.
    bool sharded = false;
  };

  // Makes the directory if need be, and clears it of abandoned files.
  static absl::StatusOr<std::unique_ptr<Writer>> Create(std::string_view path,
                                                        const ElementSpec& spec,
                                                        Options options);

  absl::Status Add(const Element& element);
  // It goes to the shard of the last element.
  absl::Status AddError(const absl::Status& error);

  // For the fields besides `components` and `shards`.
  proto::Manifest& manifest() { return manifest_; }
  absl::Status Commit();

 private:
  struct Shard {
    std::string block;
    uint64_t results = 0;
    proto::Manifest::Shard written;
  };

  explicit Writer(Options options) : options_(options) {}

  absl::Status Added(Shard& shard);
  absl::Status Flush(Shard& shard);
  // Empty if that would not be worth the time that reading it takes.
  std::string_view Deflate(std::string_view bytes);
  absl::Status Append(std::string_view bytes);

  const Options options_;
  std::unique_ptr<AtomicFile> file_;
  uint64_t offset_ = 0;
  proto::Manifest manifest_;
  std::map<int64_t, Shard> shards_;
  int64_t last_shard_ = 0;
  std::string deflated_;
};

}  // namespace headrace::stored

#endif  // HEADRACE_KERNELS_DATA_STORED_WRITER_H_
