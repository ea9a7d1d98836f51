#include "headrace/kernels/data/runtime/shelf.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

std::atomic<int64_t> bytes_of_all = 0;

}  // namespace

KeptPass::~KeptPass() { bytes_of_all -= counted_bytes_; }

int64_t KeptPass::BytesOfAll() { return bytes_of_all; }

void KeptPass::Add(Element& element) {
  // A crop that is a view would hold more than is counted.
  for (Tensor& component : element.components) Compact(component);
  results_.Add(element);
  bytes_of_all +=
      results_.bytes() - std::exchange(counted_bytes_, results_.bytes());
}

void KeptPass::Finish(IteratorState end, const SourceRecord& sources) {
  results_.Finish();
  end_ = std::move(end);
  sources_ = sources.Noted();
  contents_ = sources.contents();
}

int64_t KeptPass::SourceBytes() const {
  int64_t bytes = 0;
  for (const Source& source : sources_) {
    if (!source.is_pattern && source.state) bytes += source.state->size;
  }
  return bytes;
}

IteratorState KeptPass::StateAt(int64_t position, bool has_ended) const {
  return has_ended ? end_
                   : states_[position / kStateInterval].After(position %
                                                              kStateInterval);
}

bool KeptPass::IsCurrent() const {
  const auto looks_alike = [](const Source& source) {
    return ChangeOf(source, /*moved=*/false).value_or("?").empty();
  };
  return std::ranges::all_of(sources_, looks_alike) &&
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
