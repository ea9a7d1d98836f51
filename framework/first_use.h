#ifndef HEADRACE_FRAMEWORK_FIRST_USE_H_
#define HEADRACE_FRAMEWORK_FIRST_USE_H_

#include <atomic>
#include <memory>

namespace headrace {

// The object that the lambda `make` returns, made when it is first needed and
// never destroyed. Use it in place of a function's static variable, whose lock
// a forked child inherits from a thread that it does not have. Threads that
// race may each call `make`, and all get the same object.
template <typename Make>
auto& OnFirstUse(Make make) {
  using T = decltype(make());
  static constinit std::atomic<T*> kept{nullptr};
  T* object = kept.load(std::memory_order_acquire);
  if (object != nullptr) return *object;
  // make_unique would move it.
  std::unique_ptr<T> made(new T(make()));
  return kept.compare_exchange_strong(object, made.get()) ? *made.release()
                                                          : *object;
}

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_FIRST_USE_H_
