#include "headrace/kernels/random/philox_loops.h"

#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "headrace/kernels/random/philox_draws.h"
#include "headrace/kernels/simd_targets.h"
#include "hwy/targets.h"

namespace headrace::sampling {
namespace {

// Runs `check` for each instruction set, at sizes around those of vectors and
// chunks, and with counters that carry into each of their words.
void ForEachCase(auto check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const size_t size : {0, 1, 7, 32, 129, 1024, 2500}) {
      for (const uint64_t low : {0ull, 0xfffffff5ull, -21ull}) {
        SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ", "
                                        << size << " from " << low);
        check(Philox{0xfedcba98'f6543210, low, 0x12345678'ffffffff}, size);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(PhiloxLoops, GiveTheWordsOfTheScalarGenerator) {
  ForEachCase([](const Philox& philox, size_t size) {
    std::vector<uint32_t> words(size);
    FillWords(philox, absl::MakeSpan(words));
    for (size_t i = 0; i < size; ++i)
      ASSERT_EQ(words[i], philox.At(i / 4)[i % 4]);
  });
}

TEST(PhiloxLoops, GiveTheFloatsOfAReader) {
  ForEachCase([](const Philox& philox, size_t size) {
    std::vector<float> floats(size);
    FillUnitFloats(philox, absl::MakeSpan(floats));
    PhiloxReader reader(philox);
    for (const float value : floats) ASSERT_EQ(value, reader.NextFloat());
  });
}

TEST(PhiloxLoops, GiveRemainders) {
  ForEachCase([](const Philox& philox, size_t size) {
    for (const uint32_t bound : {1u, 2u, 31996u, 1u << 31, ~0u}) {
      std::vector<uint32_t> words(size);
      FillRange(philox, -5u, bound, absl::MakeSpan(words));
      PhiloxReader reader(philox);
      for (const uint32_t word : words)
        ASSERT_EQ(word + 5, reader.Next() % bound);
    }
  });
}

TEST(PhiloxLoops, GiveTheScalarNormalsToRounding) {
  ForEachCase([](const Philox& philox, size_t size) {
    std::vector<float> values(size), more(size + 77);
    FillNormal(philox, absl::MakeSpan(values));
    FillNormal(philox, absl::MakeSpan(more));
    for (size_t i = 0; i < size; ++i) {
      ASSERT_NEAR(values[i], NormalsOf<float>(philox.At(i / 4))[i % 4], 1e-6);
      ASSERT_EQ(values[i], more[i]);
    }
  });
}

}  // namespace
}  // namespace headrace::sampling
