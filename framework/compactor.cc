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
  // A block has two places, so that those in use soon stop evicting each other.
  const uint64_t hash = reinterpret_cast<uintptr_t>(block) * 0x9e3779b97f4a7c15;
  const size_t places[] = {hash >> 58, (hash >> 50) % recent_.size()};
  if (recent_[places[0]] != block && recent_[places[1]] != block) {
    // It may go into debt, since a block can be larger than any credit.
    if (credit_ <= 0) return false;
    credit_ = std::min(credit_, kMaxCredit) - static_cast<int64_t>(size);
    recent_[places[++turn_ % 2]] = block;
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
