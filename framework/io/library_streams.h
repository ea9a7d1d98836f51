// The formats whose libraries decode a step at a time, in the manner of zlib.

#ifndef HEADRACE_FRAMEWORK_IO_LIBRARY_STREAMS_H_
#define HEADRACE_FRAMEWORK_IO_LIBRARY_STREAMS_H_

#include <memory>

#include "headrace/framework/io/input_stream.h"

namespace headrace {

// These read on through streams that were joined, and through zeros after one.
std::unique_ptr<InputStream> DecodeXz(std::unique_ptr<InputStream> source);
std::unique_ptr<InputStream> DecodeBzip2(std::unique_ptr<InputStream> source);
std::unique_ptr<InputStream> DecodeZstd(std::unique_ptr<InputStream> source);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_LIBRARY_STREAMS_H_
