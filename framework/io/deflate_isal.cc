// deflate.h on ISA-L, which picks the CPU's instructions at run time.

#include <algorithm>
#include <limits>
#include <memory>

#include "headrace/framework/io/deflate.h"
#include "isa-l/crc.h"
#include "isa-l/igzip_lib.h"

namespace headrace {
namespace {

// ISA-L writes to no input, but does not say so.
uint8_t* Unsigned(const char* bytes) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(bytes));
}

}  // namespace

uint32_t Crc32(std::string_view bytes) {
  return crc32_gzip_refl(0, Unsigned(bytes.data()), bytes.size());
}

uint32_t Crc32c(std::string_view bytes) {
  constexpr size_t kMaxChunk = size_t{1} << 30;  // Its lengths are ints.
  uint32_t crc = ~uint32_t{0};
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), kMaxChunk);
    crc = crc32_iscsi(Unsigned(bytes.data()), static_cast<int>(size), crc);
    bytes.remove_prefix(size);
  }
  return ~crc;
}

size_t Deflate(std::string_view bytes, absl::Span<char> out) {
  if (bytes.size() > size_t{1} << 30) return 0;
  struct Work {
    isal_zstream stream;
    uint8_t scratch[ISAL_DEF_LVL1_DEFAULT];
  };
  const auto work = std::make_unique_for_overwrite<Work>();
  isal_zstream& stream = work->stream;
  isal_deflate_stateless_init(&stream);
  stream.level = 1;
  stream.level_buf = work->scratch;
  stream.level_buf_size = sizeof(work->scratch);
  stream.end_of_stream = 1;
  stream.next_in = Unsigned(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = Unsigned(out.data());
  stream.avail_out = std::min<size_t>(out.size(), UINT32_MAX);
  return isal_deflate_stateless(&stream) == COMP_OK ? stream.total_out : 0;
}

struct Inflater::State {
  Step Inflate(std::string_view& in, absl::Span<char>& out) {
    const auto given =
        static_cast<uint32_t>(std::min(in.size(), kMaxStepBytes));
    const auto room =
        static_cast<uint32_t>(std::min(out.size(), kMaxStepBytes));
    const bool is_new =
        Unsigned(in.data()) != now.next_in || given != now.avail_in;
    now.next_in = Unsigned(in.data());
    now.avail_in = given;
    now.next_out = Unsigned(out.data());
    now.avail_out = room;
    if (before != nullptr && given > 0 && is_new) {
      *before = now;
      position_before = position;
    }
    const int code = isal_inflate(&now);
    in.remove_prefix(given - now.avail_in);
    if (given > 0) reached = now.next_in;
    int64_t made = room - now.avail_out;
    if (before != nullptr &&
        (code == ISAL_INVALID_SYMBOL || code == ISAL_INVALID_LOOKBACK)) {
      sound = CountSoundBytes();
      made = std::clamp<int64_t>(sound - position, 0, made);
    }
    out.remove_prefix(made);
    position += made;
    if (code == ISAL_INCORRECT_CHECKSUM) return kWrongChecksum;
    if (code != ISAL_DECOMP_OK) return kDamaged;
    return now.block_state == ISAL_BLOCK_FINISH ? kEnd : kMore;
  }

  // At a bad symbol ISA-L counts bytes that it never wrote. To tell where they
  // begin, this inflates the input at hand again, the last of it byte by byte.
  int64_t CountSoundBytes() const {
    constexpr ptrdiff_t kNear = 64;
    uint8_t out[4096];
    inflate_state& again = *before;
    const uint8_t* const end = again.next_in + again.avail_in;
    int64_t count = position_before;
    again.avail_in = static_cast<uint32_t>(
        std::max<ptrdiff_t>(reached - again.next_in - kNear, 0));
    while (true) {
      again.next_out = out;
      again.avail_out = sizeof(out);
      if (isal_inflate(&again) != ISAL_DECOMP_OK) return count;
      count += std::ssize(out) - again.avail_out;
      if (again.avail_out == 0) continue;
      if (again.avail_in > 0 || again.next_in == end) return count;
      again.avail_in = 1;
    }
  }

  // ISA-L inflates ahead into a buffer of its own, and at an error keeps what
  // did not fit the caller's. Returns whether still more of that is left.
  bool Salvage(absl::Span<char>& out) {
    const int64_t kept = std::min<int64_t>(
        now.tmp_out_valid - now.tmp_out_processed, sound - position);
    const int64_t count = std::clamp<int64_t>(kept, 0, std::ssize(out));
    std::copy_n(now.tmp_out_buffer + now.tmp_out_processed, count, out.data());
    now.tmp_out_processed += static_cast<int32_t>(count);
    out.remove_prefix(count);
    position += count;
    return count < kept;
  }

  inflate_state now;
  Step step = kMore;
  int64_t position = 0;  // In the inflated bytes.
  int64_t sound = std::numeric_limits<int64_t>::max();  // Likewise.
  // For salvaging: the state and the position when the latest piece was given,
  // and how far that has been read.
  std::unique_ptr<inflate_state> before;
  int64_t position_before = 0;
  const uint8_t* reached = nullptr;
};

Inflater::Inflater(Wrapper wrapper, bool salvages)
    : state_(std::make_unique_for_overwrite<State>()) {
  isal_inflate_init(&state_->now);
  state_->now.crc_flag = wrapper == kGzip   ? ISAL_GZIP
                         : wrapper == kZlib ? ISAL_ZLIB
                                            : ISAL_DEFLATE;
  if (salvages) state_->before = std::make_unique<inflate_state>();
}

Inflater::~Inflater() = default;

Inflater::Step Inflater::Advance(std::string_view& in, absl::Span<char>& out) {
  State& state = *state_;
  if (state.step == kMore) state.step = state.Inflate(in, out);
  const bool has_failed = state.step != kMore && state.step != kEnd;
  return has_failed && state.before != nullptr && state.Salvage(out)
             ? kMore
             : state.step;
}

size_t Inflater::overread_bytes() const {
  return std::max(0, state_->now.read_in_length / 8);
}

void Inflater::Reset() {
  isal_inflate_reset(&state_->now);
  state_->now.next_in = nullptr;  // So that what follows counts as a new piece.
  state_->step = kMore;
}

}  // namespace headrace
