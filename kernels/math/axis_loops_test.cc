// The loops along axes, on every instruction set, against plain ones.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/math/axis_folds.h"
#include "headrace/kernels/math/extrema.h"
#include "headrace/kernels/math/largest.h"
#include "headrace/kernels/math/matrix_product.h"
#include "headrace/kernels/simd_targets.h"
#include "hwy/targets.h"

namespace headrace::math {
namespace {

class AxisLoops : public testing::TestWithParam<int64_t> {
 protected:
  AxisLoops() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~AxisLoops() override { hwy::SetSupportedTargetsForTest(0); }

  // Small integers, whose sums are exact and often equal.
  template <typename T>
  std::vector<T> Values(int64_t size, int range = 23) {
    std::vector<T> values(size);
    for (T& x : values)
      x = static_cast<T>(static_cast<int>(random_() % range) - 9);
    return values;
  }

  std::vector<float> WithSpecialValues(int64_t size, int range, int rarity) {
    constexpr float kSpecial[] = {NAN, -INFINITY, -0.0f, -INFINITY, INFINITY};
    std::vector<float> values = Values<float>(size, range);
    for (float& x : values) {
      if (random_() % rarity == 0)
        x = kSpecial[random_() % (rarity == 1 ? 2 : 5)];
    }
    return values;
  }

  std::mt19937 random_;
};

INSTANTIATE_TEST_SUITE_P(
    , AxisLoops, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

constexpr AxisView kViews[] = {
    {3, 1, 1},   {700, 2, 1},  {400, 3, 1}, {300, 4, 1}, {90, 6, 1},
    {9, 7, 1},   {70, 16, 1},  {60, 20, 1}, {40, 64, 1}, {9, 65, 1},
    {9, 126, 1}, {9, 128, 1},  {3, 999, 1}, {2, 700, 3}, {5, 2, 7},
    {2, 37, 8},  {2, 5, 1100}, {1100, 3, 1}};

int64_t SizeOf(AxisView view) { return view.outer * view.size * view.inner; }

template <typename T>
std::vector<T> Line(const std::vector<T>& x, AxisView view, int64_t index) {
  std::vector<T> line(view.size);
  for (int64_t i = 0; i < view.size; ++i) {
    line[i] = x[(index / view.inner * view.size + i) * view.inner +
                index % view.inner];
  }
  return line;
}

template <typename F, typename Total, typename T>
void ExpectFold(Fold kind, const std::vector<T>& x, AxisView view) {
  const AxisFold fold = FindAxisFold(kind, kDataTypeOf<T>).value();
  ASSERT_EQ(fold.total_type, kDataTypeOf<Total>);
  std::vector<Total> totals(view.outer * view.inner);
  std::vector<T> rows(totals.size());
  fold.totals(x.data(), view, totals.data());
  if (view.inner == 1) fold.rows(x.data(), rows.data(), view.outer, view.size);
  for (int64_t i = 0; i < std::ssize(totals); ++i) {
    Total want = Identity<Total>(kind);
    for (const T value : Line(x, view, i)) want = F()(want, Total(value));
    const bool is_nan = std::isnan(static_cast<double>(want));
    ASSERT_TRUE(is_nan ? std::isnan(static_cast<double>(totals[i]))
                       : totals[i] == want)
        << view.size;
    ASSERT_TRUE(view.inner > 1 || is_nan || rows[i] == T(want)) << view.size;
  }
}

TEST_P(AxisLoops, FoldsMatchPlainLoops) {
  for (const AxisView view : kViews) {
    const int64_t size = SizeOf(view);
    ExpectFold<Add, double>(Fold::kSum, Values<float>(size), view);
    ExpectFold<Add, uint64_t>(Fold::kSum, Values<uint8_t>(size), view);
    ExpectFold<Multiply, int64_t>(Fold::kProduct, Values<int32_t>(size), view);
    ExpectFold<Minimum, uint8_t>(Fold::kMinimum, Values<uint8_t>(size, 999),
                                 view);
    ExpectFold<Maximum, float>(Fold::kMaximum,
                               WithSpecialValues(size, 999, 500), view);
  }
}

template <typename T>
void ExpectExtrema(Fold fold, const std::vector<T>& x, AxisView view) {
  std::vector<int64_t> got(view.outer * view.inner);
  ASSERT_THAT(
      FindExtrema(fold, MakeTensor({SizeOf(view)}, x), view, got.data()),
      IsOk());
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    std::vector<T> line = Line(x, view, i);
    std::ranges::replace_if(
        line, [](T value) { return std::isnan(static_cast<double>(value)); },
        Identity<T>(fold));
    const auto want = fold == Fold::kMaximum ? std::ranges::max_element(line)
                                             : std::ranges::min_element(line);
    ASSERT_EQ(got[i], want - line.begin()) << view.size << " by " << view.inner;
  }
}

TEST_P(AxisLoops, FirstExtremumWinsAndNanNever) {
  for (const AxisView view : kViews) {
    for (const Fold fold : {Fold::kMinimum, Fold::kMaximum}) {
      for (const int rarity : {1, 9, 999}) {
        ExpectExtrema(fold, WithSpecialValues(SizeOf(view), 300, rarity), view);
      }
      ExpectExtrema(fold, Values<uint8_t>(SizeOf(view)), view);
      ExpectExtrema(fold, Values<int64_t>(SizeOf(view), 999), view);
    }
  }
}

TEST_P(AxisLoops, LargestMatchesAStableSort) {
  LargestFinder finder;
  for (const int size : {1, 5, 31, 32, 100, 257, 512, 3001}) {
    for (const int range : {2, 40, 100000}) {
      const std::vector<float> x = WithSpecialValues(size, range, 50);
      std::vector<int32_t> order(size);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, [&](int a, int b) {
        if (std::isnan(x[a]) != std::isnan(x[b])) return std::isnan(x[a]);
        return x[a] > x[b] || (!(x[a] < x[b]) && a < b);
      });
      for (const int k : {0, 1, 9, 16, 128, 129, size}) {
        std::vector<int32_t> got(std::min(k, size));
        finder.Find(x, absl::MakeSpan(got));
        ASSERT_TRUE(std::equal(got.begin(), got.end(), order.begin()))
            << k << " of " << size;
      }
    }
  }
}

template <typename T>
void ExpectProduct(const std::vector<T>& a, const std::vector<T>& b,
                   AxisView view) {
  const auto [rows, depth, columns] = view;
  std::vector<T> want(rows * columns, 1), got = want;
  MultiplyMatrices<T>(a.data(), b.data(), want.data(), rows, depth, columns);
  MultiplyMatrices(a.data(), b.data(), got.data(), rows, depth, columns);
  EXPECT_EQ(got, want) << rows << " " << depth << " " << columns;
}

TEST_P(AxisLoops, ProductsMatchThePlainLoop) {
  constexpr AxisView kSizes[] = {{1, 1, 1},     {3, 0, 5},  {11, 5, 19},
                                 {7, 3, 40},    {6, 9, 64}, {25, 7, 131},
                                 {26, 515, 67}, {5, 77, 1}};
  for (const AxisView view : kSizes) {
    const int64_t left = view.outer * view.size, right = view.size * view.inner;
    ExpectProduct(Values<float>(left), Values<float>(right), view);
    ExpectProduct(Values<double>(left), Values<double>(right), view);
  }
}

TEST_P(AxisLoops, ZerosAreSkippedOnlyIfThatChangesNothing) {
  constexpr AxisView kView = {30, 50, 150};
  std::vector<float> a(kView.outer * kView.size),
      b = Values<float>(kView.size * kView.inner);
  for (size_t i = 3; i < a.size(); i += 19) a[i] = static_cast<float>(i % 7);
  ExpectProduct(a, b, kView);
  b[4] = INFINITY;
  std::vector<float> got(kView.outer * kView.inner);
  MultiplyMatrices(a.data(), b.data(), got.data(), kView.outer, kView.size,
                   kView.inner);
  EXPECT_TRUE(std::isnan(got[4]));
}

}  // namespace
}  // namespace headrace::math
