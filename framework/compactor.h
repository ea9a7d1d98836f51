#ifndef HEADRACE_FRAMEWORK_COMPACTOR_H_
#define HEADRACE_FRAMEWORK_COMPACTOR_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// For a stage that holds many elements for a while. A record is a slice of its
// read block, and holds all of that. If the stage gets most of each block, that
// wastes nothing. If it gets little, as after a shard or a filter, this copies
// the strings out, so that they hold a few times their own size and a few
// megabytes more.
class Compactor {
 public:
  void Keep(String& text) {
    if (!MayShare(text)) text = String(text.view());
  }
  void Keep(Tensor& tensor) {
    if (tensor.dtype() == DataType::kString) KeepStrings(tensor);
  }
  void Keep(absl::Span<Tensor> tensors) {
    for (Tensor& tensor : tensors) Keep(tensor);
  }

 private:
  // The bytes of blocks that may be held for each byte of a string.
  static constexpr int64_t kHeldPerByte = 4;
  // Enough for the blocks that an interleave opens at once.
  static constexpr int64_t kMaxCredit = int64_t{8} << 20;

  bool MayShare(const String& text) {
    const Buffer* const block = text.owner();
    if (block == nullptr) return true;
    credit_ += kHeldPerByte * static_cast<int64_t>(text.size());
    return block == last_ || Afford(block, text.size());
  }
  bool Afford(const Buffer* block, size_t wanted);
  void KeepStrings(Tensor& tensor);

  int64_t credit_ = kMaxCredit;
  // Blocks that have been paid for. They are only compared, and may be gone.
  const Buffer* last_ = nullptr;
  std::array<const Buffer*, 64> recent_ = {};
  size_t turn_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_COMPACTOR_H_
