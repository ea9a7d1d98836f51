// Prints the plan and the batches of a pipeline that uses plugin.cc.

#include <cstdint>
#include <iostream>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_join.h"
#include "headrace/cc/dataset.h"

namespace {

namespace data = headrace::data;

absl::Status Run() {
  const auto thrice = [](data::Value x) {
    for (int i = 0; i < 3; ++i) x = data::Apply("AcmeComplement", {x});
    return x;
  };
  const data::Dataset batches = data::Dataset::Range(10).Map(thrice).Batch(8);
  HR_ASSIGN_OR_RETURN(const std::string plan, batches.Explain());
  std::cout << plan << "\n";
  HR_ASSIGN_OR_RETURN(data::Iterator iterator, batches.MakeIterator());
  for (headrace::Element batch;;) {
    HR_ASSIGN_OR_RETURN(const bool found, iterator.Next(batch));
    if (!found) return absl::OkStatus();
    std::cout << "[" << absl::StrJoin(batch.components[0].flat<int64_t>(), " ")
              << "]";
  }
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
