#include "headrace/kernels/parsing/feature_finder.h"

#include <algorithm>
#include <cstring>

#include "headrace/kernels/parsing/wire.h"

namespace headrace {

int FeatureFinder::AddKey(std::string_view key) {
  const auto [entry, added] = slots_.try_emplace(key, keys_.size());
  if (added) {
    Key& made = keys_.emplace_back(Key{.text = std::string(key)});
    const size_t head_size = std::min(key.size(), sizeof(made.head));
    std::memcpy(&made.head, made.text.data(), head_size);
    std::memset(&made.head_mask, 0xff, head_size);
    found_.emplace_back();
    key_sizes_ |= uint64_t{1} << key.size() % 64;
  }
  return entry->second;
}

inline bool FeatureFinder::Key::Matches(std::string_view candidate,
                                        const char* limit) const {
  if (candidate.size() != text.size()) return false;
  uint64_t word;
  if (limit - candidate.data() < ptrdiff_t{sizeof(word)}) {
    return candidate == text;
  }
  std::memcpy(&word, candidate.data(), sizeof(word));
  return (word & head_mask) == head &&
         (candidate.size() <= sizeof(word) || candidate == text);
}

inline int FeatureFinder::SlotOf(std::string_view key, int previous,
                                 const char* limit) {
  // The later guesses step over features that this record leaves out.
  int guess = previous;
  for (int attempt = 0; attempt < 3; ++attempt) {
    guess = keys_[guess].successor;
    if (guess == kStart) break;
    if (keys_[guess].Matches(key, limit)) return guess;
  }
  if ((key_sizes_ >> key.size() % 64 & 1) == 0) return kStart;
  const auto entry = slots_.find(key);
  if (entry == slots_.end()) return kStart;
  keys_[previous].successor = entry->second;
  return entry->second;
}

bool FeatureFinder::ScanMap(std::string_view entries, const char* limit) {
  int previous = kStart;
  wire::Reader reader(entries);
  for (wire::Field entry; reader.Next(entry);) {
    if (entry.tag != wire::Tag(1, wire::kBytes)) continue;
    std::string_view key = entry.payload.substr(0, 0);
    std::string_view value = key;
    wire::Reader entry_reader(entry.payload);
    for (wire::Field field; entry_reader.Next(field);) {
      if (field.tag == wire::Tag(1, wire::kBytes)) key = field.payload;
      if (field.tag == wire::Tag(2, wire::kBytes)) value = field.payload;
    }
    if (!entry_reader.done()) return false;
    const int slot = SlotOf(key, previous, limit);
    if (slot == kStart) continue;
    if (!value.empty() || map_ == Map::kFeatureLists) found_[slot] = value;
    previous = slot;
  }
  return reader.done();
}

bool FeatureFinder::Scan(std::string_view record) {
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
