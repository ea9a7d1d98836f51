#ifndef HEADRACE_FRAMEWORK_MODEL_HILL_CLIMB_H_
#define HEADRACE_FRAMEWORK_MODEL_HILL_CLIMB_H_

#include "headrace/framework/model/snapshot.h"

namespace headrace::model {

// Returns `snapshot` with new values for its tunable parameters.
//
// Starting from their minima, it keeps raising the one that shortens the
// predicted output time most. It stops when no step gains enough, when the CPU
// budget is what limits the speed, or before a step that the RAM budget does
// not allow. A parameter whose stage has measured nothing is left alone.
Snapshot HillClimb(Snapshot snapshot, const Budgets& budgets);

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_HILL_CLIMB_H_
