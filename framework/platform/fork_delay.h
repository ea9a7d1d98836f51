#ifndef HEADRACE_FRAMEWORK_PLATFORM_FORK_DELAY_H_
#define HEADRACE_FRAMEWORK_PLATFORM_FORK_DELAY_H_

namespace headrace {

// While it lives, a fork() on another thread waits, though at most for half a
// second. It is for brief work outside the pool that takes locks which a child
// would inherit, such as those with which libraries set up on first use.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_FORK_DELAY_H_
