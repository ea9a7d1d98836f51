// Input for a vision transformer that takes pictures in their own shapes. Each
// JPEG is scaled and flipped at random, and cut into patches. The patches of
// several pictures are packed into each row. The program stops after some
// batches, and goes on from a checkpoint as a restarted job would.
//
//   tools/bazel run //examples/images:packed_patches -- [ABSOLUTE_PATTERN]

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "headrace/cc/dataset.h"
#include "headrace/cc/ops.h"
#include "headrace/cc/raw_ops.h"

namespace {

namespace data = headrace::data;
namespace raw = data::raw;
using data::Dataset;
using data::Value;

constexpr int kSide = 16;        // Of a patch, in pixels.
constexpr int kRowLength = 256;  // In patches.

// float32[patches, kSide * kSide * 3], with 4 to 12 patches along the longer
// side.
Value Patches(const Value& path) {
  const Value image = data::RandomFlipLeftRight(
      data::DecodeJpeg(data::ReadFile(path), /*channels=*/3), /*seed=*/1);
  const Value sides =
      data::Slice(data::Shape(image), Value::Ints({0}), Value::Ints({2}));
  const Value longer =
      raw::RandomUniformInt(Value::Ints({}), 4, 13, {.seed = 2});
  const Value grid = raw::Maximum(sides * longer / raw::Max(sides, 0), 1);
  const Value resized = raw::ResizeBilinear(
      raw::ExpandDims(image, 0), grid * kSide, {.half_pixel_centers = true});
  const std::vector<int64_t> patch = {1, kSide, kSide, 1};
  return raw::Reshape(raw::ExtractImagePatches(resized / 127.5 - 1, patch,
                                               patch, {1, 1, 1, 1}, "VALID"),
                      Value::Ints({-1, int64_t{kSide} * kSide * 3}));
}

// The components are the patches, their pictures' numbers within the row, and
// their positions within the picture.
Dataset Batches(const std::string& pattern) {
  return Dataset::ListFiles(pattern)
      .GlobalShuffle(/*seed=*/3)
      .Repeat()
      .Map(Patches)
      .Pack({kRowLength}, {.mode = "best_fit", .open_rows = 8})
      .Batch(4);
}

absl::Status Train(data::Iterator& batches, int first_step, int steps) {
  headrace::Element batch;
  for (int step = first_step; step < first_step + steps; ++step) {
    HR_RETURN_IF_ERROR(batches.Next(batch).status());
    const absl::Span<const int32_t> pictures =
        batch.components[1].flat<int32_t>();
    absl::PrintF("step %d: %v, with %d empty places and a first value of %g\n",
                 step, batch.components[0].shape(),
                 std::ranges::count(pictures, 0),
                 batch.components[0].flat<float>()[0]);
  }
  return absl::OkStatus();
}

absl::Status Run(const std::string& pattern) {
  HR_ASSIGN_OR_RETURN(data::Iterator first, Batches(pattern).MakeIterator());
  HR_RETURN_IF_ERROR(Train(first, 0, 3));
  HR_ASSIGN_OR_RETURN(const std::string checkpoint, first.Save());
  HR_RETURN_IF_ERROR(Train(first, 3, 2));

  absl::PrintF("Again, from a checkpoint of %d bytes:\n", checkpoint.size());
  HR_ASSIGN_OR_RETURN(data::Iterator second, Batches(pattern).MakeIterator());
  HR_RETURN_IF_ERROR(second.Restore(checkpoint));
  return Train(second, 3, 2);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      Run(argc > 1 ? argv[1] : "examples/images/photos/*.jpg");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
