#ifndef HEADRACE_FRAMEWORK_QUEUE_LEVEL_H_
#define HEADRACE_FRAMEWORK_QUEUE_LEVEL_H_

#include <cstdint>

namespace headrace {

// What a queue holds.
struct QueueLevel {
  int64_t parcels = 0;
  int64_t elements = 0;
  int waiting = 0;  // Parcels that are read, and not yet being transformed.
  int finished = 0;
  bool first_is_done = false;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_LEVEL_H_
