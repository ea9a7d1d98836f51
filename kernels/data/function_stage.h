// What the ops that run a user's function on each element have in common.

#ifndef HEADRACE_KERNELS_DATA_FUNCTION_STAGE_H_
#define HEADRACE_KERNELS_DATA_FUNCTION_STAGE_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "headrace/framework/captured_function.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/ordered_queue.h"

namespace headrace {

// The ElementFunction of an op that yields the results of its function `f`.
absl::StatusOr<ElementSpec> MappedElement(InferenceContext& c);

// The same for one that keeps the elements for which `predicate` holds.
absl::StatusOr<ElementSpec> FilteredElement(InferenceContext& c);

// The elements of the dataset that a function with these results returns.
absl::StatusOr<ElementSpec> ReturnedElement(InferenceContext& c,
                                            const ElementSpec& results);

// Declares the attribute `deterministic`, and reads it.
void DeterministicAttr(OpBuilder& op);
bool KeepsOrder(const Node& node);

// Saves or restores the state of a filter, of which `input` describes its
// input.
void FilterState(const Node& filter, const IteratorBase& stage,
                 Archive& archive, absl::FunctionRef<void(Archive&)> input);

// The most calls that the tuner may let a stage make at once.
int64_t MostCalls(const model::Node& node, bool calls_may_wait);

// Options for a queue that applies `function` on behalf of `stage`, with up to
// `parallelism` (or kAutoTune) calls at once. The parameter goes on `node`.
OrderedQueue::Options ParallelCalls(const CapturedFunction& function,
                                    const IteratorBase& stage,
                                    model::Node& node, int64_t parallelism);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_FUNCTION_STAGE_H_
