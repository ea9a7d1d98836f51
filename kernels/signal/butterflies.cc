#include "headrace/kernels/signal/butterflies.h"

#include <numbers>

namespace headrace::spectral {
namespace {

constexpr int kRadices[] = {7, 5, 4, 3, 2};

}  // namespace

bool Butterflies::Supports(int64_t points) {
  for (const int radix : kRadices) {
    while (points % radix == 0) points /= radix;
  }
  return points == 1;
}

Butterflies::Butterflies(int points) {
  int rest = points;
  for (const int radix : kRadices) {
    for (; rest % radix == 0; rest /= radix) radices.push_back(radix);
  }
  // A point goes to the reverse of its index's digits.
  for (int i = 0; i < points; ++i) {
    int place = 0;
    int digits = i;
    for (auto radix = radices.rbegin(); radix != radices.rend(); ++radix) {
      place = place * *radix + digits % *radix;
      digits /= *radix;
    }
    places.push_back(place);
  }
  for (int k = 0; k < points; ++k) {
    roots.emplace_back(std::polar(1.0, -std::numbers::pi * k / points));
  }
  for (int k = 0; k < points; ++k) roots.push_back(-roots[k]);
}

}  // namespace headrace::spectral
