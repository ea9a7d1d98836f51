// Where the token ids lie in a file, and of what type they are.

#ifndef HEADRACE_KERNELS_DATA_READERS_TOKEN_FORMAT_H_
#define HEADRACE_KERNELS_DATA_READERS_TOKEN_FORMAT_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/types.h"

namespace headrace {

struct TokenLayout {
  DataType dtype = DataType::kInvalid;  // Little-endian integers.
  int64_t first_byte = 0;
  int64_t count = 0;  // They reach to the end of the file.
  // The last size of an array that has several dimensions.
  std::optional<int64_t> width = std::nullopt;
};

// For a file of `size` bytes. It is NumPy's or llm.c's if it starts as those
// do, and Megatron's if it ends in ".bin" and has their ".idx" beside it. Any
// other holds nothing but ids of the type `given`, which must also agree with
// what a file says of itself. Errors do not name `path`.
absl::StatusOr<TokenLayout> ReadTokenLayout(std::string_view path, int64_t size,
                                            std::optional<DataType> given);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_TOKEN_FORMAT_H_
