// The pages are checked first, since libsndfile passes over those that are
// damaged or missing, and stops where the first of several joined files ends.

#include <algorithm>
#include <cstdint>

#include "absl/cleanup/cleanup.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/signal/sound_decoders.h"
#include "ogg/ogg.h"

namespace headrace::audio {
namespace {

absl::Status DecodeLink(std::string_view link, bool is_flac, Sound& sound) {
  return is_flac ? DecodeFlac(link, sound) : DecodeSoundFile(link, sound);
}

}  // namespace

absl::Status DecodeOgg(std::string_view file, Sound& sound) {
  ogg_sync_state pages;
  ogg_sync_init(&pages);
  const absl::Cleanup clear = [&] { ogg_sync_clear(&pages); };
  char* const copy = ogg_sync_buffer(&pages, std::ssize(file));
  if (copy == nullptr) return ResourceExhausted("the Ogg file is too large");
  std::ranges::copy(file, copy);
  ogg_sync_wrote(&pages, std::ssize(file));

  size_t link_start = 0;
  bool is_flac = false;
  int serial = 0;
  int64_t number = 0;
  for (size_t at = 0; at > link_start || !IsTagOrPadding(file.substr(at));) {
    ogg_page page;
    const int64_t size = ogg_sync_pageseek(&pages, &page);
    if (size <= 0) {
      return InvalidArgument("the Ogg file is ",
                             size == 0 ? "cut short" : "damaged", " at byte ",
                             at);
    }
    if (at == link_start) {
      serial = ogg_page_serialno(&page);
      number = ogg_page_pageno(&page);
      is_flac =
          std::string_view(reinterpret_cast<char*>(page.body), page.body_len)
              .starts_with("\177FLAC");
    } else if (ogg_page_serialno(&page) != serial) {
      return InvalidArgument(
          "the Ogg file has several streams at once, such as a video's");
    } else if (ogg_page_pageno(&page) != ++number) {
      return InvalidArgument("the Ogg file lacks a page before byte ", at);
    }
    at += size;
    if (ogg_page_eos(&page) == 0) continue;
    HR_RETURN_IF_ERROR(
        DecodeLink(file.substr(link_start, at - link_start), is_flac, sound));
    link_start = at;
  }
  return absl::OkStatus();
}

}  // namespace headrace::audio
