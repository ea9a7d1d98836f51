#include "headrace/kernels/data/input_files.h"

#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/cancellation.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/function.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/framework/thread_pool.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace {
namespace {

using grappler::IsOp;

// Finds the constants that reach a reader as the names of files. Other strings
// are data, even if they look like paths.
class NameFinder {
 public:
  std::vector<std::string_view> Find(const Output& graph) {
    Search(SortedNodes({graph.node}), nullptr);
    return std::move(names_);
  }

 private:
  // A function, and the node that calls it.
  struct Scope {
    const Node& caller;
    const Function& function;
    const Scope* outer;
  };

  void Search(absl::Span<const NodePtr> nodes, const Scope* scope) {
    for (const NodePtr& node : nodes) {
      if (!node->Is(kExternal)) continue;
      if (node->op().Is(kReader) || IsOp(*node, "ReadFile")) {
        AddValue(node->input(0), scope);
      }
      for (const FunctionPtr& function : FunctionsIn(node->attrs())) {
        if (!searched_.insert(function.get()).second) continue;
        const Scope inner = {*node, *function, scope};
        Search(function->body(), &inner);
      }
    }
  }

  void AddValue(Output value, const Scope* scope) {
    while (value.node->op().Is(kKeepsElements)) {
      value = Output(value.node->input(0));
    }
    if (const Tensor* names = value.constant()) {
      if (names->dtype() != DataType::kString) return;
      for (const String& name : names->flat<String>()) names_.push_back(name);
      return;
    }
    if (scope == nullptr || !scope->caller.op().Is(kMaps | kInterleaves))
      return;
    const auto parameters = scope->function.parameters();
    const size_t index =
        std::ranges::find(parameters, value) - parameters.begin();
    if (index == parameters.size()) return;
    const auto captures = grappler::Argument(scope->caller, "other_arguments");
    const size_t components = parameters.size() - captures.size();
    if (index < components) {
      AddComponent(*scope->caller.input(0).node, index, scope->outer);
    } else {
      AddValue(captures[index - components], scope->outer);
    }
  }

  void AddComponent(const Node& dataset, size_t index, const Scope* scope) {
    const Node* node = &dataset;
    while (node->op().Is(kRearranges | kPassThrough) &&
           grappler::InputDatasets(*node).size() == 1) {
      node = node->input(0).node.get();
    }
    if ((IsOp(*node, "TensorSliceDataset") || IsOp(*node, "TensorDataset")) &&
        index < node->inputs().size()) {
      AddValue(node->inputs()[index], scope);
    }
  }

  absl::flat_hash_set<const Function*> searched_;
  std::vector<std::string_view> names_;
};

// In parallel, since each may be a request to an object store.
std::vector<absl::StatusOr<FileInfo>> StatAll(
    const std::vector<std::string>& paths) {
  constexpr int kHelpers = 32;
  std::vector<absl::StatusOr<FileInfo>> infos(paths.size());
  const Cancellation cancellation;
  ThreadPool::Shared().ParallelFor(std::ssize(paths), kHelpers, [&](int64_t i) {
    const absl::Status status = cancellation.Check();
    infos[i] = status.ok() ? StatFile(paths[i]) : status;
  });
  return infos;
}

absl::Status Compare(std::string_view path, const FileInfo& then,
                     const absl::StatusOr<FileInfo>& now) {
  if (absl::IsNotFound(now.status())) {
    if (then.size == kAbsent) return absl::OkStatus();
    return FailedPrecondition("the file ", path, " is gone");
  }
  HR_RETURN_IF_ERROR(now.status());
  if (then.size == kAbsent) {
    return FailedPrecondition("the file ", path,
                              " was missing, and is there now");
  }
  if (now->size != then.size) {
    return FailedPrecondition("the file ", path, " has changed: it has ",
                              now->size, " bytes, and had ", then.size);
  }
  const bool has_versions = !now->version.empty() && !then.version.empty();
  if (has_versions ? now->version != then.version
                   : now->modified_nanos != then.modified_nanos) {
    return FailedPrecondition("the file ", path,
                              " has changed: it was written again");
  }
  return absl::OkStatus();
}

}  // namespace

void InputFiles::Record(std::string_view path, const FileInfo* as_read) {
  if (as_read == nullptr && !IsLocal(path)) {
    const MutexLock lock(mu_);
    pending_.emplace_back(path);
    return;
  }
  absl::StatusOr<FileInfo> info =
      as_read != nullptr ? *as_read : StatFile(path);
  if (absl::IsNotFound(info.status())) info = FileInfo{.size = kAbsent};
  if (!info.ok() || info->is_directory) return;
  const MutexLock lock(mu_);
  known_.emplace(path, *std::move(info));
}

void InputFiles::AddFile(std::string_view path, const FileInfo* as_read) {
  const size_t hash = std::hash<std::string_view>()(path);
  const uint32_t tag = static_cast<uint32_t>(hash >> 32) | 1;
  // The table is at most about half full, so a probe ends.
  for (size_t at = hash;
       opened_.load(std::memory_order_relaxed) < kMaxFiles / 2; ++at) {
    std::atomic<uint32_t>& slot = seen_[at % kMaxFiles];
    uint32_t found = slot.load(std::memory_order_relaxed);
    if (found == 0 && slot.compare_exchange_strong(found, tag)) {
      ++opened_;
      return Record(path, as_read);
    }
    if (found == tag) return;
  }
}

const FileInfos& InputFiles::Infos(const Output& graph) {
  std::vector<std::string> paths;
  {
    const MutexLock lock(mu_);
    paths.swap(pending_);
    for (auto& file : std::exchange(known_, {})) {
      if (infos_.size() < kMaxFiles) infos_.insert(std::move(file));
    }
  }
  if (!std::exchange(has_named_, true)) {
    const std::vector<std::string_view> named = NameFinder().Find(graph);
    const size_t count = std::min<size_t>(named.size(), kMaxFiles / 2);
    for (size_t i = 0; i < count; ++i) {
      paths.emplace_back(named[i * named.size() / count]);
    }
  }
  std::erase_if(paths,
                [&](const std::string& path) { return infos_.contains(path); });
  const std::vector<absl::StatusOr<FileInfo>> found = StatAll(paths);
  for (size_t i = 0; i < paths.size() && infos_.size() < kMaxFiles; ++i) {
    if (found[i].ok() && !found[i]->is_directory) infos_[paths[i]] = *found[i];
  }
  return infos_;
}

absl::Status CheckUnchanged(const FileInfos& files) {
  std::vector<std::string> paths;
  for (const auto& [path, info] : files) paths.push_back(path);
  const std::vector<absl::StatusOr<FileInfo>> found = StatAll(paths);
  for (size_t i = 0; i < paths.size(); ++i) {
    HR_RETURN_IF_ERROR(Compare(paths[i], files.at(paths[i]), found[i]));
  }
  return absl::OkStatus();
}

}  // namespace headrace
