#include "headrace/kernels/parsing/feature_finder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "absl/base/prefetch.h"
#include "headrace/kernels/parsing/wire.h"

namespace headrace {
namespace {

// Longer records mostly consist of long values, which a scan steps over.
constexpr size_t kMaxPrefetchedBytes = 1024;
constexpr size_t kWordSize = sizeof(uint64_t);
constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
constexpr uint8_t kEntryTag = wire::Tag(1, wire::kBytes);
constexpr uint8_t kKeyTag = wire::Tag(1, wire::kBytes);
constexpr uint8_t kValueTag = wire::Tag(2, wire::kBytes);

uint64_t Load(const char* p) {
  uint64_t word;
  std::memcpy(&word, p, kWordSize);
  return word;
}

// A hash, which for a key of up to one word is the key itself. Memory may be
// read up to `limit`.
inline uint64_t Digest(std::string_view key, const char* limit) {
  uint64_t digest = 0;
  if (key.size() > kWordSize) {
    for (size_t i = 0; i + kWordSize < key.size(); i += kWordSize) {
      digest = std::rotl((digest ^ Load(&key[i])) * kGoldenRatio, 32);
    }
    return digest ^ Load(&key[key.size() - kWordSize]);
  }
  if (key.empty()) return digest;
  if (limit - key.data() >= ptrdiff_t{kWordSize}) {
    return Load(key.data()) & ~uint64_t{0} >> 8 * (kWordSize - key.size());
  }
  std::memcpy(&digest, key.data(), key.size());
  return digest;
}

uint64_t Digest(std::string_view key) {
  return Digest(key, key.data() + key.size());
}

struct Entry {
  std::string_view key;
  std::string_view value;
};

// Reads an entry that is short, and has just a key and then a value.
inline bool ReadUsualEntry(std::string_view message, Entry& entry) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(message.data());
  const size_t size = message.size();
  if (size < 4 || size >= 0x80 || bytes[0] != kKeyTag) return false;
  const size_t key_size = bytes[1];
  if (key_size > size - 4) return false;
  const size_t value_size = size - 4 - key_size;
  entry = {{message.data() + 2, key_size},
           {message.data() + 4 + key_size, value_size}};
  return bytes[2 + key_size] == kValueTag && bytes[3 + key_size] == value_size;
}

ABSL_ATTRIBUTE_NOINLINE std::optional<Entry> ReadAnyEntry(
    std::string_view message) {
  Entry entry = {message.substr(0, 0), message.substr(0, 0)};
  wire::Reader reader(message);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag == kKeyTag) entry.key = field.payload;
    if (field.tag == kValueTag) entry.value = field.payload;
  }
  if (!reader.done()) return std::nullopt;
  return entry;
}

}  // namespace

ABSL_ATTRIBUTE_ALWAYS_INLINE inline FeatureFinder::Bucket& FeatureFinder::Find(
    absl::Span<Bucket> table, std::string_view key, uint64_t digest) const {
  const size_t mask = table.size() - 1;
  for (size_t i = digest * kGoldenRatio >> std::countl_zero(mask);;
       i = (i + 1) & mask) {
    Bucket& bucket = table[i];
    if (bucket.slot == kUnwanted ||
        (bucket.digest == digest && bucket.key_size == key.size() &&
         (key.size() <= kWordSize || key == keys_[bucket.slot]))) {
      return bucket;
    }
  }
}

void FeatureFinder::Insert(int slot) {
  const std::string& key = keys_[slot];
  const uint64_t digest = Digest(key);
  Find(absl::MakeSpan(table_), key, digest) = {
      digest, static_cast<uint32_t>(key.size()), slot};
}

int FeatureFinder::AddKey(std::string_view key) {
  const int known = Find(absl::MakeSpan(table_), key, Digest(key)).slot;
  if (known != kUnwanted) return known;
  const int slot = static_cast<int>(keys_.size());
  keys_.emplace_back(key);
  found_.emplace_back();
  if (keys_.size() * kBucketsPerKey > table_.size()) {
    table_.assign(2 * table_.size(), {});
    for (int old = kUnwanted + 1; old < slot; ++old) Insert(old);
  }
  Insert(slot);
  return slot;
}

// Values are filed a block at a time. Where a CPU may not run loads ahead of a
// store to an unknown address, as in many virtual machines, filing each at once
// would hold up the next entry until its own lookup had finished.
bool FeatureFinder::ScanMap(std::string_view entries, const char* limit) {
  struct Pending {
    const char* data;
    size_t size;
    int slot;
  };
  Pending block[64];
  const bool keep_empty = map_ == Map::kFeatureLists;
  const absl::Span<Bucket> table = absl::MakeSpan(table_);
  std::string_view* const found = found_.data();
  wire::Reader reader(entries);
  Pending* end;
  do {
    end = block;
    for (wire::Field field; end != std::end(block) && reader.Next(field);) {
      if (field.tag != kEntryTag) continue;
      Entry entry;
      if (ABSL_PREDICT_FALSE(!ReadUsualEntry(field.payload, entry))) {
        const std::optional<Entry> unusual = ReadAnyEntry(field.payload);
        if (!unusual) return false;
        entry = *unusual;
      }
      if (entry.value.empty() && !keep_empty) continue;
      *end++ = {entry.value.data(), entry.value.size(),
                Find(table, entry.key, Digest(entry.key, limit)).slot};
    }
    for (const Pending* value = block; value != end; ++value) {
      found[value->slot] = {value->data, value->size};
    }
  } while (end == std::end(block));
  return reader.done();
}

bool FeatureFinder::Scan(std::string_view record) {
  const size_t prefetched = std::min(record.size(), kMaxPrefetchedBytes);
  for (size_t i = 0; i < prefetched; i += ABSL_CACHELINE_SIZE) {
    absl::PrefetchToLocalCache(record.data() + i);
  }
  std::ranges::fill(found_, std::string_view());
  wire::Reader reader(record);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag == wire::Tag(static_cast<int>(map_), wire::kBytes) &&
        !ScanMap(field.payload, record.data() + record.size())) {
      return false;
    }
  }
  return reader.done();
}

}  // namespace headrace
