#include "headrace/framework/model/reading.h"

#include <algorithm>
#include <cmath>

namespace headrace::model {
namespace {

// The past fades with this time constant, but a slow stage's mean still rests
// on this many elements.
constexpr double kMemoryNanos = 300e6;
constexpr double kMinElements = 32;

// What is pending depends on the rare, slow elements, so its mean fades slowly.
constexpr double kLastingNanos = 3e9;

constexpr double kLowWaterNanos = 1e9;
// A span over which the consumer's pace is measured has this many requests.
constexpr double kPaceElements = 4;

// Sampling can make a cheap stage's own time come out below zero.
double Mean(double total, double count) {
  return count > 0 ? std::max(0.0, total) / count : 0;
}

void SetMeans(const Totals& sums, double delivered, double consumer_elements,
              StageSnapshot& stage) {
  stage.elements = sums.elements;
  stage.rate = Mean(sums.elements * 1e9, sums.nanos);
  stage.cpu_nanos = Mean(sums.cpu, sums.elements);
  stage.callback_nanos =
      std::min(stage.cpu_nanos, Mean(sums.callback, sums.elements));
  stage.blocked_nanos = Mean(sums.blocked, sums.elements);
  stage.lock_nanos = Mean(sums.lock, sums.elements);
  stage.starved = Mean(sums.starved, sums.nanos * stage.copies);
  stage.stalled = Mean(sums.stalled, sums.nanos * stage.copies);
  stage.pending_bytes = Mean(sums.pending, sums.nanos);
  if (stage.ratio < 0) {
    stage.ratio =
        stage.consumer < 0 ? 1 : delivered / std::max(consumer_elements, 1.0);
  }
}

}  // namespace

Totals Totals::Plus(const Totals& other, double factor) const {
  Totals sum = *this;
  for (double Totals::* field :
       {&Totals::nanos, &Totals::elements, &Totals::cpu, &Totals::callback,
        &Totals::blocked, &Totals::lock, &Totals::descheduled,
        &Totals::delegated, &Totals::starved, &Totals::stalled,
        &Totals::pending}) {
    sum.*field += factor * other.*field;
  }
  return sum;
}

Snapshot Overall(const Reading& reading) {
  Snapshot snapshot = reading.layout;
  for (size_t i = 0; i < snapshot.stages.size(); ++i) {
    StageSnapshot& stage = snapshot.stages[i];
    SetMeans(reading.totals[i], reading.totals[i].elements,
             reading.totals[std::max(stage.consumer, 0)].elements, stage);
    stage.low_water = 0;
  }
  snapshot.consumer_nanos =
      Mean(reading.nanos - reading.request_nanos, reading.delivered);
  return snapshot;
}

Snapshot RecentMeans::Update(const Reading& reading) {
  Snapshot snapshot = reading.layout;
  stages_.resize(snapshot.stages.size());
  const bool new_span = reading.nanos - low_water_since_ >= kLowWaterNanos;
  if (new_span) low_water_since_ = reading.nanos;
  for (size_t i = 0; i < stages_.size(); ++i) {
    Stage& sums = stages_[i];
    StageSnapshot& stage = snapshot.stages[i];
    const Totals fresh = reading.totals[i].Plus(sums.last, -1);
    sums.last = reading.totals[i];
    sums.memory = std::max(std::exp(-fresh.nanos / kMemoryNanos),
                           std::min(1.0, Mean(kMinElements - fresh.elements,
                                              sums.recent.elements)));
    sums.recent = fresh.Plus(sums.recent, sums.memory);
    const Stage& consumer = stages_[std::max(stage.consumer, 0)];
    sums.delivered = sums.delivered * consumer.memory + fresh.elements;
    SetMeans(sums.recent, sums.delivered, consumer.recent.elements, stage);
    sums.lasting =
        fresh.Plus(sums.lasting, std::exp(-fresh.nanos / kLastingNanos));
    stage.pending_bytes = Mean(sums.lasting.pending, sums.lasting.nanos);

    sums.low_water[0] = std::min(sums.low_water[0], stage.low_water);
    stage.low_water = std::ranges::min(sums.low_water);
    if (new_span && std::isfinite(sums.low_water[0])) {
      sums.low_water = {std::numeric_limits<double>::infinity(),
                        sums.low_water[0]};
    }
  }
  snapshot.consumer_nanos = UpdatePace(reading);
  return snapshot;
}

// The quickest of the last few spans, since a pause for an evaluation or a
// checkpoint says nothing about the steps that follow it.
double RecentMeans::UpdatePace(const Reading& reading) {
  const double elements = reading.delivered;
  const double free_nanos = reading.nanos - reading.request_nanos;
  if (elements - pace_elements_ >= kPaceElements) {
    const double pace =
        Mean(free_nanos - pace_free_nanos_, elements - pace_elements_);
    if (spans_ == 0) paces_.fill(pace);
    paces_[spans_++ % paces_.size()] = pace;
    pace_elements_ = elements;
    pace_free_nanos_ = free_nanos;
  }
  return std::ranges::min(paces_);
}

void RecentMeans::ForgetWaits(int stage) {
  stages_[stage].recent.starved = stages_[stage].recent.stalled = 0;
  stages_[stage].low_water = {0, 0};
}

}  // namespace headrace::model
