#include "headrace/kernels/image/tiff_file.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "headrace/framework/errors.h"
#include "headrace/framework/limits.h"

namespace headrace::image {

TiffFile::TiffFile(std::string_view bytes) : bytes_(bytes) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)>
      options(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (options == nullptr) return;
  // A handler that returns 1 keeps the process's own from printing.
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), NoteError, this);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(),
      [](TIFF*, void*, const char*, const char*, va_list) { return 1; },
      nullptr);
  // No buffer of libtiff's need be larger than an image of the widest samples.
  TIFFOpenOptionsSetMaxSingleMemAlloc(
      options.get(), 8 * std::clamp<int64_t>(GetLimit(Limit::kImageSamples),
                                             1 << 20, INT64_MAX / 8));
  tiff_ = TIFFClientOpenExt(
      "the file", "r", this, Read,
      /*write*/ [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, Seek,
      /*close*/ [](thandle_t) { return 0; }, Size, Map,
      /*unmap*/ [](thandle_t, void*, toff_t) {}, options.get());
}

TiffFile::~TiffFile() {
  if (tiff_ != nullptr) TIFFClose(tiff_);
}

absl::Status TiffFile::Failure() const {
  return InvalidArgument("cannot decode the TIFF image: ",
                         cause_.empty() ? "it is damaged" : cause_);
}

tmsize_t TiffFile::Read(thandle_t self, void* out, tmsize_t count) {
  auto& file = *static_cast<TiffFile*>(self);
  if (file.position_ >= file.size()) return 0;
  const size_t done =
      file.bytes_.copy(static_cast<char*>(out), count, file.position_);
  file.position_ += done;
  return done;
}

toff_t TiffFile::Seek(thandle_t self, toff_t offset, int whence) {
  auto& file = *static_cast<TiffFile*>(self);
  if (whence == SEEK_CUR) offset += file.position_;
  if (whence == SEEK_END) offset += file.size();
  return file.position_ = offset;
}

toff_t TiffFile::Size(thandle_t self) {
  return static_cast<TiffFile*>(self)->size();
}

// libtiff only reads from a mapping.
int TiffFile::Map(thandle_t self, void** start, toff_t* size) {
  const auto& file = *static_cast<TiffFile*>(self);
  *start = const_cast<char*>(file.bytes_.data());
  *size = file.size();
  return 1;
}

int TiffFile::NoteError(TIFF*, void* self, const char*, const char* format,
                        va_list arguments) {
  char cause[200];
  std::vsnprintf(cause, sizeof(cause), format, arguments);
  static_cast<TiffFile*>(self)->cause_ = cause;
  return 1;
}

}  // namespace headrace::image
