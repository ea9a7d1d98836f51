#include "headrace/framework/errors.h"

#include <string_view>

#include "absl/strings/cord.h"

namespace headrace {
namespace {
constexpr std::string_view kTypeErrorPayload = "headrace/type_error";
constexpr std::string_view kWholeInputPayload = "headrace/whole_input";
}  // namespace

absl::Status Annotate(const absl::Status& status, std::string_view before,
                      std::string_view after) {
  absl::Status annotated(status.code(),
                         absl::StrCat(before, status.message(), after));
  status.ForEachPayload([&](std::string_view key, const absl::Cord& payload) {
    annotated.SetPayload(key, payload);
  });
  return annotated;
}

absl::Status AsTypeError(absl::Status status) {
  status.SetPayload(kTypeErrorPayload, absl::Cord());
  return status;
}

bool IsTypeError(const absl::Status& status) {
  return status.GetPayload(kTypeErrorPayload).has_value();
}

absl::Status ForWholeInput(absl::Status status) {
  status.SetPayload(kWholeInputPayload, absl::Cord());
  return status;
}

bool IsForWholeInput(const absl::Status& status) {
  return status.GetPayload(kWholeInputPayload).has_value();
}

}  // namespace headrace
