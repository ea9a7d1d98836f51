#include "headrace/kernels/signal/sound_file.h"

#include <cstdio>

#include "absl/memory/memory.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/mutex.h"

namespace headrace::audio {
namespace {

// Opening a file writes libsndfile's global error, log and random state.
// Reading and closing touch only the file's own.
Mutex& OpeningMutex() {
  return OnFirstUse([] { return Mutex(); });
}

absl::Status Failure(std::string_view cause) {
  return InvalidArgument("cannot decode the audio: ", cause);
}

}  // namespace

absl::StatusOr<std::unique_ptr<SoundFile>> SoundFile::Open(
    std::string_view bytes) {
  auto sound = absl::WrapUnique(new SoundFile(bytes));
  SF_VIRTUAL_IO io = {
      .get_filelen = Size, .seek = Seek, .read = ReadBytes, .tell = Tell};
  MutexLock lock(OpeningMutex());
  sound->file_ = sf_open_virtual(&io, SFM_READ, &sound->info_, sound.get());
  if (sound->file_ == nullptr) return Failure(sf_strerror(nullptr));
  return sound;
}

SoundFile::~SoundFile() {
  if (file_ != nullptr) sf_close(file_);
}

absl::Status SoundFile::Read(absl::Span<float> samples) {
  const sf_count_t wanted = std::ssize(samples) / channels();
  if (sf_readf_float(file_, samples.data(), wanted) == wanted) {
    return absl::OkStatus();
  }
  return Failure(sf_error(file_) != SF_ERR_NO_ERROR
                     ? sf_strerror(file_)
                     : "the file ends too early");
}

sf_count_t SoundFile::Size(void* self) {
  return std::ssize(static_cast<SoundFile*>(self)->bytes_);
}

sf_count_t SoundFile::Seek(sf_count_t offset, int whence, void* self) {
  const sf_count_t origin = whence == SEEK_SET   ? 0
                            : whence == SEEK_CUR ? Tell(self)
                                                 : Size(self);
  if (offset < -origin || offset > SF_COUNT_MAX - origin) return -1;
  return static_cast<SoundFile*>(self)->position_ = origin + offset;
}

sf_count_t SoundFile::ReadBytes(void* out, sf_count_t count, void* self) {
  auto& sound = *static_cast<SoundFile*>(self);
  if (count <= 0 || sound.position_ >= Size(self)) return 0;
  count = sound.bytes_.copy(static_cast<char*>(out), count, sound.position_);
  sound.position_ += count;
  return count;
}

sf_count_t SoundFile::Tell(void* self) {
  return static_cast<SoundFile*>(self)->position_;
}

}  // namespace headrace::audio
