#include "headrace/kernels/data/rewrite_config.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "google/protobuf/descriptor.h"

namespace headrace {
namespace {

std::atomic<bool> op_determinism{false};

std::map<std::string, bool> ChoosePasses(const proto::Options& options) {
  const proto::OptimizationOptions& wishes = options.optimization_options();
  const bool defaults = !wishes.has_apply_default_optimizations() ||
                        wishes.apply_default_optimizations();
  std::map<std::string, bool> chosen;
  for (const auto& [name, pass] : grappler::RegisteredPasses()) {
    const auto* field = wishes.GetDescriptor()->FindFieldByName(name);
    const auto* reflection = wishes.GetReflection();
    const bool is_set = field != nullptr && !field->is_repeated() &&
                        reflection->HasField(wishes, field);
    chosen[name] = is_set ? reflection->GetBool(wishes, field)
                          : defaults && pass.Is(grappler::kOnByDefault);
  }
  chosen["make_sloppy"] =
      options.has_deterministic() && !options.deterministic();
  chosen["slack"] = options.slack();
  for (const proto::PassChoice& choice : wishes.passes()) {
    chosen[choice.name()] = choice.enabled();
  }
  if (OpDeterminism()) {
    chosen["make_sloppy"] = false;
    chosen["make_deterministic"] = true;
  }
  return chosen;
}

}  // namespace

grappler::OptimizerConfig ConfigFromOptions(const proto::Options& options) {
  const proto::AutotuneOptions& autotune = options.autotune_options();
  grappler::OptimizerConfig config;
  config.optimizer_configs.push_back(
      absl::StrCat("slack:slack_period:",
                   std::max(1, options.distribute_options().num_devices())));
  for (const auto& [name, enabled] : ChoosePasses(options)) {
    if (!enabled) continue;
    config.optimizers.push_back(name);
    if (autotune.has_enabled() && !autotune.enabled()) {
      config.optimizer_configs.push_back(name + ":autotune:false");
    }
  }
  for (const std::string& setting :
       options.optimization_options().pass_configs()) {
    config.optimizer_configs.push_back(setting);
  }
  return config;
}

std::vector<std::string> ChoicesThatChangeOutput(
    const proto::Options& options) {
  std::vector<std::string> choices;
  for (const auto& [name, enabled] : ChoosePasses(options)) {
    const auto pass = grappler::RegisteredPasses().find(name);
    if (!enabled || pass == grappler::RegisteredPasses().end() ||
        pass->second.Is(grappler::kKeepsOutput)) {
      continue;
    }
    choices.push_back(name);
    if (name == "auto_shard") {
      choices.push_back(
          absl::StrCat(options.distribute_options().auto_shard_policy()));
    }
    for (const std::string& setting :
         options.optimization_options().pass_configs()) {
      if (setting.starts_with(name + ":")) choices.push_back(setting);
    }
  }
  return choices;
}

void SetOpDeterminism(bool enabled) { op_determinism = enabled; }
bool OpDeterminism() { return op_determinism; }

}  // namespace headrace
