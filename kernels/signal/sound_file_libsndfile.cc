// sound_file.h on libsndfile.

#include <cstdio>
#include <memory>

#include "headrace/framework/errors.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/mutex.h"
#include "headrace/kernels/signal/sound_file.h"
#include "sndfile.h"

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

class LibraryFile final : public SoundFile {
 public:
  explicit LibraryFile(std::string_view bytes) : bytes_(bytes) {}
  LibraryFile(const LibraryFile&) = delete;
  LibraryFile& operator=(const LibraryFile&) = delete;
  ~LibraryFile() override {
    if (file_ != nullptr) sf_close(file_);
  }

  absl::Status Initialize() {
    SF_VIRTUAL_IO io = {
        .get_filelen = Size, .seek = Seek, .read = ReadBytes, .tell = Tell};
    const MutexLock lock(OpeningMutex());
    file_ = sf_open_virtual(&io, SFM_READ, &info_, this);
    return file_ != nullptr ? absl::OkStatus() : Failure(sf_strerror(nullptr));
  }

  int64_t frames() const override { return info_.frames; }
  int channels() const override { return info_.channels; }
  int64_t sample_rate() const override { return info_.samplerate; }

  absl::Status Read(absl::Span<float> samples) override {
    const sf_count_t wanted = std::ssize(samples) / channels();
    if (sf_readf_float(file_, samples.data(), wanted) == wanted) {
      return absl::OkStatus();
    }
    return Failure(sf_error(file_) != SF_ERR_NO_ERROR
                       ? sf_strerror(file_)
                       : "the file ends too early");
  }

 private:
  static sf_count_t Size(void* self) {
    return std::ssize(static_cast<LibraryFile*>(self)->bytes_);
  }

  static sf_count_t Tell(void* self) {
    return static_cast<LibraryFile*>(self)->position_;
  }

  static sf_count_t Seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t origin = whence == SEEK_SET   ? 0
                              : whence == SEEK_CUR ? Tell(self)
                                                   : Size(self);
    if (offset < -origin || offset > SF_COUNT_MAX - origin) return -1;
    return static_cast<LibraryFile*>(self)->position_ = origin + offset;
  }

  static sf_count_t ReadBytes(void* out, sf_count_t count, void* self) {
    auto& sound = *static_cast<LibraryFile*>(self);
    if (count <= 0 || sound.position_ >= Size(self)) return 0;
    count = sound.bytes_.copy(static_cast<char*>(out), count, sound.position_);
    sound.position_ += count;
    return count;
  }

  const std::string_view bytes_;
  sf_count_t position_ = 0;
  SF_INFO info_ = {};
  SNDFILE* file_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SoundFile>> SoundFile::Open(
    std::string_view bytes) {
  auto sound = std::make_unique<LibraryFile>(bytes);
  HR_RETURN_IF_ERROR(sound->Initialize());
  return sound;
}

}  // namespace headrace::audio
