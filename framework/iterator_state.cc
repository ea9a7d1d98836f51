#include "headrace/framework/iterator_state.h"

#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/first_use.h"

namespace headrace {
namespace {

thread_local const RestoreScope* restoring_here = nullptr;

}  // namespace

absl::Status IteratorState::refusal() const {
  return fields == nullptr ? absl::OkStatus() : fields->refusal;
}

void Archive::Field(std::string_view name, int64_t& value) {
  if (!restoring()) {
    out_->numbers.push_back(value);
  } else if (Check(name, next_number_ < in_->numbers.size())) {
    value = in_->numbers[next_number_++];
  }
}

void Archive::Counter(std::string_view name, int64_t& value) {
  // Leaves room for a stored skip, and as many steps again.
  constexpr int64_t kMost = int64_t{3} << 61;
  Field(name, value);
  if (restoring() && !Check(name, -kMost <= value && value <= kMost)) value = 0;
}

void Archive::Field(std::string_view name, bool& value) {
  int64_t number = value;
  Field(name, number);
  value = number != 0;
}

void Archive::Field(std::string_view name, std::vector<int64_t>& values) {
  auto size = static_cast<int64_t>(values.size());
  Field(name, size);
  if (restoring()) {
    if (!Check(name, static_cast<size_t>(size) <= in_->numbers.size())) return;
    values.resize(size);
  }
  for (int64_t& value : values) Field(name, value);
}

void Archive::Field(std::string_view name, Tensor& value) {
  if (!restoring()) {
    out_->tensors.push_back(value);
  } else if (Check(name, next_tensor_ < in_->tensors.size())) {
    value = in_->tensors[next_tensor_++];
  }
}

void Archive::Field(std::string_view name, IteratorState& value) {
  if (!restoring()) {
    out_->states.push_back(value);
    Update(value.refusal());
  } else if (Check(name, next_state_ < in_->states.size())) {
    value = in_->states[next_state_++];
  }
}

void Archive::Within(int64_t levels, int64_t position,
                     absl::FunctionRef<void(Archive&)> inner) {
  if (levels <= 0) return inner(*this);
  const auto describe = [&](Archive& level) {
    bool ended = false;
    level.Counter("position", position);
    level.Field("ended", ended);
    if (level.Check("fused stage", !ended)) {
      level.Within(levels - 1, position, inner);
    }
  };
  IteratorState state;
  if (!restoring()) {
    auto fields = std::make_shared<IteratorState::Fields>();
    Archive level(*fields);
    describe(level);
    fields->refusal = level.status();
    state.fields = std::move(fields);
  }
  Field("input", state);
  if (restoring() &&
      Check("fused stage", state.fields != nullptr && state.skip == 0)) {
    Archive level(*state.fields);
    describe(level);
    Update(level.status());
  }
}

bool Archive::Update(const absl::Status& status) {
  status_.Update(status);
  return status_.ok();
}

bool Archive::Check(std::string_view name, bool valid) {
  if (!valid && status_.ok()) {
    status_ =
        FailedPrecondition("the saved state does not fit this pipeline: '",
                           name, "' is missing or out of range");
  }
  return status_.ok();
}

RestoreScope::RestoreScope(bool is_exact)
    : outer_(std::exchange(restoring_here, this)), is_exact_(is_exact) {}
RestoreScope::~RestoreScope() { restoring_here = outer_; }
bool RestoreScope::IsActive() { return restoring_here != nullptr; }
bool RestoreScope::IsExact() { return IsActive() && restoring_here->is_exact_; }

IteratorState UnorderedState() {
  return OnFirstUse([] {
    return IteratorState{std::make_shared<
        IteratorState::Fields>(IteratorState::Fields{
        .refusal = FailedPrecondition(
            "a stage with deterministic=False cannot be resumed exactly")})};
  });
}

}  // namespace headrace
