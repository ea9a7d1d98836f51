// Where the records of text and CSV files begin and end.

#ifndef HEADRACE_KERNELS_DATA_READERS_TEXT_FORMAT_H_
#define HEADRACE_KERNELS_DATA_READERS_TEXT_FORMAT_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/io/block_reader.h"
#include "headrace/kernels/parsing/csv_fields.h"

namespace headrace {

// Consumes a UTF-8 byte order mark. Fails on a file that would otherwise be
// misread without any error: one in UTF-16 or UTF-32, or one that is still
// compressed.
absl::Status BeginText(BlockReader& reader);

// These consume a record with its line break, and set `record` to it without.
// It lies in the reader's block until the next read. They return false at the
// end of the file, and for a last line that is blank.

// A line ends with LF or CRLF.
absl::StatusOr<bool> ReadLine(BlockReader& reader, std::string_view& record);
// Whether a line has nothing but spaces, tabs and CRs.
inline bool IsBlank(std::string_view line) {
  return line.find_first_not_of(" \t\r") == std::string_view::npos;
}
// A CSV record ends with LF, CRLF or CR, outside quotes.
absl::StatusOr<bool> ReadCsvRecord(BlockReader& reader,
                                   const CsvDialect& dialect,
                                   std::string_view& record);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_TEXT_FORMAT_H_
