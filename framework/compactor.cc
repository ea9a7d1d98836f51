#include "headrace/framework/compactor.h"

#include <algorithm>
#include <utility>

#include "absl/base/attributes.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

// A guess at the memory behind a buffer that only holds another library's.
constexpr size_t kForeignBytes = size_t{4} << 20;

ABSL_ATTRIBUTE_NOINLINE void CopyOut(Tensor& tensor, int64_t index) {
  if (!tensor.is_exclusive()) {
    absl::StatusOr<Tensor> copy = DeepCopy(tensor);
    if (!copy.ok()) return;  // Without memory for a copy, go on sharing.
    tensor = *std::move(copy);
  }
  String& text = tensor.mutable_flat<String>()[index];
  text = String(text.view());
}

}  // namespace

bool Compactor::Afford(const Buffer* block, size_t wanted) {
  const size_t size = block->size() < wanted ? kForeignBytes : block->size();
  if (size / kHeldPerByte <= wanted) {
    credit_ -= kHeldPerByte * static_cast<int64_t>(wanted);
    return true;
  }
  // From the newest back, which finds one of an interleave's in a few steps.
  size_t age = 0;
  while (age < recent_.size() &&
         recent_[(turn_ - age) % recent_.size()] != block) {
    ++age;
  }
  if (age == recent_.size()) {
    // It may go into debt, since a block can be larger than any credit.
    if (credit_ <= 0) return false;
    credit_ = std::min(credit_, kMaxCredit) - static_cast<int64_t>(size);
    recent_[++turn_ % recent_.size()] = block;
  }
  last_ = block;
  return true;
}

void Compactor::KeepStrings(Tensor& tensor) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!MayShare(tensor.flat<String>()[i])) CopyOut(tensor, i);
  }
}

}  // namespace headrace
