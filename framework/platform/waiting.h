// Lets code that waits, and has no Cancellation at hand, learn when to stop.

#ifndef HEADRACE_FRAMEWORK_PLATFORM_WAITING_H_
#define HEADRACE_FRAMEWORK_PLATFORM_WAITING_H_

#include "absl/status/status.h"
#include "headrace/framework/cancellation.h"

namespace headrace {

// While it lives, this thread waits on behalf of `cancellation`, which may be
// null. Put it around calls into a file system.
class WaitingFor {
 public:
  explicit WaitingFor(const Cancellation* cancellation);
  WaitingFor(const WaitingFor&) = delete;
  WaitingFor& operator=(const WaitingFor&) = delete;
  ~WaitingFor();

 private:
  const Cancellation* const outer_;
};

// A Cancelled error if the thread has been interrupted, or what it waits for
// has been cancelled. A wait calls it about twenty times a second.
absl::Status CheckStillWanted();

// For code that learns of an interruption in another way. It cancels the whole
// pipeline that this thread waits for, so that no stage takes the returned
// error for an element's.
absl::Status Interrupted();

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_WAITING_H_
