#ifndef HEADRACE_FRAMEWORK_PLATFORM_THREAD_EXIT_H_
#define HEADRACE_FRAMEWORK_PLATFORM_THREAD_EXIT_H_

#include <pthread.h>

#include <optional>

namespace headrace {

// Has `kCall` run when this thread ends, or returns false. It stands in for a
// thread-local object's destructor, whose registration ends the process if
// memory has run out.
template <void (*kCall)()>
bool AtThreadExit() {
  static const auto key = []() -> std::optional<pthread_key_t> {
    pthread_key_t made;
    if (pthread_key_create(&made, [](void*) { kCall(); }) != 0) return {};
    return made;
  }();
  return key && pthread_setspecific(*key, &key) == 0;
}

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_THREAD_EXIT_H_
