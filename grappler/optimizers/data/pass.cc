#include "headrace/grappler/optimizers/data/pass.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "absl/strings/numbers.h"

namespace headrace::grappler {
namespace {

std::map<std::string, Pass, std::less<>>& Registry() {
  static absl::NoDestructor<std::map<std::string, Pass, std::less<>>> passes;
  return *passes;
}

}  // namespace

absl::Status Rewriter::Sweep(MutableGraphView::Visitor visit) {
  if (!environment_.reads_by_index) return SweepAll(visit);
  const auto indexed = NodesReadByIndex(graph_.nodes());
  return SweepAll([&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (node->op().Is(kDataset) && !node->op().Is(kOneToOne) &&
        indexed.contains(&graph_.visited_original())) {
      return Output();
    }
    return visit(node);
  });
}

absl::Status Rewriter::SweepAll(MutableGraphView::Visitor visit) {
  int64_t visited = 0;
  return graph_.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (++visited % 256 == 0) HR_RETURN_IF_ERROR(CheckDeadline());
    HR_ASSIGN_OR_RETURN(Output replacement, visit(node));
    if (replacement.node == nullptr) return replacement;
    ++environment_.report->changes;
    if (environment_.take_notes) {
      const bool removed =
          !node->inputs().empty() && replacement == node->input(0);
      const bool extended = !replacement.node->inputs().empty() &&
                            replacement.node->input(0).node == node;
      environment_.report->notes.push_back(
          absl::StrCat(node->Describe(),
                       removed    ? " was removed"
                       : extended ? " is followed by "
                                  : " became ",
                       removed ? "" : replacement.node->op().name));
    }
    return replacement;
  });
}

absl::Status Rewriter::SetResult(absl::StatusOr<Output> result) {
  HR_RETURN_IF_ERROR(result.status());
  ++environment_.report->changes;
  if (environment_.take_notes) {
    environment_.report->notes.push_back(
        absl::StrCat("the pipeline now ends in ", result->node->op().name));
  }
  graph_.SetResult(0, *std::move(result));
  return absl::OkStatus();
}

Output Rewriter::Decline(const Node& node, std::string_view reason) {
  if (environment_.take_notes) {
    environment_.report->notes.push_back(
        absl::StrCat(node.Describe(), " stays: ", reason));
  }
  return {};
}

bool Rewriter::CanAbsorb(const Node& node) {
  if (graph_.NumUses(node) == 1) return true;
  Decline(node, "it has a second consumer");
  return false;
}

std::optional<std::string_view> Rewriter::Setting(std::string_view key) const {
  const auto value = environment_.settings->find(key);
  if (value == environment_.settings->end()) return std::nullopt;
  return value->second;
}

absl::StatusOr<int64_t> Rewriter::IntSetting(
    std::string_view key, int64_t min, std::optional<int64_t> fallback) const {
  const std::optional<std::string_view> text = Setting(key);
  if (!text && fallback) return *fallback;
  if (!text) return InvalidArgument("needs the setting ", key);
  if (int64_t value; absl::SimpleAtoi(*text, &value) && value >= min) {
    return value;
  }
  return InvalidArgument(key, " must be a whole number of at least ", min,
                         ", not '", *text, "'");
}

absl::Status Rewriter::CheckDeadline() const {
  if (std::chrono::steady_clock::now() < environment_.deadline) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError("the optimizer ran out of time");
}

bool RegisterPass(Pass pass) {
  const std::string name = pass.name;
  ABSL_CHECK(pass.run != nullptr) << "pass " << name << " has no `run`";
  ABSL_CHECK(Registry().emplace(name, std::move(pass)).second)
      << "pass " << name << " is registered twice";
  return true;
}

const std::map<std::string, Pass, std::less<>>& RegisteredPasses() {
  return Registry();
}

}  // namespace headrace::grappler
