#ifndef HEADRACE_FRAMEWORK_TSTRING_H_
#define HEADRACE_FRAMEWORK_TSTRING_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "headrace/framework/buffer.h"

namespace headrace {

// The element of a string tensor: immutable bytes, inline if they are short and
// otherwise a slice of a shared Buffer. Copies and substrings copy no bytes.
// All-zero memory is the empty string, and the type is trivially relocatable.
class String {
 public:
  static constexpr size_t kMaxInline = 23;

  String() = default;
  // Copies `text`. Like std::string, throws std::bad_alloc without memory.
  explicit String(std::string_view text);
  // Shares `text`, which lies within `owner`.
  String(Buffer& owner, std::string_view text) {
    if (text.size() <= kMaxInline) {
      SetInline(text);
    } else {
      owner.AddReference();
      SetShared(&owner, text);
    }
  }

  String(const String& other) : rep_(other.rep_) {
    if (shared()) rep_.owner->AddReference();
  }
  String(String&& other) noexcept : rep_(other.rep_) { other.rep_ = {}; }
  String& operator=(const String& other) {
    // Overwriting a slice with another of the same buffer touches no count.
    if (owner() != other.owner()) {
      if (other.shared()) other.rep_.owner->AddReference();
      if (shared()) rep_.owner->DropReference();
    }
    rep_ = other.rep_;
    return *this;
  }
  String& operator=(String&& other) noexcept {
    if (this != &other) {
      if (shared()) rep_.owner->DropReference();
      rep_ = other.rep_;
      other.rep_ = {};
    }
    return *this;
  }
  ~String() {
    if (shared()) rep_.owner->DropReference();
  }

  // Makes this a string of `size` bytes and returns them for the caller to
  // fill before the string is copied or moved. Null if memory has run out.
  char* Allocate(size_t size);

  // Shares `part`, which lies within view().
  String Share(std::string_view part) const {
    return shared() ? String(*rep_.owner, part) : String(part);
  }

  // The buffer that it holds, or null if it is short.
  const Buffer* owner() const { return shared() ? rep_.owner : nullptr; }

  // For a short string, valid only until this object is moved.
  std::string_view view() const {
    return shared() ? std::string_view(rep_.data, rep_.size & kSizeMask)
                    : std::string_view(bytes(), tag());
  }
  operator std::string_view() const { return view(); }  // NOLINT
  const char* data() const { return view().data(); }
  size_t size() const { return view().size(); }
  bool empty() const { return tag() == 0; }

  friend bool operator==(const String& a, const String& b) {
    return a.view() == b.view();
  }
  friend auto operator<=>(const String& a, const String& b) {
    return a.view() <=> b.view();
  }

 private:
  // The last byte holds an inline string's length, or kShared. On a
  // little-endian machine it is the top byte of `size`.
  struct Rep {
    Buffer* owner = nullptr;
    const char* data = nullptr;
    uint64_t size = 0;
  };
  static constexpr uint64_t kShared = 0xff;
  static constexpr uint64_t kSizeMask = (uint64_t{1} << 56) - 1;

  size_t tag() const { return rep_.size >> 56; }
  bool shared() const { return tag() == kShared; }
  const char* bytes() const { return reinterpret_cast<const char*>(&rep_); }
  char* bytes() { return reinterpret_cast<char*>(&rep_); }

  void SetInline(std::string_view text) {
    if (!text.empty()) std::memcpy(bytes(), text.data(), text.size());
    bytes()[kMaxInline] = static_cast<char>(text.size());
  }
  void SetShared(Buffer* adopted, std::string_view text) {
    rep_ = {adopted, text.data(), text.size() | kShared << 56};
  }

  Rep rep_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TSTRING_H_
