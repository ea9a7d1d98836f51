#include "headrace/framework/random.h"

#include <unistd.h>

#include <random>

namespace headrace {

// No generator is kept in the process, since a forked child would repeat it.
uint64_t DrawEntropy() {
  uint64_t value;
  if (getentropy(&value, sizeof(value)) == 0) return value;
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

}  // namespace headrace
