// The harness for tests of dataset ops:
//
//   TEST(Take, StopsAtCount) { ExpectDataset("range(9) | take(2)", "0 1"); }
//
// Pipelines are in the text form of framework/text/graph_text.h. A result is
// written as its values, without spaces: `3`, `[1,2]`, `"text"`, `(1,"a")` for
// several components, `{0,1}` for a nested dataset, and `!INVALID_ARGUMENT` for
// an error with that code.

#ifndef HEADRACE_KERNELS_DATA_DATASET_TESTING_H_
#define HEADRACE_KERNELS_DATA_DATASET_TESTING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/data/runtime/pipeline.h"

namespace headrace {

// Only this many results are read, so a dataset may be endless.
inline constexpr int64_t kMaxTestResults = 300;

absl::StatusOr<DatasetPtr> MakeDataset(std::string_view text);

// The results of one run, from where the pipeline stands.
std::vector<std::string> ReadResults(Pipeline& pipeline,
                                     int64_t limit = kMaxTestResults);

// The dataset's results, after checking that they
// - fit its element spec and cardinality,
// - are the same at several thread counts, with rewrites on and off,
// - go on alike after a restore from any position, under other settings too.
std::vector<std::string> CheckedResults(const DatasetPtr& dataset);
std::vector<std::string> CheckedResults(std::string_view text);

// `results` are CheckedResults joined by spaces.
void ExpectDataset(std::string_view text, std::string_view results);

// The first error in building or reading the dataset, or OK. For FailsWith.
absl::Status FirstError(std::string_view text);

// Writes a file in the test's folder, and returns its path in quotes.
std::string QuotedTempFile(std::string_view name, std::string_view contents);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_DATASET_TESTING_H_
