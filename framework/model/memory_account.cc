#include "headrace/framework/model/memory_account.h"

#include <algorithm>

#include "headrace/framework/first_use.h"
#include "headrace/framework/platform/resource_limits.h"

namespace headrace::model {

MemoryAccount& MemoryAccount::Process() {
  return OnFirstUse([] { return MemoryAccount(OwnMemory() / 2); });
}

int64_t MemoryAccount::OwnAllowance(Need need) const {
  const int64_t all = std::max(budget_ - fixed(), budget_ / 4);
  return all - all / 4 * (4 - static_cast<int>(need));
}

int64_t MemoryAccount::allowance() const {
  const int64_t own = OwnAllowance(Need::kEssential);
  if (parent_ == nullptr) return own;
  return std::clamp<int64_t>(
      parent_->allowance() - parent_->charged() + charged(), 0, own);
}

MemoryAccount::Need MemoryAccount::NeedOf(const Request& request) const {
  // What a stage of small elements holds is no loss to the others.
  if (request.stage_bytes <= std::max(request.allotted_bytes, budget_ / 16))
    return Need::kEssential;
  if (request.first_is_done) return Need::kSpare;
  // Without an allotment, its width stands for one.
  return request.allotted_bytes > 0 || request.has_run_for_each_thread
             ? Need::kOvertaking
             : Need::kEssential;
}

bool MemoryAccount::CanAfford(int64_t bytes, Need need) const {
  return charged() + bytes <= OwnAllowance(need) &&
         (parent_ == nullptr || parent_->CanAfford(bytes, need));
}

bool MemoryAccount::TryCharge(int64_t bytes, Need need) {
  const int64_t total =
      charged_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  if (total > OwnAllowance(need) ||
      (parent_ != nullptr && !parent_->TryCharge(bytes, need))) {
    charged_.fetch_sub(bytes, std::memory_order_relaxed);
    return false;
  }
  NotePeak(total);
  return true;
}

void MemoryAccount::Charge(int64_t bytes) {
  if (bytes == 0) return;
  const int64_t total =
      charged_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  if (bytes > 0) NotePeak(total);
  if (parent_ != nullptr) parent_->Charge(bytes);
}

void MemoryAccount::ChargeFixed(int64_t bytes) {
  if (bytes == 0) return;
  fixed_.fetch_add(bytes, std::memory_order_relaxed);
  if (parent_ != nullptr) parent_->ChargeFixed(bytes);
}

void MemoryAccount::NotePeak(int64_t charged) {
  for (int64_t known = peak();
       known < charged && !peak_.compare_exchange_weak(
                              known, charged, std::memory_order_relaxed);) {
  }
}

}  // namespace headrace::model
