#ifndef HEADRACE_KERNELS_SIGNAL_RESAMPLER_H_
#define HEADRACE_KERNELS_SIGNAL_RESAMPLER_H_

#include <cstdint>
#include <vector>

namespace headrace::audio {

// Changes a signal's rate with a Kaiser-windowed sinc. Frequencies up to 90% of
// half the lower rate pass, and those above that half fall by about 100 dB.
// Nothing is delayed, and the signal is taken to lie between silences. One
// caller at a time.
class Resampler {
 public:
  // The filter's length grows with the ratio of the rates.
  static constexpr int kMaxRatio = 1024;

  // The rates are positive, and within kMaxRatio of each other.
  Resampler(int from, int to);

  // The input's duration in output samples, rounded up.
  static int64_t OutputSize(int64_t size, int from, int to);

  // The samples of both signals lie `stride` apart.
  void Run(const float* in, int64_t size, int64_t stride, float* out);

  // Output i lies at i * down / up in the input. The filter has `taps` weights
  // for each of `phases` places between two inputs, and for one more at the
  // next. Unless there are `up` places, an output is interpolated between two.
  struct Filter {
    int64_t up;
    int64_t down;
    int64_t phases;
    int64_t taps;
    std::vector<float> weights;
  };

 private:
  Filter filter_;
  std::vector<float> window_;
};

}  // namespace headrace::audio

#endif  // HEADRACE_KERNELS_SIGNAL_RESAMPLER_H_
