// The hashes behind TensorFlow's buckets. Trained embeddings depend on every
// bit of them, so none may ever change.

#ifndef HEADRACE_KERNELS_STRINGS_HASHES_H_
#define HEADRACE_KERNELS_STRINGS_HASHES_H_

#include <cstdint>
#include <string_view>

namespace headrace {

// FarmHash's Fingerprint64, by Geoff Pike.
uint64_t FarmFingerprint64(std::string_view bytes);

// MurmurHash64A, by Austin Appleby.
uint64_t MurmurHash64(std::string_view bytes, uint64_t seed);

// SipHash-2-4, by Jean-Philippe Aumasson and Daniel J. Bernstein.
uint64_t SipHash(std::string_view bytes, uint64_t key0, uint64_t key1);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_STRINGS_HASHES_H_
