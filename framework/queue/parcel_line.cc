#include "headrace/framework/queue/parcel_line.h"

#include <algorithm>
#include <utility>

namespace headrace {

QueueLevel ParcelLine::level() const {
  return {std::ssize(parcels_), buffered_, static_cast<int>(waiting_.size()),
          finished_, ready() != nullptr};
}

Parcel& ParcelLine::Open(int capacity, int entries) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Parcel>());
  if (std::ssize(spare_.back()->entries) < entries) {
    spare_.back()->entries.resize(entries);
  }
  Parcel& parcel = *parcels_.emplace_back(std::move(spare_.back()));
  spare_.pop_back();
  parcel.phase = Parcel::Phase::kReading;
  parcel.capacity = capacity;
  parcel.results = parcel.taken = 0;
  parcel.size.store(0, std::memory_order_relaxed);
  parcel.transformed.store(entries, std::memory_order_relaxed);
  parcel.bytes = 0;
  buffered_ += capacity;
  return parcel;
}

void ParcelLine::Await(Parcel& parcel) {
  parcel.phase = Parcel::Phase::kWaiting;
  waiting_.push_back(&parcel);
}

Parcel& ParcelLine::BeginTransform() {
  Parcel& parcel = *waiting_.front();
  waiting_.pop_front();
  parcel.phase = Parcel::Phase::kTransforming;
  parcel.transformed.store(parcel.taken, std::memory_order_relaxed);
  ++transforming_;
  return parcel;
}

void ParcelLine::Finish(Parcel& parcel,
                        absl::FunctionRef<void(const Parcel&)> on_ready) {
  if (parcel.phase == Parcel::Phase::kTransforming) --transforming_;
  parcel.phase = Parcel::Phase::kDone;
  ++finished_;
  if (!ordered_) return on_ready(parcel);
  while (deliverable_ < parcels_.size() &&
         parcels_[deliverable_]->phase == Parcel::Phase::kDone) {
    on_ready(*parcels_[deliverable_++]);
  }
}

Parcel* ParcelLine::ready() const {
  if (finished_ == 0) return nullptr;
  for (const std::unique_ptr<Parcel>& parcel : parcels_) {
    if (parcel->phase == Parcel::Phase::kDone) return parcel.get();
    if (ordered_) break;
  }
  return nullptr;
}

Parcel& ParcelLine::Take() {
  Release();
  const auto at =
      std::ranges::find(parcels_, ready(), &std::unique_ptr<Parcel>::get);
  taken_ = std::move(*at);
  parcels_.erase(at);
  buffered_ -= taken_->capacity;
  --finished_;
  if (ordered_) --deliverable_;
  return *taken_;
}

void ParcelLine::Release() {
  if (taken_ != nullptr) spare_.push_back(std::move(taken_));
}

}  // namespace headrace
