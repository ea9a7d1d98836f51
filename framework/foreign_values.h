#ifndef HEADRACE_FRAMEWORK_FOREIGN_VALUES_H_
#define HEADRACE_FRAMEWORK_FOREIGN_VALUES_H_

#include <vector>

#include "headrace/framework/variant.h"

namespace headrace {

// Lets a front end carry the values of a graph that only it can store, such as
// Python's callbacks. While one of these lives, a graph that its thread exports
// refers to such values by their places in values(), and one that it imports
// finds them there. Without one they can be neither stored nor loaded.
class ForeignValues {
 public:
  explicit ForeignValues(std::vector<Variant> values = {});
  ForeignValues(const ForeignValues&) = delete;
  ForeignValues& operator=(const ForeignValues&) = delete;
  ~ForeignValues();

  const std::vector<Variant>& values() const { return values_; }

  // A StorableValue that stands for `value`, or null if this thread has no
  // ForeignValues.
  static Variant Refer(const Variant& value);

 private:
  std::vector<Variant> values_;
  ForeignValues* const outer_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_FOREIGN_VALUES_H_
