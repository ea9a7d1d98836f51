// The formats whose libraries decode a step at a time, in the manner of zlib.

#ifndef HEADRACE_KERNELS_DATA_READERS_LIBRARY_STREAMS_H_
#define HEADRACE_KERNELS_DATA_READERS_LIBRARY_STREAMS_H_

#include <memory>

#include "headrace/kernels/data/readers/input_stream.h"

namespace headrace {

// These read on through streams that were joined, and through zeros after one.
std::unique_ptr<InputStream> DecodeXz(std::unique_ptr<InputStream> source);
std::unique_ptr<InputStream> DecodeBzip2(std::unique_ptr<InputStream> source);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_LIBRARY_STREAMS_H_
