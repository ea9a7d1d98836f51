// The four-step method. The signal is read as a matrix, whose columns are
// transformed, each in a vector lane. After a turn of every point's phase the
// matrix is transposed, and its columns are transformed again.

#include "headrace/kernels/signal/split_fourier.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/signal/split_fourier.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "headrace/kernels/signal/butterflies-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::spectral::HWY_NAMESPACE {
namespace {

// Of `count` points, which are at most kLanes.
HWY_INLINE Point LoadPoints(const Complex* from, int64_t count) {
  const auto* parts = reinterpret_cast<const float*>(from);
  const Floats low = hn::LoadN(kFloats, parts, 2 * count);
  const Floats high = 2 * count > kLanes ? hn::LoadN(kFloats, parts + kLanes,
                                                     2 * count - kLanes)
                                         : hn::Zero(kFloats);
  return {hn::ConcatEven(kFloats, high, low),
          hn::ConcatOdd(kFloats, high, low)};
}

HWY_INLINE void StorePoints(Point point, Complex* to, int64_t count) {
  auto* parts = reinterpret_cast<float*>(to);
  hn::StoreN(hn::InterleaveWholeLower(kFloats, point.real, point.imag), kFloats,
             parts, 2 * count);
  if (2 * count <= kLanes) return;
  hn::StoreN(hn::InterleaveWholeUpper(kFloats, point.real, point.imag), kFloats,
             parts + kLanes, 2 * count - kLanes);
}

// Turns the phases of the transformed columns from `first` on. Each kLanes rows
// of them go to a block of `turned`, with a lane for each row.
void TurnOver(const SplitFourier::Plan& plan, const float* work, int first,
              float* turned) {
  const int rows = plan.down.points(), columns = plan.across.points();
  const int count = std::min<int>(kLanes, columns - first);
  for (int top = 0; top < rows; top += kLanes, turned += 2 * kLanes * columns) {
    Floats real[kLanes], imag[kLanes];
    HWY_UNROLL(16)
    for (int i = 0; i < kLanes; ++i) {
      const int row = std::min(top + i, rows - 1);
      const Point point = Load(work, row);
      const Floats cosine =
          hn::LoadU(kFloats, &plan.cosines[row * columns + first]);
      const Floats sine =
          hn::LoadU(kFloats, &plan.sines[row * columns + first]);
      real[i] = hn::NegMulAdd(point.imag, sine, hn::Mul(point.real, cosine));
      imag[i] = hn::MulAdd(point.real, sine, hn::Mul(point.imag, cosine));
    }
    Transpose(kFloats, real);
    Transpose(kFloats, imag);
    for (int j = 0; j < count; ++j) {
      Store({real[j], imag[j]}, turned, plan.across.places[first + j]);
    }
  }
}

void TransformSplit(const SplitFourier::Plan& plan, TileMemory& memory,
                    const Complex* signal, Complex* spectrum) {
  const int rows = plan.down.points(), columns = plan.across.points();
  memory.Reserve((rows + hwy::DivCeil(rows, kLanes) * columns) * sizeof(Point));
  auto* const work = reinterpret_cast<float*>(memory.data());
  float* turned = work + 2 * kLanes * rows;
  for (int first = 0; first < columns; first += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, columns - first);
    for (int row = 0; row < rows; ++row) {
      Store(LoadPoints(signal + row * columns + first, count), work,
            plan.down.places[row]);
    }
    TransformLanes(plan.down, work);
    TurnOver(plan, work, first, turned);
  }
  for (int top = 0; top < rows; top += kLanes, turned += 2 * kLanes * columns) {
    TransformLanes(plan.across, turned);
    const int64_t count = std::min<int64_t>(kLanes, rows - top);
    for (int k = 0; k < columns; ++k)
      StorePoints(Load(turned, k), spectrum + k * rows + top, count);
  }
}

}  // namespace
}  // namespace headrace::spectral::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::spectral {
namespace {

// The most floats in a vector, one of which may be read from the last factor.
constexpr int kSlack = 16;

// The divisor that makes the matrix most nearly square.
int RowsFor(int length) {
  auto rows = static_cast<int>(std::sqrt(length));
  while (length % rows != 0) --rows;
  return rows;
}

}  // namespace

bool SplitFourier::Supports(int64_t length) {
  return length >= 16 && length <= 1 << 22 && Butterflies::Supports(length);
}

SplitFourier::SplitFourier(int length)
    : plan_{Butterflies(RowsFor(length)), Butterflies(length / RowsFor(length)),
            std::vector<float>(length + kSlack),
            std::vector<float>(length + kSlack)} {
  const int columns = plan_.across.points();
  for (int i = 0; i < length; ++i) {
    const int row = i / columns;
    const double angle = -2 * std::numbers::pi * row * (i % columns) / length;
    plan_.cosines[i] = static_cast<float>(std::cos(angle));
    plan_.sines[i] = static_cast<float>(std::sin(angle));
  }
}

HWY_EXPORT(TransformSplit);

void SplitFourier::Forward(const std::complex<float>* signal,
                           std::complex<float>* spectrum) {
  HWY_DYNAMIC_DISPATCH(TransformSplit)(plan_, work_, signal, spectrum);
}

}  // namespace headrace::spectral
#endif  // HWY_ONCE
