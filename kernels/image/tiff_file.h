#ifndef HEADRACE_KERNELS_IMAGE_TIFF_FILE_H_
#define HEADRACE_KERNELS_IMAGE_TIFF_FILE_H_

#include <cstdarg>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "tiffio.h"

namespace headrace::image {

// libtiff's view of bytes in memory, which must outlive it. It keeps libtiff's
// errors for Failure, drops its warnings, and shares no state with other files.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile();

  // Null if the file could not be opened.
  TIFF* get() const { return tiff_; }
  size_t size() const { return bytes_.size(); }

  // A tag's value, or its default, or else zero. T must be the type that
  // libtiff documents for the tag.
  template <typename T>
  T Field(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_, tag, &value);
    return value;
  }

  // The error for a call to libtiff that failed.
  absl::Status Failure() const;

 private:
  static tmsize_t Read(thandle_t self, void* out, tmsize_t count);
  static toff_t Seek(thandle_t self, toff_t offset, int whence);
  static toff_t Size(thandle_t self);
  static int Map(thandle_t self, void** start, toff_t* size);
  static int NoteError(TIFF*, void* self, const char* module,
                       const char* format, va_list arguments);

  const std::string_view bytes_;
  uint64_t position_ = 0;
  std::string cause_;
  TIFF* tiff_ = nullptr;
};

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_TIFF_FILE_H_
