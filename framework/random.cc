#include "headrace/framework/random.h"

#include "headrace/framework/platform/system.h"

namespace headrace {

uint64_t DrawEntropy() { return SystemEntropy(); }

}  // namespace headrace
