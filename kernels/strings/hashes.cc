#include "headrace/kernels/strings/hashes.h"

#include <bit>
#include <cstring>
#include <utility>

namespace headrace {
namespace {

using std::rotl;
using std::rotr;

static_assert(std::endian::native == std::endian::little);

uint64_t Load(const char* p, size_t size = 8) {
  uint64_t word = 0;
  if (size != 0) std::memcpy(&word, p, size);
  return word;
}

uint64_t ShiftMix(uint64_t x) { return x ^ x >> 47; }

constexpr uint64_t k0 = 0xc3a5c85c97cb3127;
constexpr uint64_t k1 = 0xb492b66fbe98f273;
constexpr uint64_t k2 = 0x9ae16a3b2f90404f;

uint64_t Combine(uint64_t u, uint64_t v, uint64_t mul) {
  return ShiftMix((v ^ ShiftMix((u ^ v) * mul)) * mul) * mul;
}

uint64_t FarmUpTo16(const char* s, size_t n) {
  const uint64_t mul = k2 + n * 2;
  if (n >= 8) {
    const uint64_t a = Load(s) + k2;
    const uint64_t b = Load(s + n - 8);
    return Combine(rotr(b, 37) * mul + a, (rotr(a, 25) + b) * mul, mul);
  }
  if (n >= 4) return Combine(n + (Load(s, 4) << 3), Load(s + n - 4, 4), mul);
  if (n == 0) return k2;
  const uint64_t y = Load(s, 1) + (Load(s + n / 2, 1) << 8);
  const uint64_t z = n + (Load(s + n - 1, 1) << 2);
  return ShiftMix(y * k2 ^ z * k0) * k2;
}

uint64_t FarmUpTo64(const char* s, size_t n) {
  const uint64_t mul = k2 + n * 2;
  const uint64_t a = Load(s) * (n <= 32 ? k1 : k2);
  const uint64_t b = Load(s + 8);
  const uint64_t c = Load(s + n - 8) * mul;
  const uint64_t y = rotr(a + b, 43) + rotr(c, 30) + Load(s + n - 16) * k2;
  const uint64_t z = Combine(y, a + rotr(b + k2, 18) + c, mul);
  if (n <= 32) return z;
  const uint64_t e = Load(s + 16) * mul;
  const uint64_t f = Load(s + 24);
  const uint64_t g = (y + Load(s + n - 32)) * mul;
  const uint64_t h = (z + Load(s + n - 24)) * mul;
  return Combine(rotr(e + f, 43) + rotr(g, 30) + h, e + rotr(f + a, 18) + g,
                 mul);
}

using Pair = std::pair<uint64_t, uint64_t>;

Pair Absorb32(const char* s, uint64_t a, uint64_t b) {
  const uint64_t first = a + Load(s);
  const uint64_t sum = first + Load(s + 8) + Load(s + 16);
  const uint64_t last = Load(s + 24);
  return {sum + last, rotr(b + first + last, 21) + rotr(sum, 44) + first};
}

uint64_t FarmLong(const char* s, size_t n) {
  constexpr uint64_t kSeed = 81;
  uint64_t x = kSeed * k2 + Load(s);
  uint64_t y = kSeed * k1 + 113;
  uint64_t z = ShiftMix(y * k2 + 113) * k2;
  Pair v;
  Pair w;
  const auto absorb64 = [&](const char* p, uint64_t mul, uint64_t weight) {
    x = rotr(x + y + v.first + Load(p + 8), 37) * mul ^ w.second * weight;
    y = rotr(y + v.second + Load(p + 48), 42) * mul + v.first * weight +
        Load(p + 40);
    z = rotr(z + w.first, 33) * mul;
    v = Absorb32(p, v.second * mul, x + w.first);
    w = Absorb32(p + 32, z + w.second, y + Load(p + 16));
    std::swap(x, z);
  };
  for (size_t i = 0; i + 64 < n; i += 64) absorb64(s + i, k1, 1);

  const uint64_t mul = k1 + ((z & 0xff) << 1);
  w.first += (n - 1) % 64;
  v.first += w.first;
  w.first += v.first;
  absorb64(s + n - 64, mul, 9);
  return Combine(Combine(v.first, w.first, mul) + ShiftMix(y) * k0 + z,
                 Combine(v.second, w.second, mul) + x, mul);
}

}  // namespace

uint64_t FarmFingerprint64(std::string_view bytes) {
  if (bytes.size() <= 16) return FarmUpTo16(bytes.data(), bytes.size());
  if (bytes.size() <= 64) return FarmUpTo64(bytes.data(), bytes.size());
  return FarmLong(bytes.data(), bytes.size());
}

uint64_t MurmurHash64(std::string_view bytes, uint64_t seed) {
  constexpr uint64_t kMul = 0xc6a4a7935bd1e995;
  uint64_t hash = seed ^ bytes.size() * kMul;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    hash = (hash ^ ShiftMix(Load(bytes.data()) * kMul) * kMul) * kMul;
  }
  if (!bytes.empty()) hash = (hash ^ Load(bytes.data(), bytes.size())) * kMul;
  return ShiftMix(ShiftMix(hash) * kMul);
}

uint64_t SipHash(std::string_view bytes, uint64_t key0, uint64_t key1) {
  uint64_t v0 = key0 ^ 0x736f6d6570736575;
  uint64_t v1 = key1 ^ 0x646f72616e646f6d;
  uint64_t v2 = key0 ^ 0x6c7967656e657261;
  uint64_t v3 = key1 ^ 0x7465646279746573;
  const auto rounds = [&](int count) {
    for (int i = 0; i < count; ++i) {
      v0 += v1;
      v2 += v3;
      v1 = rotl(v1, 13) ^ v0;
      v3 = rotl(v3, 16) ^ v2;
      v0 = rotl(v0, 32) + v3;
      v2 += v1;
      v1 = rotl(v1, 17) ^ v2;
      v3 = rotl(v3, 21) ^ v0;
      v2 = rotl(v2, 32);
    }
  };
  const auto absorb = [&](uint64_t word) {
    v3 ^= word;
    rounds(2);
    v0 ^= word;
  };
  const uint64_t size = bytes.size();
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) absorb(Load(bytes.data()));
  absorb(Load(bytes.data(), bytes.size()) | size << 56);
  v2 ^= 0xff;
  rounds(4);
  return v0 ^ v1 ^ v2 ^ v3;
}

}  // namespace headrace
