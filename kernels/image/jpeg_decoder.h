#ifndef HEADRACE_KERNELS_IMAGE_JPEG_DECODER_H_
#define HEADRACE_KERNELS_IMAGE_JPEG_DECODER_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/kernels/image/codec.h"
#include "headrace/kernels/image/jpeg_errors.h"

namespace headrace::image {

class BaselineJpeg;

struct JpegOptions {
  // As in Wanted. The image has 1 or 3, and always 3 if the file is CMYK.
  int channels = 0;
  int ratio = 1;  // Divides both sizes: 1, 2, 4 or 8.
  // Whether a reduced image may differ a little from libjpeg's, which is
  // faster.
  bool approximate = false;
  // Turns off the fast path, to test and measure it.
  bool library_only = false;
  bool fancy_upscaling = true;
  bool accurate_dct = false;
  // A truncated file is decoded as if the missing data were zero.
  bool recover_truncated = false;
  // A truncated file that has this share of its rows gets black for the rest.
  float acceptable_fraction = 1;
};

// Decodes one file after another, with results that never depend on the
// earlier ones. Not thread-safe.
class JpegDecoder {
 public:
  JpegDecoder();
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder();

  // The size that the header states, with 4 channels for CMYK.
  absl::StatusOr<Layout> ReadHeader(std::string_view file);

  // Reads the header, and returns the size of the decoded image. `file` must
  // outlive the calls below.
  absl::StatusOr<Layout> Open(std::string_view file,
                              const JpegOptions& options);

  // Whether an end marker follows the header. If not, the file is truncated.
  bool HasEndMarker() const;

  // Writes the pixels that the whole image has in `window`, which must lie
  // within it and not be empty. Data after the window's last row is not read,
  // unless `to_the_end` is set. Once after each Open.
  absl::Status Read(Window window, bool to_the_end, uint8_t* out);

 private:
  struct Source : jpeg_source_mgr {
    // What to do at the end of the file.
    enum { kFail, kSuspend, kInsertEndMarker } at_end = kFail;
  };

  // These two run within errors_.Try.
  void Reset();
  void Narrow(const Window& window, JDIMENSION& first_column);

  bool CanDecodeInPart() const;
  absl::Status ReadRows(const Window& window, JDIMENSION first_column,
                        JDIMENSION end_row, uint8_t* out);
  void CopyRow(const uint8_t* decoded, int64_t width, uint8_t* out) const;
  absl::Status Failure() const;

  JpegErrors errors_;
  Source source_;
  jpeg_progress_mgr progress_ = {};
  jpeg_decompress_struct info_ = {};
  int files_until_rebuild_ = 0;
  JpegOptions options_;
  std::string_view after_header_;
  std::vector<uint8_t> strip_;
  std::unique_ptr<BaselineJpeg> baseline_;  // Made on first use.
};

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_JPEG_DECODER_H_
