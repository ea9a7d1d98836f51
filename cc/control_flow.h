// Branches and loops within a function.

#ifndef HEADRACE_CC_CONTROL_FLOW_H_
#define HEADRACE_CC_CONTROL_FLOW_H_

#include "headrace/cc/fn.h"
#include "headrace/cc/value.h"

namespace headrace::data {

// The results of one of two functions that take nothing. Only that one runs:
//
//   Cond(x < 0, [&] { return -x; }, [&] { return x; })
//
// After a mistake there is one result, which holds it.
Values Cond(const Value& condition, const Fn& if_true, const Fn& if_false);

// The state after `body` has replaced it for as long as `condition` holds of
// it.
Values While(const Values& initial_state, const Fn& condition, const Fn& body);

}  // namespace headrace::data

#endif  // HEADRACE_CC_CONTROL_FLOW_H_
