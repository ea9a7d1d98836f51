// Writes cc/raw_ops.h from the registry.

#ifndef HEADRACE_CC_GENERATOR_WRAPPERS_H_
#define HEADRACE_CC_GENERATOR_WRAPPERS_H_

#include <string>

namespace headrace::data {

// The whole header, with a function for each public op that is linked in.
std::string RawOpsHeader();

}  // namespace headrace::data

#endif  // HEADRACE_CC_GENERATOR_WRAPPERS_H_
