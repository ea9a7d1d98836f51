#include "headrace/kernels/data/runtime/shelf.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/random.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

std::atomic<int64_t> bytes_of_all = 0;

int64_t FileTimeNow() {
  return std::chrono::nanoseconds(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

int64_t BytesOf(const Source& source) {
  return source.is_pattern || !source.state
             ? 0
             : std::max<int64_t>(source.state->size, 0);
}

absl::StatusOr<uint64_t> ContentsOfAll(absl::Span<const Source> sources) {
  uint64_t all = 0;
  for (const Source& source : sources) {
    if (BytesOf(source) == 0) continue;  // It may be a pipe.
    HR_ASSIGN_OR_RETURN(const uint64_t contents, ContentsOf(source.path));
    all = MixKeys(all, contents);
  }
  return all;
}

}  // namespace

KeptPass::KeptPass(const ElementSpec& spec)
    : begun_at_(FileTimeNow()), results_(spec) {}

KeptPass::~KeptPass() { bytes_of_all -= counted_bytes_; }

int64_t KeptPass::BytesOfAll() { return bytes_of_all; }

void KeptPass::Add(Element& element) {
  // A crop that is a view would hold more than is counted.
  for (Tensor& component : element.components) Compact(component);
  results_.Add(element);
  bytes_of_all +=
      results_.bytes() - std::exchange(counted_bytes_, results_.bytes());
}

void KeptPass::Finish(IteratorState end, std::vector<Source> sources) {
  results_.Finish();
  end_ = std::move(end);
  sources_ = std::move(sources);
}

int64_t KeptPass::SourceBytes() const {
  int64_t bytes = 0;
  for (const Source& source : sources_) bytes += BytesOf(source);
  return bytes;
}

absl::Status KeptPass::NoteContents() {
  HR_ASSIGN_OR_RETURN(contents_, ContentsOfAll(sources_));
  return absl::OkStatus();
}

IteratorState KeptPass::StateAt(int64_t position, bool has_ended) const {
  return has_ended ? end_
                   : states_[position / kStateInterval].After(position %
                                                              kStateInterval);
}

bool KeptPass::IsCurrent() const {
  const bool look_alike =
      std::ranges::all_of(sources_, [this](const Source& source) {
        if (!source.state || !IsLocal(source.path) ||
            !ChangeOf(source, /*moved=*/false).value_or("?").empty()) {
          return false;
        }
        if (source.is_pattern) return true;
        // A copy may have been given the size and time of the file that it
        // replaced.
        const absl::StatusOr<FileInfo> now = StatFile(source.path);
        return now.ok() && now->size > 0 && now->changed_nanos < begun_at_;
      });
  return look_alike &&
         ContentsOfAll(sources_).value_or(~contents_) == contents_;
}

std::shared_ptr<const KeptPass> ResultShelf::pass() const {
  const MutexLock lock(mu_);
  return pass_;
}

void ResultShelf::Keep(std::shared_ptr<const KeptPass> pass) const {
  const MutexLock lock(mu_);
  pass_.swap(pass);
  filling_.reset();
}

std::shared_ptr<KeptPass> ResultShelf::Begin(const ElementSpec& spec,
                                             int64_t max_bytes) const {
  const MutexLock lock(mu_);
  if (!filling_.expired() || HasRefused(max_bytes)) return nullptr;
  const auto pass = std::make_shared<KeptPass>(spec);
  filling_ = pass;
  return pass;
}

void ResultShelf::Refuse(int64_t max_bytes) const {
  refused_under_ = max_bytes;
}

}  // namespace headrace
