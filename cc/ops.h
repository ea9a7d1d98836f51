// The steps of the commonest pipelines. raw_ops.h has every op.

#ifndef HEADRACE_CC_OPS_H_
#define HEADRACE_CC_OPS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/cc/dataset.h"
#include "headrace/cc/value.h"

namespace headrace::data {

// A feature that every Example must have, with this many values. If the first
// size is kUnknownDim, it has any number of rows, which a batch pads with
// zeros.
struct Feature {
  std::string key;
  DataType dtype;  // float32, int64 or string.
  TensorShape shape = {};
};

// One value for each feature, of one serialized Example or of a vector of them.
Values ParseExample(const Value& serialized,
                    const std::vector<Feature>& features);

// One value for each column, of one JSON object or of a vector of them.
Values ParseJson(const Value& text, const std::vector<JsonColumn>& columns);

Value ReadFile(const Value& path);
Value Cast(const Value& x, DataType dtype);
Value Shape(const Value& x);
Value Slice(const Value& x, const Value& begin, const Value& size);
// Joins values of one shape along a new first dimension.
Value Stack(const Values& values);

// uint8[height, width, channels]. With 0 channels, as many as the file has.
Value DecodeJpeg(const Value& contents, int channels = 0);
// Resizes a random box that has 8% to 100% of the image, and an aspect ratio
// from 3/4 to 4/3.
Value RandomResizedCrop(const Value& image, int height, int width,
                        std::optional<int64_t> seed = {});
// Bilinear, to float32.
Value Resize(const Value& image, int height, int width);
// Ops that are given the same seed draw alike.
Value RandomFlipLeftRight(const Value& image, std::optional<int64_t> seed = {});

// float32[samples, channels] from WAV, FLAC, MP3 or Ogg; output(1) is the rate.
// By default the rate and the channels are the file's.
Value DecodeAudio(const Value& contents, std::optional<int> sample_rate = {},
                  std::optional<int> channels = {});
Value ResampleAudio(const Value& audio, const Value& rate_in,
                    const Value& rate_out);

}  // namespace headrace::data

#endif  // HEADRACE_CC_OPS_H_
