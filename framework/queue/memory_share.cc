#include "headrace/framework/queue/memory_share.h"

#include <utility>

#include "headrace/framework/model/model.h"

namespace headrace {

using Need = model::MemoryAccount::Need;

MemoryShare::MemoryShare(model::Node& stage, bool is_fixed)
    : stage_(stage), account_(stage.model().memory()), is_fixed_(is_fixed) {}

MemoryShare::~MemoryShare() {
  int64_t left = charged_;
  Recharge(left, 0);
}

Need MemoryShare::NeedOf(int64_t bytes, Urgency urgency) const {
  return account_.NeedOf(
      {.stage_bytes = stage_.held_bytes().value() + bytes,
       .allotted_bytes = stage_.allotted_bytes(),
       .first_is_done = urgency.first_is_done,
       .has_run_for_each_thread = urgency.has_parcel_for_each_thread});
}

bool MemoryShare::Allows(int64_t bytes, Urgency urgency) const {
  if (urgency.is_demanded || is_fixed_) return true;
  // Under a budget that the user set, the first element is weighed before more
  // are read.
  if (bytes == 0) return stage_.model().budgets().ram_bytes == 0;
  return account_.CanAfford(bytes, NeedOf(bytes, urgency));
}

bool MemoryShare::Admit(int64_t bytes, Urgency urgency) {
  if (urgency.is_demanded || is_fixed_) {
    int64_t charged = 0;
    Recharge(charged, bytes);
    return true;
  }
  if (!account_.TryCharge(bytes, NeedOf(bytes, urgency))) return false;
  charged_ += bytes;
  stage_.held_bytes().Add(bytes);
  return true;
}

void MemoryShare::Recharge(int64_t& charged, int64_t bytes) {
  const int64_t change = bytes - std::exchange(charged, bytes);
  charged_ += change;
  stage_.held_bytes().Add(change);
  is_fixed_ ? account_.ChargeFixed(change) : account_.Charge(change);
}

bool MemoryShare::MayGrow() const {
  return is_fixed_ || account_.CanAfford(0, Need::kEssential);
}

}  // namespace headrace
