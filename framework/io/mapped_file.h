#ifndef HEADRACE_FRAMEWORK_IO_MAPPED_FILE_H_
#define HEADRACE_FRAMEWORK_IO_MAPPED_FILE_H_

#include <cstddef>
#include <memory>
#include <string_view>

namespace headrace {

// A local file in memory. It holds no descriptor. Thread-safe.
//
// To touch a page that the file has lost ends the process. So look at the
// file's size just before, and copy what is needed.
class MappedFile {
 public:
  // Null unless the file is local, has `size` bytes and can be mapped. The
  // caller then reads it, and so finds any error. Maps are also refused well
  // before the system's limit on their number, which malloc needs too.
  static std::unique_ptr<const MappedFile> Open(std::string_view path,
                                                size_t size);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  explicit MappedFile(std::string_view bytes);

  const std::string_view bytes_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_MAPPED_FILE_H_
