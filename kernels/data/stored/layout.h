// What the writer and the reader of a stored dataset agree on. A file is
//
//   Header, blocks of results, the manifest, Trailer
//
// The trailer has the manifest's checksum, and the manifest has the blocks'.

#ifndef HEADRACE_KERNELS_DATA_STORED_LAYOUT_H_
#define HEADRACE_KERNELS_DATA_STORED_LAYOUT_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "xxhash.h"

namespace headrace::stored {

using Magic = std::array<char, 8>;
inline constexpr Magic kMagic = {'\x89', 'H', 'R', 'D', 'A', 'T', 'A', '\n'};
inline constexpr uint64_t kFormatVersion = 1;
inline constexpr std::string_view kExtension = ".headrace";

// Readers and writers keep a block of each shard in memory.
inline constexpr int kMaxShards = 1 << 14;

struct Header {
  Magic magic = kMagic;
  uint64_t version = kFormatVersion;
};

struct Trailer {
  uint64_t manifest_size = 0;
  uint64_t manifest_checksum = 0;
  Magic magic = kMagic;
};

inline uint64_t Checksum(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace headrace::stored

#endif  // HEADRACE_KERNELS_DATA_STORED_LAYOUT_H_
