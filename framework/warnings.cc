#include "headrace/framework/warnings.h"

#include "absl/container/flat_hash_set.h"
#include "absl/log/absl_log.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/mutex.h"

namespace headrace {

void WarnOnce(const std::string& message) {
  struct Given {
    Mutex mu;
    absl::flat_hash_set<std::string> messages ABSL_GUARDED_BY(mu);
  };
  Given& given = OnFirstUse([] { return Given(); });
  {
    const MutexLock lock(given.mu);
    if (!given.messages.insert(message).second) return;
  }
  ABSL_LOG(WARNING) << message;
}

}  // namespace headrace
