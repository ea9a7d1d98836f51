#ifndef HEADRACE_FRAMEWORK_MODEL_MEMORY_ACCOUNT_H_
#define HEADRACE_FRAMEWORK_MODEL_MEMORY_ACCOUNT_H_

#include <atomic>
#include <cstdint>

namespace headrace::model {

// The bytes in the buffers of one pipeline, or of the process. What is charged
// to an account is charged to its parent too. Thread-safe.
class MemoryAccount {
 public:
  // Its budget is half of the memory that was free when it was first used.
  static MemoryAccount& Process();

  explicit MemoryAccount(int64_t budget, MemoryAccount* parent = nullptr)
      : budget_(budget), parent_(parent) {}

  // For buffers that the engine sizes. The lesser needs may fill only a part of
  // the allowance, which leaves the rest for greater ones. These are quarters.
  enum class Need {
    kSpare = 2,       // Beyond results that are ready.
    kOvertaking = 3,  // To keep threads at work behind a slow element.
    kEssential = 4,
  };
  // A queue that asks for one more run.
  struct Request {
    int64_t stage_bytes = 0;     // What its stage would then hold.
    int64_t allotted_bytes = 0;  // The tuner's share for that stage, or 0.
    bool first_is_done = false;
    bool has_run_for_each_thread = false;
  };
  Need NeedOf(const Request& request) const;
  bool CanAfford(int64_t bytes, Need need) const;
  bool TryCharge(int64_t bytes, Need need);
  // Whatever the budget. A negative number gives bytes back.
  void Charge(int64_t bytes);

  // For buffers that the user sized. They lower the allowance, but to no less
  // than a quarter of the budget, lest a large cache end all parallelism.
  void ChargeFixed(int64_t bytes);

  int64_t budget() const { return budget_; }
  int64_t charged() const { return charged_.load(std::memory_order_relaxed); }
  int64_t fixed() const { return fixed_.load(std::memory_order_relaxed); }
  int64_t peak() const { return peak_.load(std::memory_order_relaxed); }
  // The most that `charged` may be, given what others hold of the parent's.
  int64_t allowance() const;

 private:
  int64_t OwnAllowance(Need need) const;
  void NotePeak(int64_t charged);

  const int64_t budget_;
  MemoryAccount* const parent_;
  std::atomic<int64_t> charged_{0};
  std::atomic<int64_t> fixed_{0};
  std::atomic<int64_t> peak_{0};
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_MEMORY_ACCOUNT_H_
