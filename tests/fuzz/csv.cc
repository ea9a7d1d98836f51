// CSV and text files, and DecodeCSV.

#include <string>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {
namespace {

std::string Reader(uint8_t choice, int block_size) {
  // select_cols, record_defaults and exclude_cols.
  constexpr std::string_view kColumns[] = {
      R"([], {int32(0), float32([]), "?"}, [])", R"([], {"", ""}, [])",
      R"([1, 3], {int64([]), float64(0)}, [])", R"([], {int64(7)}, [0, 2])"};
  const std::string head = absl::StrCat("(\"", kFile, "\",\"\",", block_size);
  if (choice % 4 == 0) return absl::StrCat("TextLineDataset", head, ")");
  return absl::StrCat("CSVDatasetV2", head,
                      choice % 4 == 1 ? ",true" : ",false",
                      (choice & 4) == 0 ? R"(,",",true)" : R"(," ",false)",
                      R"(,"NA",)", kColumns[(choice >> 3) % 4], ")");
}

}  // namespace

bool FuzzCsv(std::string_view input) {
  const uint8_t choice = TakeChoice(input);
  if (choice % 4 == 3) {
    static const absl::NoDestructor<Parser> decode(
        Parser("DecodeCSV",
               {Tensor::Scalar(int64_t{0}), Tensor::Vector<float>({}),
                Tensor::Scalar("?")},
               {}, {1, 3}));
    return (*decode)(ExactString(input)).ok();
  }
  SetFile(input);
  const int64_t most = std::ssize(input) + 1;
  const Results results = ReadAll(Dataset(Reader(choice, 0)), most);
  ABSL_CHECK(results ==
             ReadAll(Dataset(Reader(choice, 1 + 5 * (choice >> 5))), most));
  return !results.has_error;
}

}  // namespace headrace::fuzz
