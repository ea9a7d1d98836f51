#ifndef HEADRACE_KERNELS_PARSING_FEATURE_FINDER_H_
#define HEADRACE_KERNELS_PARSING_FEATURE_FINDER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace headrace {

// Finds the entries that have given keys in a serialized Example or
// SequenceExample. Keys are looked up in a table so sparse that the first probe
// nearly always decides. Unlike guessing each key from the one before, that
// costs the same whatever their order and whichever are left out. Not
// thread-safe.
class FeatureFinder {
 public:
  // The values are the field numbers.
  enum class Map { kFeatures = 1, kFeatureLists = 2 };

  explicit FeatureFinder(Map map) : map_(map) {}

  // Returns the key's slot. Equal keys share one.
  int AddKey(std::string_view key);
  const std::string& key(int slot) const { return keys_[slot]; }

  // False if the record is malformed. Of entries with the same key the last
  // counts, except that a Feature of no kind is passed over.
  bool Scan(std::string_view record);

  // The Feature or FeatureList within the record last scanned. Its data() is
  // null if there was none.
  std::string_view found(int slot) const { return found_[slot]; }

 private:
  // The slot of every key that is not wanted.
  static constexpr int kUnwanted = 0;
  static constexpr size_t kBucketsPerKey = 8;

  struct Bucket {
    uint64_t digest = 0;
    uint32_t key_size = 0;
    int slot = kUnwanted;
  };

  // The bucket that has `key`, or else the empty one where it belongs.
  Bucket& Find(absl::Span<Bucket> table, std::string_view key,
               uint64_t digest) const;
  void Insert(int slot);
  bool ScanMap(std::string_view entries, const char* limit);

  Map map_;
  std::vector<std::string> keys_ = std::vector<std::string>(1);
  std::vector<std::string_view> found_ = std::vector<std::string_view>(1);
  // Linear probing. The size is a power of two.
  std::vector<Bucket> table_ = std::vector<Bucket>(2 * kBucketsPerKey);
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_PARSING_FEATURE_FINDER_H_
