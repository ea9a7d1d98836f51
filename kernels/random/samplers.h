// Draws from distributions. Each function takes as many words from its stream
// as it needs, and gives NaN for parameters outside its domain.

#ifndef HEADRACE_KERNELS_RANDOM_SAMPLERS_H_
#define HEADRACE_KERNELS_RANDOM_SAMPLERS_H_

#include <array>

#include "absl/types/span.h"
#include "headrace/framework/random.h"

namespace headrace::sampling {

// Two independent standard normal values.
std::array<double, 2> NormalPair(RandomStream& stream);

// Standard normal values, many at a time. Fewer are a prefix of more.
void FillNormal(RandomStream& stream, absl::Span<float> out);

// A standard normal value, given that it is in [low, high].
double TruncatedNormal(RandomStream& stream, double low, double high);

// With scale 1.
double Gamma(RandomStream& stream, double alpha);

double Poisson(RandomStream& stream, double rate);

double Binomial(RandomStream& stream, double count, double probability);

}  // namespace headrace::sampling

#endif  // HEADRACE_KERNELS_RANDOM_SAMPLERS_H_
