#include "headrace/framework/io/zstd_encoder.h"

#include "headrace/framework/errors.h"
#include "zstd.h"

namespace headrace {

void ZstdEncoder::Free::operator()(ZSTD_CCtx* context) const {
  ZSTD_freeCCtx(context);
}

absl::StatusOr<ZstdEncoder> ZstdEncoder::Create(int level) {
  if (level < ZSTD_minCLevel() || level > ZSTD_maxCLevel()) {
    return InvalidArgument("the level of zstd must be from ", ZSTD_minCLevel(),
                           " to ", ZSTD_maxCLevel(), ", not ", level);
  }
  ZstdEncoder encoder;
  encoder.context_.reset(ZSTD_createCCtx());
  ZSTD_CCtx* const context = encoder.context_.get();
  if (context == nullptr) return ResourceExhausted("no memory for zstd");
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
  return encoder;
}

absl::StatusOr<std::string> ZstdEncoder::Encode(std::string_view bytes,
                                                Flush flush) {
  const ZSTD_EndDirective directive = flush == Flush::kNothing ? ZSTD_e_continue
                                      : flush == Flush::kBlock ? ZSTD_e_flush
                                                               : ZSTD_e_end;
  ZSTD_inBuffer in = {bytes.data(), bytes.size(), 0};
  std::string encoded;
  char chunk[16 << 10];
  while (true) {
    ZSTD_outBuffer out = {chunk, sizeof(chunk), 0};
    const size_t left =
        ZSTD_compressStream2(context_.get(), &out, &in, directive);
    if (ZSTD_isError(left)) {
      return ResourceExhausted("zstd failed: ", ZSTD_getErrorName(left));
    }
    encoded.append(chunk, out.pos);
    if (in.pos == in.size && (left == 0 || flush == Flush::kNothing)) {
      return encoded;
    }
  }
}

}  // namespace headrace
