#include "headrace/kernels/data/readers/tar_links.h"

#include <filesystem>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"

namespace headrace {
namespace {

using Member = TarReader::Member;

// Beyond this, each link opens the archive again.
constexpr uint64_t kMaxKeptBytes = uint64_t{64} << 20;
constexpr int kMaxHops = 40;

std::string Normal(const std::filesystem::path& name) {
  return name.lexically_normal().native();
}

// `visit` reads or skips the member. Damage ends the walk, and is left for the
// reader of the samples to report in its place.
absl::Status ForEachMember(
    std::string_view path, const Cancellation* cancellation,
    absl::FunctionRef<absl::Status(TarReader&, const Member&)> visit) {
  HR_ASSIGN_OR_RETURN(const std::unique_ptr<TarReader> tar,
                      TarReader::Open(path, {.cancellation = cancellation}));
  while (true) {
    const absl::StatusOr<const Member*> member = tar->Peek();
    if (member.ok() && *member == nullptr) return absl::OkStatus();
    const absl::Status status =
        member.ok() ? visit(*tar, **member) : member.status();
    if (absl::IsDataLoss(status)) return absl::OkStatus();
    HR_RETURN_IF_ERROR(status);
  }
}

}  // namespace

absl::Status TarLinks::Prepare(TarReader& tar,
                               const Cancellation* cancellation) {
  if (!resolved_ && tar.is_regular()) {
    HR_RETURN_IF_ERROR(Resolve(cancellation));
    HR_RETURN_IF_ERROR(KeepTargets(cancellation));
    resolved_ = true;
  }
  if (targets_.contains(tar.offset())) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(const Member* link, tar.Peek());
  return InvalidArgument(
      "'", absl::CHexEscape(link->name), "' is a link to '",
      absl::CHexEscape(link->target), "', which ",
      resolved_ ? "is no file of the archive" : "cannot be followed in a pipe",
      ". Write the archive with tar's --dereference and --hard-dereference");
}

absl::Status TarLinks::Resolve(const Cancellation* cancellation) {
  absl::flat_hash_map<std::string, uint64_t> by_name;
  absl::flat_hash_map<uint64_t, uint64_t> next;
  absl::flat_hash_map<uint64_t, std::string> unresolved;
  const auto note = [&](TarReader& tar, const Member& member) {
    const std::filesystem::path name = member.name;
    if (member.kind != Member::kFile) {
      std::string target = Normal(member.kind == Member::kHardLink
                                      ? std::filesystem::path(member.target)
                                      : name.parent_path() / member.target);
      // A name may come again, as in archives that were joined.
      if (const auto found = by_name.find(target); found != by_name.end()) {
        next[tar.offset()] = found->second;
      } else {
        unresolved[tar.offset()] = std::move(target);
      }
    }
    by_name[Normal(name)] = tar.offset();
    return tar.Skip();
  };
  HR_RETURN_IF_ERROR(ForEachMember(path_, cancellation, note));
  for (const auto& [link, target] : unresolved) {
    const auto found = by_name.find(target);
    next[link] = found == by_name.end() ? link : found->second;
  }
  for (auto [link, target] : next) {
    for (int hop = 0; hop < kMaxHops && next.contains(target); ++hop) {
      target = next.at(target);
    }
    if (next.contains(target)) continue;
    targets_[link] = target;
    contents_.try_emplace(target);
  }
  return absl::OkStatus();
}

absl::Status TarLinks::KeepTargets(const Cancellation* cancellation) {
  if (contents_.empty()) return absl::OkStatus();
  uint64_t room = kMaxKeptBytes;
  const auto keep = [&](TarReader& tar, const Member& member) -> absl::Status {
    const auto wanted = contents_.find(tar.offset());
    if (wanted == contents_.end() || member.size > room) return tar.Skip();
    room -= member.size;
    HR_ASSIGN_OR_RETURN(const String contents, tar.Read());
    wanted->second = String(contents.view());  // Without the reader's block.
    return absl::OkStatus();
  };
  return ForEachMember(path_, cancellation, keep);
}

absl::StatusOr<String> TarLinks::Read(const TarReader& tar,
                                      const Cancellation* cancellation) const {
  const uint64_t target = targets_.at(tar.offset());
  if (const std::optional<String>& kept = contents_.at(target)) return *kept;
  HR_ASSIGN_OR_RETURN(
      const std::unique_ptr<TarReader> other,
      TarReader::Open(path_, {.cancellation = cancellation, .offset = target}));
  HR_ASSIGN_OR_RETURN(const Member* member, other->Peek());
  if (member == nullptr || member->kind != Member::kFile) {
    return DataLoss("the archive has changed while it was read");
  }
  return other->Read();
}

}  // namespace headrace
