// The fuzz targets. Each gives arbitrary bytes to a parser, and aborts if what
// comes back breaks one of the parser's promises. It returns whether the bytes
// were read without any error.

#ifndef HEADRACE_TESTS_FUZZ_TARGETS_H_
#define HEADRACE_TESTS_FUZZ_TARGETS_H_

#include <string_view>

namespace headrace::fuzz {

bool FuzzAudio(std::string_view input);
bool FuzzCache(std::string_view input);
bool FuzzCheckpoint(std::string_view input);
bool FuzzCsv(std::string_view input);
bool FuzzExample(std::string_view input);
bool FuzzGraph(std::string_view input);
bool FuzzImage(std::string_view input);
bool FuzzJson(std::string_view input);
bool FuzzRecordIndex(std::string_view input);
bool FuzzRecords(std::string_view input);
bool FuzzTar(std::string_view input);
bool FuzzTensorProto(std::string_view input);
bool FuzzTokens(std::string_view input);
bool FuzzWav(std::string_view input);

}  // namespace headrace::fuzz

#endif  // HEADRACE_TESTS_FUZZ_TARGETS_H_
