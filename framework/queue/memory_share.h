#ifndef HEADRACE_FRAMEWORK_QUEUE_MEMORY_SHARE_H_
#define HEADRACE_FRAMEWORK_QUEUE_MEMORY_SHARE_H_

#include <cstdint>

#include "headrace/framework/model/memory_account.h"
#include "headrace/framework/model/node.h"

namespace headrace {

// What one queue has charged to its pipeline's memory account and to its
// stage. It gives all of that back when it ends. The queue's lock guards it.
class MemoryShare {
 public:
  // How much a queue needs one more parcel.
  struct Urgency {
    bool is_demanded = false;  // The consumer is waiting for it.
    bool first_is_done = false;
    bool has_parcel_for_each_thread = false;
  };

  // A buffer that `is_fixed` by the user is counted, but not limited.
  MemoryShare(model::Node& stage, bool is_fixed);
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;
  ~MemoryShare();

  // Whether a parcel of `bytes`, or with 0 of unknown size, may be read.
  bool Allows(int64_t bytes, Urgency urgency) const;
  // Charges for it, unless memory has just run out.
  bool Admit(int64_t bytes, Urgency urgency);
  // Corrects what a parcel has been charged, to 0 once it leaves the queue.
  void Recharge(int64_t& charged, int64_t bytes);
  // Whether a parcel that has outgrown its first charge may go on growing.
  bool MayGrow() const;

  const model::MemoryAccount& account() const { return account_; }

 private:
  model::MemoryAccount::Need NeedOf(int64_t bytes, Urgency urgency) const;

  model::Node& stage_;
  model::MemoryAccount& account_;
  const bool is_fixed_;
  int64_t charged_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_MEMORY_SHARE_H_
