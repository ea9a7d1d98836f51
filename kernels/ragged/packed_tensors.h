#ifndef HEADRACE_KERNELS_RAGGED_PACKED_TENSORS_H_
#define HEADRACE_KERNELS_RAGGED_PACKED_TENSORS_H_

#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/storable_value.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// A variant that is nothing but its kind and its tensors, so that it can be
// saved and made again from those. They may come from a file: whoever unpacks
// them checks them.
class PackedTensors : public StorableValue {
 public:
  using Tensors = absl::InlinedVector<Tensor, 3>;

  explicit PackedTensors(Tensors tensors) : tensors_(std::move(tensors)) {}

  absl::Span<const Tensor> tensors() const { return tensors_; }
  std::vector<Tensor> Parts() const final {
    return {tensors_.begin(), tensors_.end()};
  }

 private:
  Tensors tensors_;
};

// The row splits, outermost first, and then the flat values.
class PackedRagged final : public PackedTensors {
 public:
  static constexpr std::string_view kTypeName = "ragged tensor";

  using PackedTensors::PackedTensors;
  std::string_view type_name() const override { return kTypeName; }
};

// The indices, the values and the dense shape.
class PackedSparse final : public PackedTensors {
 public:
  static constexpr std::string_view kTypeName = "sparse tensor";

  using PackedTensors::PackedTensors;
  std::string_view type_name() const override { return kTypeName; }
};

// For StorableValue::Register.
template <typename Packed>
absl::StatusOr<Variant> LoadPacked(std::vector<Tensor> parts) {
  return std::make_shared<Packed>(
      PackedTensors::Tensors(parts.begin(), parts.end()));
}

// The tensors in `variant`, which must be a `Packed`.
template <typename Packed>
absl::StatusOr<absl::Span<const Tensor>> Unpack(const Variant& variant) {
  const auto* packed = dynamic_cast<const Packed*>(variant.get());
  if (packed == nullptr) {
    return InvalidArgument("expected a ", Packed::kTypeName, ", found ",
                           variant ? variant->type_name() : "an empty variant");
  }
  return packed->tensors();
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_RAGGED_PACKED_TENSORS_H_
