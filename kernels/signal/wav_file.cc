#include "headrace/kernels/signal/wav_file.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/byte_view.h"

namespace headrace::audio {
namespace {

constexpr uint32_t kLargestLength = std::numeric_limits<uint32_t>::max();

struct Chunk {
  uint64_t start;   // Of its contents.
  uint64_t length;  // As its header states it.
};

absl::StatusOr<Chunk> FindChunk(ByteView file, std::string_view name) {
  for (uint64_t at = 12; at + 8 <= file.size();) {
    const uint64_t length = file.U32(at + 4);
    if (file.Bytes(at, 4) == name) return Chunk{at + 8, length};
    at += 8 + length + length % 2;
  }
  return InvalidArgument("the WAV file has no '", name, "' chunk");
}

absl::StatusOr<std::string_view> Contents(ByteView file, Chunk chunk) {
  const std::string_view contents = file.Bytes(chunk.start, chunk.length);
  if (contents.size() == chunk.length) return contents;
  return InvalidArgument("the WAV file is cut short: its '",
                         file.Bytes(chunk.start - 8, 4), "' chunk has ",
                         contents.size(), " of ", chunk.length, " bytes");
}

bool IsChunkAt(ByteView file, uint64_t at) {
  return at + 8 + file.U32(at + 4) <= file.size() &&
         std::ranges::all_of(file.Bytes(at, 4), absl::ascii_isprint);
}

// A recorder that was killed leaves a length of 0. A program that wrote to a
// pipe states about the largest that it can, signed or unsigned.
bool IsUnfinished(ByteView file, Chunk data) {
  if (data.length == 0) return !IsChunkAt(file, data.start);
  const auto is_just_under = [&](uint64_t bound) {
    return data.length <= bound && bound - data.length <= 1 << 17;
  };
  return data.length > file.size() - data.start &&
         (is_just_under(uint64_t{1} << 31) || is_just_under(kLargestLength) ||
          is_just_under(std::numeric_limits<uint64_t>::max()));
}

absl::StatusOr<std::string_view> FindData(ByteView file) {
  HR_ASSIGN_OR_RETURN(Chunk data, FindChunk(file, "data"));
  if (file.Bytes(0, 4) == "RF64" && data.length == kLargestLength) {
    HR_ASSIGN_OR_RETURN(const Chunk lengths, FindChunk(file, "ds64"));
    data.length = file.Unsigned(lengths.start + 8, 8);
  }
  if (IsUnfinished(file, data)) return file.Bytes(data.start);
  return Contents(file, data);
}

absl::Status ReadFormat(Wav& wav, bool takes_mp3) {
  enum Encoding : uint16_t {
    kMicrosoftAdpcm = 2,
    kALaw = 6,
    kMuLaw = 7,
    kImaAdpcm = 0x11,
    kNmsAdpcm = 0x38,
    kG721Adpcm = 0x40,
    kExtensible = 0xfffe,
  };
  const ByteView format(wav.format, wav.order);
  if (format.size() < 16) {
    return InvalidArgument("the WAV format chunk has ", format.size(),
                           " bytes, but needs 16");
  }
  // An extensible format names the real one in a GUID's first field.
  wav.encoding = format.U16(0) == kExtensible ? format.U32(24) : format.U16(0);
  wav.channels = format.U16(2);
  wav.sample_rate = format.U32(4);
  wav.bits = format.U16(14);

  if (takes_mp3 && wav.encoding == Wav::kMp3) return absl::OkStatus();
  bool is_readable = false;
  switch (wav.encoding) {
    case kMicrosoftAdpcm:
    case kImaAdpcm:
    case Wav::kGsm:
    case kNmsAdpcm:
    case kG721Adpcm:
      return absl::OkStatus();  // libsndfile checks their blocks.
    case Wav::kPcm:
      is_readable = wav.bits >= 1 && wav.bits <= 32;
      break;
    case Wav::kFloat:
      is_readable = wav.bits == 32 || wav.bits == 64;
      break;
    case kALaw:
    case kMuLaw:
      is_readable = wav.bits == 8;
      break;
  }
  if (!is_readable) {
    return InvalidArgument(
        "can read PCM, float, A-law, mu-law, ADPCM and GSM samples, but the "
        "WAV file has ",
        wav.bits, "-bit samples in encoding ", wav.encoding);
  }
  // libsndfile would guess what such a file means.
  const int frame_bytes = format.U16(12);
  if (wav.channels == 0 || frame_bytes != (wav.bits + 7) / 8 * wav.channels) {
    return InvalidArgument(
        "the WAV file claims ", frame_bytes, " bytes for a sample of ",
        wav.bits, " bits from each of its ", wav.channels, " channels");
  }
  return absl::OkStatus();
}

void AppendLength(uint32_t length, std::endian order, std::string& file) {
  for (int i = 0; i < 4; ++i) {
    file.push_back(length >> 8 * (order == std::endian::big ? 3 - i : i));
  }
}

}  // namespace

absl::StatusOr<Wav> ParseWav(std::string_view bytes, bool takes_mp3) {
  Wav wav = {.order = bytes.starts_with("RIFX") ? std::endian::big
                                                : std::endian::little};
  const ByteView file(bytes, wav.order);
  const std::string_view kind = file.Bytes(0, 4);
  if ((kind != "RIFF" && kind != "RIFX" && kind != "RF64") ||
      file.Bytes(8, 4) != "WAVE") {
    return InvalidArgument("this is not a WAV file; it starts with \"",
                           absl::CHexEscape(file.Bytes(0, 12)), "\"");
  }
  HR_ASSIGN_OR_RETURN(const Chunk format, FindChunk(file, "fmt "));
  HR_ASSIGN_OR_RETURN(wav.format, Contents(file, format));
  HR_RETURN_IF_ERROR(ReadFormat(wav, takes_mp3));
  HR_ASSIGN_OR_RETURN(wav.data, FindData(file));
  if (wav.encoding == Wav::kGsm) {
    constexpr int kBlockBytes = 65, kBlockFrames = 320;
    wav.most_frames = std::ssize(wav.data) / kBlockBytes * kBlockFrames;
  }
  return wav;
}

void ScalePcm16(const char* data, absl::Span<float> samples) {
  for (size_t i = 0; i < samples.size(); ++i) {
    int16_t value;
    // Unlike a fortified std::memcpy, this lets the loop be vectorized.
    __builtin_memcpy(&value, data + 2 * i, sizeof(value));
    samples[i] = value / 32768.0f;
  }
}

absl::StatusOr<std::string> WriteWav(std::string_view format,
                                     std::string_view data, std::endian order) {
  const size_t padding = format.size() % 2;
  const uint64_t length = 20 + format.size() + padding + data.size();
  if (length > kLargestLength) {
    return InvalidArgument("a WAV file cannot have ", data.size(),
                           " bytes of samples, since its limit is 4 GiB");
  }
  std::string file = order == std::endian::big ? "RIFX" : "RIFF";
  file.reserve(8 + length);
  AppendLength(length, order, file);
  file += "WAVEfmt ";
  AppendLength(format.size(), order, file);
  file.append(format).append(padding, '\0').append("data");
  AppendLength(data.size(), order, file);
  file.append(data);
  return file;
}

}  // namespace headrace::audio
