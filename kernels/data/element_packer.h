#ifndef HEADRACE_KERNELS_DATA_ELEMENT_PACKER_H_
#define HEADRACE_KERNELS_DATA_ELEMENT_PACKER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "headrace/framework/element.h"

namespace headrace {

// Keeps elements for a long time in little memory. A small one becomes a single
// string of bytes, so that a large buffer of them costs few cache misses, and
// pins nothing. Not thread-safe.
class ElementPacker {
  using File = std::pair<const String, int64_t>;  // With a count of its uses.

 public:
  class Packed {
   public:
    // Asks for what it points to, ahead of Unpack.
    void Prefetch() const;
    // The bytes that it points to.
    size_t MemorySize() const;

   private:
    friend class ElementPacker;

    std::unique_ptr<Element> whole_;  // If not null, the others are unused.
    String bytes_;
    File* file_ = nullptr;
    int64_t record_ = -1;
  };

  // May take the element's contents. `packed` is new, or has been unpacked.
  void Pack(Element& element, Packed& packed);
  // Empties `packed`, which came from this object. Fails only without memory.
  absl::Status Unpack(Packed& packed, Element& element);

 private:
  struct NameHash {
    size_t operator()(const String& name) const {
      return absl::HashOf(name.view());
    }
  };

  void KeepWhole(Element& element, Packed& packed);
  absl::Status Read(std::string_view bytes, Element& element);
  absl::Status ReadString(std::string_view text, String& out);

  absl::node_hash_map<String, int64_t, NameHash> files_;
  std::unique_ptr<Element> spare_;
  // Unpacked strings are slices of this, in the order in which they are read.
  BufferPtr block_;
  absl::Span<char> free_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_ELEMENT_PACKER_H_
