// TensorProto, as ParseTensor reads it and as graphs hold it.

#include <map>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "headrace/framework/proto/tensor_coding.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {
namespace {

absl::StatusOr<std::vector<Tensor>> RunParseTensor(std::string_view input,
                                                   DataType dtype) {
  static absl::NoDestructor<std::map<DataType, Parser>> parsers;
  if (!parsers->contains(dtype)) {
    parsers->emplace(dtype, Parser("ParseTensor", {}, {{"out_type", dtype}}));
  }
  return parsers->at(dtype)(ExactString(input));
}

}  // namespace

bool FuzzTensorProto(std::string_view input) {
  proto::TensorProto stored;
  const bool is_message = stored.ParseFromString(input);
  const DataType dtype =
      DecodeType(stored.dtype()).value_or(DataType::kFloat32);
  const bool is_handle = IsIn(dtype, kHandleTypes);
  const bool parsed = is_handle || RunParseTensor(input, dtype).ok();
  if (!is_message) return false;
  const absl::StatusOr<Tensor> tensor = DecodeTensor(stored);
  if (!tensor.ok()) return false;

  // What was read can be written, and comes back in both ways.
  proto::TensorProto again;
  ABSL_CHECK_OK(EncodeTensor(*tensor, again));
  if (is_handle) return true;
  ABSL_CHECK(SameContents(DecodeTensor(again).value(), *tensor));
  ABSL_CHECK(SameContents(
      RunParseTensor(again.SerializeAsString(), dtype).value()[0], *tensor));
  return parsed;
}

}  // namespace headrace::fuzz
