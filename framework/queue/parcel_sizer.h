// What follows from the measured cost of a queue's elements.

#ifndef HEADRACE_FRAMEWORK_QUEUE_PARCEL_SIZER_H_
#define HEADRACE_FRAMEWORK_QUEUE_PARCEL_SIZER_H_

#include <cstdint>

namespace headrace {

// About what it costs to wake another thread and have it deliver something.
inline constexpr double kHandOverNanos = 10'000;

// Chooses how many results make a parcel: enough to make a hand-over cheap
// beside them, and few enough to stay in a cache.
class ParcelSizer {
 public:
  int size() const { return size_; }
  // The recent memory of one element; 0 until one has been seen.
  double bytes() const { return bytes_; }

  // A parcel of `size` took `nanos`, and its elements needed `bytes` each. The
  // next may have `most` elements, and a small part of the memory `budget`.
  void Record(int size, double nanos, double bytes, double most,
              int64_t budget);
  void Reset() { size_ = 1; }

 private:
  // Moving averages per element.
  double nanos_ = 0;
  double bytes_ = 0;
  int size_ = 1;
};

// Decides whether the consumer should do a queue's work itself, which is called
// inline, since handing an element over would cost more than making it. Each
// `threshold` is that cost in nanoseconds.
class InlineJudge {
 public:
  bool is_inline() const { return since_ > 0; }
  // Inline, one element in so many is timed.
  int interval() const { return slow_samples_ > 0 ? 1 : 61; }

  // A parcel of `size` took `nanos`. It decides after some parcels that have at
  // least `min_elements` in all.
  void RecordParcel(int size, double nanos, double threshold, int min_elements,
                    int64_t now);
  // An element took `nanos` inline. Returns whether they have become slow.
  bool RecordInline(int64_t nanos, double threshold, int64_t now);

 private:
  void Decide(int64_t since) {
    *this = InlineJudge();
    since_ = since;
  }

  // Since the last decision.
  int parcels_ = 0;
  double elements_ = 0;
  double nanos_ = 0;
  int slow_samples_ = 0;
  int64_t since_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_PARCEL_SIZER_H_
