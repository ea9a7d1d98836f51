#include "headrace/framework/tstring.h"

#include <bit>
#include <new>

namespace headrace {

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(String) == String::kMaxInline + 1);

String::String(std::string_view text) {
  if (text.size() <= kMaxInline) {
    SetInline(text);
    return;
  }
  char* bytes = Allocate(text.size());
  if (bytes == nullptr) throw std::bad_alloc();
  std::memcpy(bytes, text.data(), text.size());
}

char* String::Allocate(size_t size) {
  *this = String();
  if (size <= kMaxInline) {
    bytes()[kMaxInline] = static_cast<char>(size);
    return bytes();
  }
  Buffer* buffer = Buffer::Allocate(size);
  if (buffer == nullptr) return nullptr;
  SetShared(buffer, {buffer->data(), size});
  return buffer->data();
}

void String::Compact() {
  if (shared() && rep_.owner->size() / 2 > size()) *this = String(view());
}

}  // namespace headrace
