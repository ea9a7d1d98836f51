#ifndef HEADRACE_KERNELS_PARSING_FEATURE_FINDER_H_
#define HEADRACE_KERNELS_PARSING_FEATURE_FINDER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace headrace {

// Finds the entries that have given keys in a serialized Example or
// SequenceExample. A writer orders its keys alike in every record, so each key
// is predicted from what followed the last one before; a hash table is the
// fallback. Not thread-safe.
class FeatureFinder {
 public:
  // The values are the field numbers.
  enum class Map { kFeatures = 1, kFeatureLists = 2 };

  explicit FeatureFinder(Map map) : map_(map) {}

  // Returns the key's slot. Equal keys share one.
  int AddKey(std::string_view key);
  const std::string& key(int slot) const { return keys_[slot].text; }

  // False if the record is malformed. Of entries with the same key the last
  // counts, except that a Feature of no kind is passed over.
  bool Scan(std::string_view record);

  // The Feature or FeatureList within the record last scanned. Its data() is
  // null if there was none.
  std::string_view found(int slot) const { return found_[slot]; }

 private:
  static constexpr int kStart = 0;

  struct Key {
    // `limit` bounds the memory that may be read after `candidate`.
    bool Matches(std::string_view candidate, const char* limit) const;

    std::string text;
    // The first eight bytes, and which bits of those exist.
    uint64_t head = 0;
    uint64_t head_mask = 0;
    int successor = kStart;
  };

  bool ScanMap(std::string_view entries, const char* limit);
  // Returns kStart for a key that is not wanted.
  int SlotOf(std::string_view key, int previous, const char* limit);

  Map map_;
  // Slot kStart is no key. It precedes the first one of a record.
  std::vector<Key> keys_ = std::vector<Key>(1);
  std::vector<std::string_view> found_ = std::vector<std::string_view>(1);
  absl::flat_hash_map<std::string, int> slots_;
  // Bit n % 64 is set if some key has n bytes.
  uint64_t key_sizes_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_PARSING_FEATURE_FINDER_H_
