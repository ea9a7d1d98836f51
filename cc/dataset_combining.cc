// The methods of Dataset that make one dataset of several.

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "headrace/cc/dataset.h"
#include "headrace/cc/internal/composing.h"
#include "headrace/cc/internal/seeds.h"
#include "headrace/cc/ops.h"
#include "headrace/cc/raw_ops.h"

namespace headrace::data {

namespace {

// These two are as in Python, so that both draw alike.
constexpr double kPriorCount = 10;
constexpr int64_t kResampling = 0x726573616d706c65;  // "resample"

constexpr double kRandomLimit = 0x1p32;

Dataset Draws(std::optional<int64_t> seed, AttrMap attrs) {
  const Seeds seeds = SeedsFor(seed);
  return Dataset(Apply("RandomDatasetV2",
                       {seeds.seed, seeds.seed2, Tensor::Resource(nullptr)},
                       std::move(attrs)));
}

Values AsValues(const std::vector<Dataset>& datasets) {
  return {datasets.begin(), datasets.end()};
}

}  // namespace

Dataset Dataset::Random(std::optional<int64_t> seed,
                        bool rerandomize_each_iteration) {
  return Draws(seed,
               {{"rerandomize_each_iteration", rerandomize_each_iteration}});
}

Dataset Dataset::Zip(const std::vector<Dataset>& datasets) {
  return Dataset(raw::ZipDataset(AsValues(datasets)));
}

Dataset Dataset::Enumerate(int64_t start) const {
  return Zip({Counter(start), *this});
}

Dataset Dataset::Concatenate(const Dataset& other) const {
  return Dataset(raw::ConcatenateDataset(value_, other));
}

Dataset Dataset::ChooseFrom(const std::vector<Dataset>& datasets,
                            const Dataset& choices,
                            bool stop_on_empty_dataset) {
  return Dataset(raw::DirectedInterleaveDataset(
      choices, AsValues(datasets),
      {.stop_on_empty_dataset = stop_on_empty_dataset}));
}

Dataset Dataset::SampleFrom(const std::vector<Dataset>& datasets,
                            std::vector<double> weights,
                            const SampleOptions& options) {
  if (weights.empty()) weights.assign(datasets.size(), 1);
  if (weights.size() != datasets.size()) {
    return Dataset(InvalidArgument("there are ", weights.size(),
                                   " weights for ", datasets.size(),
                                   " datasets"));
  }
  // The result would wait for ever for the end of one that is never chosen.
  std::vector<Dataset> chosen;
  for (size_t i = 0; i < datasets.size(); ++i) {
    if (!datasets[i].status().ok()) return datasets[i];
    if (!std::isfinite(weights[i]) || weights[i] < 0) {
      return Dataset(InvalidArgument("a weight cannot be ", weights[i]));
    }
    if (weights[i] > 0) chosen.push_back(datasets[i]);
  }
  if (chosen.empty())
    return Dataset(InvalidArgument("no dataset has a weight above 0"));
  if (chosen.size() == 1) return chosen[0];
  std::erase(weights, 0);
  const Dataset choices(
      Apply("_CategoricalDataset",
            {Random(options.seed, options.rerandomize_each_iteration),
             Tensor::Vector<double>(weights)}));
  return ChooseFrom(chosen, choices, options.stop_on_empty_dataset);
}

Dataset Dataset::Mix(const std::map<std::string, Dataset>& sources,
                     const std::map<std::string, double>& weights,
                     const MixOptions& options) {
  for (const auto& [name, weight] : weights) {
    if (sources.contains(name)) continue;
    return Dataset(InvalidArgument("there is no source ", name, " to weigh"));
  }
  Values inputs;
  std::vector<AttrValue> names;
  std::vector<double> each;
  for (const auto& [name, source] : sources) {
    inputs.push_back(options.size ? WithSizes(source, *options.size) : source);
    names.emplace_back(name);
    each.push_back(weights.contains(name) ? weights.at(name) : 0);
  }
  inputs.emplace_back(Tensor::Vector<double>(each));
  return Dataset(Apply("_MixDataset", inputs,
                       {{"names", std::move(names)},
                        {"sized", options.size.has_value()},
                        {"stop_on_empty_dataset", options.stop_when_ended}}));
}

Dataset Dataset::RejectionResample(const Fn& class_of,
                                   const std::vector<double>& target,
                                   const std::vector<double>& initial,
                                   std::optional<int64_t> seed) const {
  if (!initial.empty() && initial.size() != target.size()) {
    return Dataset(InvalidArgument("the two distributions differ in length"));
  }
  const auto chance = [&](const Value& frequencies, const Value& label) {
    const Value ratios =
        raw::DivNoNan(Tensor::Vector<double>(target), frequencies);
    return raw::GatherV2(ratios, label, 0) / raw::Max(ratios, 0);
  };
  // Its arguments are the counts so far, the class, and the element.
  const auto estimate = [&](Values values) {
    const Value one = Tensor::Scalar(1.0);
    values[0] = values[0] + raw::OneHot(values[1], target.size(), one,
                                        Zero(DataType::kFloat64));
    values.insert(values.begin() + 1, chance(values[0], values[1]));
    return values;
  };
  const Dataset classified = Map([&](const Values& element) {
    return Join({IntegerOf(class_of, element, "a class")}, element);
  });
  const Dataset rated =
      initial.empty()
          ? classified.Scan({Tensor::Vector<double>(
                                std::vector(target.size(), kPriorCount))},
                            estimate)
          : classified.Map([&](const Values& values) {
              return Join({chance(Tensor::Vector<double>(initial), values[0])},
                          values);
            });
  return Zip({Draws(seed, {{"rerandomize_each_iteration", true},
                           {"_kind", kResampling}}),
              rated})
      .Filter([](const Values& values) {
        return Cast(values[0], DataType::kFloat64) < values[1] * kRandomLimit;
      })
      .Map([](const Values& values) {
        return Values(values.begin() + 2, values.end());
      });
}

}  // namespace headrace::data
