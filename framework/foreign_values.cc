#include "headrace/framework/foreign_values.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/storable_value.h"

namespace headrace {
namespace {

constexpr std::string_view kTypeName = "foreign value";

thread_local ForeignValues* current = nullptr;

class Reference final : public StorableValue {
 public:
  explicit Reference(int64_t index) : index_(index) {}

  std::string_view type_name() const override { return kTypeName; }
  std::vector<Tensor> Parts() const override {
    return {Tensor::Scalar(index_)};
  }

 private:
  int64_t index_;
};

absl::StatusOr<Variant> Resolve(std::vector<Tensor> parts) {
  if (current != nullptr && parts.size() == 1 && parts[0].rank() == 0 &&
      parts[0].dtype() == DataType::kInt64) {
    const int64_t index = parts[0].scalar<int64_t>();
    if (index >= 0 && index < std::ssize(current->values())) {
      return current->values()[index];
    }
  }
  return InvalidArgument(
      "the graph refers to a value that did not come with it");
}

[[maybe_unused]] const bool kRegistered =
    StorableValue::Register(kTypeName, Resolve);

}  // namespace

ForeignValues::ForeignValues(std::vector<Variant> values)
    : values_(std::move(values)), outer_(std::exchange(current, this)) {}

ForeignValues::~ForeignValues() { current = outer_; }

Variant ForeignValues::Refer(const Variant& value) {
  if (current == nullptr) return nullptr;
  std::vector<Variant>& values = current->values_;
  const int64_t index = std::ranges::find(values, value) - values.begin();
  if (index == std::ssize(values)) values.push_back(value);
  return std::make_shared<Reference>(index);
}

}  // namespace headrace
