#include "headrace/framework/tstring.h"

#include <bit>
#include <new>

namespace headrace {

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(String) == String::kMaxInline + 1);

namespace {

// Copies from one to two times kBytes.
template <size_t kBytes>
void CopyEnds(const char* from, size_t size, char* to) {
  std::memcpy(to, from, kBytes);
  std::memcpy(to + size - kBytes, from + size - kBytes, kBytes);
}

// Up to 32 bytes, for which a call to memcpy would cost more than the copy.
void CopyShort(const char* from, size_t size, char* to) {
  if (size > 16) return CopyEnds<16>(from, size, to);
  if (size >= 8) return CopyEnds<8>(from, size, to);
  if (size >= 4) return CopyEnds<4>(from, size, to);
  if (size >= 2) return CopyEnds<2>(from, size, to);
  if (size == 1) *to = *from;
}

}  // namespace

String::String(std::string_view text) {
  if (text.size() <= kMaxInline) {
    // Without launder, GCC takes the pointer for one to the first member alone.
    CopyShort(text.data(), text.size(), std::launder(bytes()));
    bytes()[kMaxInline] = static_cast<char>(text.size());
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

}  // namespace headrace
