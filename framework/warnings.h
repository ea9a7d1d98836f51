#ifndef HEADRACE_FRAMEWORK_WARNINGS_H_
#define HEADRACE_FRAMEWORK_WARNINGS_H_

#include <string>

namespace headrace {

// Logs a warning, unless this process has logged the same one before. A message
// that names the user's line is thus given once for each.
void WarnOnce(const std::string& message);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_WARNINGS_H_
