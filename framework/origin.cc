#include "headrace/framework/origin.h"

#include <string>
#include <string_view>

#include "absl/strings/cord.h"
#include "headrace/framework/errors.h"

namespace headrace {

absl::Status Origin::Blame(const absl::Status& status) const {
  constexpr std::string_view kBlamed = "headrace/origin";
  if (status.ok() || file.empty() || absl::IsCancelled(status) ||
      status.GetPayload(kBlamed).has_value()) {
    return status;
  }
  std::string where = "\n  in ";
  if (batch_size > 1) {
    absl::StrAppend(&where, "the batch of ", batch_size, " that starts with ");
  }
  if (record >= 0) absl::StrAppend(&where, "record ", record, " of ");
  absl::StrAppend(&where, "file ", file.view());
  absl::Status blamed = Annotate(status, "", where);
  blamed.SetPayload(kBlamed, absl::Cord());
  return blamed;
}

}  // namespace headrace
