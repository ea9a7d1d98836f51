#ifndef HEADRACE_KERNELS_PARSING_SHORT_VARINTS_H_
#define HEADRACE_KERNELS_PARSING_SHORT_VARINTS_H_

#include <cstdint>
#include <string_view>

namespace headrace::wire {

// Decodes varints of up to four bytes, as token and item numbers are, a vector
// at a time. It removes them from the start of `packed`, whose last varint is
// whole, and returns the end of their values in `out`. It may stop anywhere,
// and does before a longer one. `out` has room for all of `packed`.
int64_t* DecodeShortVarints(std::string_view& packed, int64_t* out);

}  // namespace headrace::wire

#endif  // HEADRACE_KERNELS_PARSING_SHORT_VARINTS_H_
