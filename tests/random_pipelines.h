// Seeded random pipelines for property tests. HEADRACE_PROPERTY_SEEDS sets how
// many are tried.

#ifndef HEADRACE_TESTS_RANDOM_PIPELINES_H_
#define HEADRACE_TESTS_RANDOM_PIPELINES_H_

#include <cstdint>

#include "headrace/framework/node.h"
#include "headrace/framework/random.h"

namespace headrace {

// Stops at the first pipeline for which `check` fails. With `all_seeded`, every
// run of a pipeline gives the same results.
void ForEachPipeline(bool all_seeded,
                     void (*check)(const Output& graph, uint64_t seed));

// `graph` with options that turn on some of the passes that keep the output.
Output WithPassSubset(const Output& graph, RandomStream& draws);

}  // namespace headrace

#endif  // HEADRACE_TESTS_RANDOM_PIPELINES_H_
