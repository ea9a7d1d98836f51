// What the tests of the builder share.

#ifndef HEADRACE_CC_TESTING_H_
#define HEADRACE_CC_TESTING_H_

#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/strings/str_join.h"
#include "headrace/cc/dataset.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace::data {

// Also resumes from each position, and runs with the passes on and off.
inline std::string Results(const Dataset& dataset) {
  const absl::StatusOr<DatasetPtr> made = dataset.Get();
  if (!made.ok()) return made.status().ToString();
  return absl::StrJoin(CheckedResults(*made), " ");
}

inline std::string Results(const Values& values) {
  return Results(Dataset::FromTensors(values));
}

// GCC would not choose between those two for a list in braces.
inline std::string Results(std::initializer_list<Value> values) {
  return Results(Values(values));
}

// The path of a new file.
inline std::string File(std::string_view name, std::string_view contents) {
  const std::string quoted = QuotedTempFile(name, contents);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace headrace::data

#endif  // HEADRACE_CC_TESTING_H_
