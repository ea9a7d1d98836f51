// deflate.h on zlib, for builds that have no ISA-L.

#include <algorithm>
#include <memory>

#include "absl/crc/crc32c.h"
#include "headrace/framework/io/deflate.h"
#include "zlib.h"

namespace headrace {
namespace {

// zlib writes to no input, but does not say so.
Bytef* Unsigned(const char* bytes) {
  return reinterpret_cast<Bytef*>(const_cast<char*>(bytes));
}

}  // namespace

uint32_t Crc32(std::string_view bytes) {
  return crc32_z(0, Unsigned(bytes.data()), bytes.size());
}

uint32_t Crc32c(std::string_view bytes) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
}

size_t Deflate(std::string_view bytes, absl::Span<char> out) {
  constexpr int kMemoryLevel = 8;  // Its default.
  z_stream stream = {};
  if (bytes.size() > size_t{1} << 30 ||
      deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return 0;
  }
  stream.next_in = Unsigned(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = Unsigned(out.data());
  stream.avail_out = std::min<size_t>(out.size(), UINT32_MAX);
  const size_t size =
      deflate(&stream, Z_FINISH) == Z_STREAM_END ? stream.total_out : 0;
  deflateEnd(&stream);
  return size;
}

struct Inflater::State {
  z_stream stream = {};
  Step step = kMore;
};

// zlib stops exactly at the damage, so it always salvages.
Inflater::Inflater(Wrapper wrapper, bool /*salvages*/)
    : state_(std::make_unique<State>()) {
  const int window = wrapper == kGzip   ? MAX_WBITS + 16
                     : wrapper == kZlib ? MAX_WBITS
                                        : -MAX_WBITS;
  if (inflateInit2(&state_->stream, window) != Z_OK) state_->step = kNoMemory;
}

Inflater::~Inflater() { inflateEnd(&state_->stream); }

Inflater::Step Inflater::Advance(std::string_view& in, absl::Span<char>& out) {
  auto& [stream, step] = *state_;
  if (step != kMore || out.data() == nullptr) return step;
  const size_t given = std::min(in.size(), kMaxStepBytes);
  const size_t room = std::min(out.size(), kMaxStepBytes);
  stream.next_in = Unsigned(in.data());
  stream.avail_in = given;
  stream.next_out = Unsigned(out.data());
  stream.avail_out = room;
  const int code = inflate(&stream, Z_NO_FLUSH);
  in.remove_prefix(given - stream.avail_in);
  out.remove_prefix(room - stream.avail_out);
  if (code == Z_OK || code == Z_BUF_ERROR) return kMore;
  if (code == Z_STREAM_END) return step = kEnd;
  if (code == Z_MEM_ERROR) return step = kNoMemory;
  // Only the message tells the two kinds of damage apart.
  const std::string_view cause = stream.msg != nullptr ? stream.msg : "";
  return step = cause == "incorrect data check" ||
                        cause == "incorrect length check"
                    ? kWrongChecksum
                    : kDamaged;
}

size_t Inflater::overread_bytes() const { return 0; }

void Inflater::Reset() {
  state_->step = inflateReset(&state_->stream) == Z_OK ? kMore : kNoMemory;
}

}  // namespace headrace
