// The bytes of one result, which is an element or an error, within a block.

#ifndef HEADRACE_KERNELS_DATA_STORED_ELEMENT_CODING_H_
#define HEADRACE_KERNELS_DATA_STORED_ELEMENT_CODING_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/element.h"
#include "headrace/framework/tensor_spec.h"

namespace headrace::stored {

// Fails on a variant that is no StorableValue, and leaves `block` unusable.
absl::Status EncodeElement(absl::Span<const Tensor> components,
                           std::string& block);
void EncodeError(const absl::Status& error, std::string& block);

// Removes the first result from `rest`, and returns it.
absl::StatusOr<std::string_view> TakeResult(std::string_view& rest);

// Sets the components, which will fit `spec`, or else `error`. `result` lies
// within `block`, which strings share. Fails if the bytes are not a result.
absl::Status DecodeResult(const String& block, std::string_view result,
                          const ElementSpec& spec, Element& element,
                          absl::Status& error);

}  // namespace headrace::stored

#endif  // HEADRACE_KERNELS_DATA_STORED_ELEMENT_CODING_H_
