// ResNet's training input: a random crop of each JPEG, resized, flipped and
// normalized, in batches of 64. Prints the rate and what AUTOTUNE chose.
//
//   tools/bazel run //examples/images -- [FOLDER [FEATURE]]
//
// FOLDER holds JPEGs, at any depth, or else TFRecords of Examples whose feature
// FEATURE is a JPEG. By default that is "image/encoded" or "image".

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "headrace/cc/dataset.h"
#include "headrace/cc/ops.h"

namespace {

namespace fs = std::filesystem;
namespace data = headrace::data;
using data::Dataset;
using data::Value;

constexpr std::chrono::seconds kDuration(2);

Dataset TrainingBatches(const Dataset& jpegs) {
  return jpegs.Repeat()
      .Shuffle(512)
      .Map([](const Value& jpeg) {
        Value image = data::DecodeJpeg(jpeg, /*channels=*/3);
        image = data::RandomResizedCrop(image, 224, 224);
        image = data::RandomFlipLeftRight(image);
        return (image - Value::Floats({123.675, 116.28, 103.53})) /
               Value::Floats({58.395, 57.12, 57.375});
      })
      .Batch(64);
}

Dataset Shuffled(std::vector<std::string> files) {
  std::ranges::sort(files);
  return Dataset::FromTensorSlices({Value::Strings(files)})
      .Shuffle(files.size());
}

Dataset JpegsInRecords(const Dataset& files, const std::string& feature) {
  return files
      .Interleave([](const Value& file) { return Dataset::TFRecords(file); }, 4)
      .Map([&](const Value& record) {
        return data::ParseExample(record,
                                  {{feature, headrace::DataType::kString}});
      });
}

bool Starts(const Dataset& dataset) {
  absl::StatusOr<data::Iterator> iterator = dataset.Take(1).MakeIterator();
  headrace::Element element;
  return iterator.ok() && iterator->Next(element).ok();
}

absl::StatusOr<Dataset> FindJpegs(const fs::path& folder,
                                  const std::string& feature) {
  std::vector<std::string> photos;
  std::vector<std::string> records;
  std::error_code error, ignored;
  for (fs::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string name =
        absl::AsciiStrToLower(entry->path().filename().string());
    if (name.starts_with('.') || entry->is_directory(ignored)) continue;
    if (name.ends_with(".jpg") || name.ends_with(".jpeg")) {
      photos.emplace_back(entry->path().string());
    } else if (absl::StrContains(name, ".tfrec") ||
               absl::StrContains(name, "-of-")) {
      records.emplace_back(entry->path().string());
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), folder.string());
  if (!photos.empty() && feature.empty())
    return Shuffled(photos).Map(data::ReadFile);
  if (records.empty()) {
    return absl::NotFoundError(
        folder.string() +
        (feature.empty() ? " has no JPEGs or TFRecords" : " has no TFRecords"));
  }
  const Dataset files = Shuffled(records);
  if (!feature.empty()) return JpegsInRecords(files, feature);
  const Dataset usual = JpegsInRecords(files, "image/encoded");
  return Starts(usual) ? usual : JpegsInRecords(files, "image");
}

absl::Status Run(const fs::path& folder, const std::string& feature) {
  HR_ASSIGN_OR_RETURN(const Dataset jpegs, FindJpegs(folder, feature));
  HR_ASSIGN_OR_RETURN(data::Iterator batches,
                      TrainingBatches(jpegs).MakeIterator());
  headrace::Element batch;
  int64_t images = 0;
  const auto start = std::chrono::steady_clock::now();
  std::chrono::duration<double> elapsed{};
  for (; elapsed < kDuration;
       elapsed = std::chrono::steady_clock::now() - start) {
    HR_ASSIGN_OR_RETURN(const bool found, batches.Next(batch));
    if (!found) return absl::NotFoundError("the files hold no records");
    images += batch.components[0].dim(0);
  }
  absl::PrintF("%.0f images a second, in batches of %v\nTuned values:\n",
               images / elapsed.count(), batch.components[0].shape());
  for (const auto& [name, value] : batches.TunedValues())
    absl::PrintF("  %s = %d\n", name, value);
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 3 || (argc > 1 && argv[1][0] == '-')) {
    std::cerr << "Usage: images [FOLDER [FEATURE]]\n";
    return 2;
  }
  // `bazel run` starts a program among its data, not where the user is.
  const char* users = std::getenv("BUILD_WORKING_DIRECTORY");
  const fs::path folder =
      argc > 1 ? fs::path(users != nullptr ? users : "") / argv[1]
               : "examples/images/photos";
  const absl::Status status = Run(folder, argc > 2 ? argv[2] : "");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
