// Draw number `index` of a stateless op whose distribution has parameters. Each
// draw has a stretch of the sequence to itself. The methods, their constants
// and the order in which they use the words decide the values, which are
// TensorFlow's. Unlike TensorFlow's, they end for any parameters.

#ifndef HEADRACE_KERNELS_RANDOM_PHILOX_SAMPLERS_H_
#define HEADRACE_KERNELS_RANDOM_PHILOX_SAMPLERS_H_

#include <cstdint>

#include "headrace/framework/philox.h"

namespace headrace::sampling {

// With scale 1.
double GammaAt(const Philox& philox, uint64_t index, double alpha);

// Draws again for a count above `largest`, unless there is little hope.
double PoissonAt(const Philox& philox, uint64_t index, double rate,
                 double largest);

// `round` rounds to the parameters' dtype, in which the method is chosen.
double BinomialAt(const Philox& philox, uint64_t index, double count,
                  double probability, double (*round)(double));

}  // namespace headrace::sampling

#endif  // HEADRACE_KERNELS_RANDOM_PHILOX_SAMPLERS_H_
