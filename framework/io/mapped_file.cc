#include "headrace/framework/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <string>

#include "absl/memory/memory.h"
#include "absl/strings/strip.h"
#include "headrace/framework/io/file_system.h"

namespace headrace {
namespace {

// A quarter of what Linux allows by default.
constexpr int kMaxMaps = 16 << 10;
constinit std::atomic<int> live_maps = 0;

}  // namespace

std::unique_ptr<const MappedFile> MappedFile::Open(std::string_view path,
                                                   size_t size) {
  if (!IsLocal(path) || live_maps >= kMaxMaps) return nullptr;
  const int fd = open(std::string(absl::StripPrefix(path, "file://")).c_str(),
                      O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) return nullptr;
  struct stat info;
  void* const data =
      fstat(fd, &info) == 0 && static_cast<size_t>(info.st_size) == size
          ? mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0)
          : MAP_FAILED;
  close(fd);
  if (data == MAP_FAILED) return nullptr;
  return absl::WrapUnique(new MappedFile({static_cast<char*>(data), size}));
}

MappedFile::MappedFile(std::string_view bytes) : bytes_(bytes) { ++live_maps; }

MappedFile::~MappedFile() {
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  --live_maps;
}

}  // namespace headrace
