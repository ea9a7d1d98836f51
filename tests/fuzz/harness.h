// What the fuzz targets share.

#ifndef HEADRACE_TESTS_FUZZ_HARNESS_H_
#define HEADRACE_TESTS_FUZZ_HARNESS_H_

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/attr_value.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/function.h"
#include "headrace/framework/tensor.h"

namespace headrace::fuzz {

// So that any large allocation is a finding.
void LowerLimits();

// How long a target lets work go on that may rightly be endless.
std::chrono::milliseconds Patience();
void SetPatience(std::chrono::milliseconds patience);

// Removes the first byte, with which a target chooses its settings.
uint8_t TakeChoice(std::string_view& input);

// A string that ends where its allocation does, so that ASan sees an overrun,
// unless it is short enough to lie within the tensor.
Tensor ExactString(std::string_view bytes);

// One op, whose first input is the bytes under test.
class Parser {
 public:
  Parser(std::string_view op, const std::vector<Tensor>& other_inputs,
         const AttrMap& attrs, const std::vector<int>& arg_sizes = {},
         const TensorShape& shape = TensorShape::Unknown());

  // Checks the outputs against their inferred types and shapes.
  absl::StatusOr<std::vector<Tensor>> operator()(const Tensor& input) const;

 private:
  FunctionPtr function_;
};

// The one file of a file system in memory, which has it under every name.
inline constexpr std::string_view kFile = "fuzz://file";
// `bytes` must outlast the reading. Without a size, the file is like a pipe.
void SetFile(std::string_view bytes, bool has_size = true);
// Until the next SetFile, the names with this suffix have other bytes.
void SetOtherFile(std::string_view suffix, std::string_view bytes);

// From the text form. It is made once, and kept.
const DatasetPtr& Dataset(const std::string& text);

struct Results {
  friend bool operator==(const Results&, const Results&) = default;

  std::vector<std::string> items;  // Elements as text, and errors as "!".
  bool has_error = false;
};

// Reads a dataset as it was written. It must end within `most` results.
Results ReadAll(const DatasetPtr& dataset, int64_t most, int64_t discard = 0);

}  // namespace headrace::fuzz

#endif  // HEADRACE_TESTS_FUZZ_HARNESS_H_
