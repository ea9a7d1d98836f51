#include "headrace/kernels/data/checkpoint/description.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/framework/storable_value.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/warnings.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/checkpoint/file_names.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/rewrite_config.h"
#include "headrace/kernels/data/runtime/mixtures.h"
#include "headrace/kernels/data/sharding/elastic.h"
#include "headrace/kernels/data/stage_hash.h"

namespace headrace {
namespace {

using Stage = proto::Description::Stage;

constexpr size_t kMostTextBytes = 72;
// See python/headrace/_ops/control/identity.
constexpr std::string_view kPathPart = "the path";

bool HoldsDatasets(const Output& value) {
  return value.spec().element != nullptr && !value.node->is_constant();
}

// Each after its inputs, which are in their order.
std::vector<const Node*> StagesInOrder(const Node& last) {
  std::vector<const Node*> stages;
  absl::flat_hash_set<const Node*> seen = {&last};
  for (std::vector<std::pair<const Node*, size_t>> path = {{&last, 0}};
       !path.empty();) {
    auto& [node, next] = path.back();
    if (next == node->inputs().size()) {
      if (node->op().Is(kDataset)) stages.push_back(node);
      path.pop_back();
    } else if (const Output& input = node->inputs()[next++];
               HoldsDatasets(input) && seen.insert(input.node.get()).second) {
      path.emplace_back(input.node.get(), 0);
    }
  }
  return stages;
}

std::string TextOf(const Tensor& value) {
  if (IsIn(value.dtype(), kHandleTypes)) return "";
  const std::string values = SummarizeValues(value, /*limit=*/4);
  return value.rank() == 0
             ? values
             : absl::StrCat(TensorSpec::Of(value).ToString(), " ", values);
}

// The kinds of the stages within its functions, which decide its state's
// layout.
std::string InnerStages(const Node& stage) {
  std::vector<std::string_view> names;
  grappler::AnyNodeWithin(stage, [&](const Node& node) {
    if (&node != &stage && node.op().Is(kDataset) && !node.op().Is(kOneToOne)) {
      names.push_back(node.op().name);
    }
    return false;
  });
  return absl::StrJoin(names, " ");
}

class Describer {
 public:
  Describer(const Output& plain, proto::Description& description)
      : elastic_(AsElastic(plain)),
        branches_(BranchesOf(plain)),
        description_(description) {
    for (const FileNames& names : FindFileNames(plain)) {
      names_.emplace(names.constant, names);
    }
  }

  absl::Status AddStage(const Node& node) {
    const std::string& branch = branches_.at(&node);
    const bool is_mixture = IsMixture(node);
    node_ = &node;
    stage_ = description_.add_stages();
    stage_->set_op(node.op().name);
    stage_->set_branch(branch);
    const size_t number = numbers_[&node] = ++counts_[branch];
    SetLocation(node.location());
    std::vector<size_t> inputs;
    for (const Setting& setting : SettingsOf(node)) {
      if (setting.attr == nullptr && HoldsDatasets(setting.input)) {
        AddStagesIn(*setting.input.node, inputs);
      } else if (is_mixture && setting.name == "weights") {
        HR_RETURN_IF_ERROR(AddWeights(setting.input));
      } else if (!is_mixture ||
                 (setting.name != "names" && setting.name != "N")) {
        HR_RETURN_IF_ERROR(AddSetting(setting));
      }
    }
    if (inputs != std::vector{number - 1} && !inputs.empty() && !is_mixture) {
      AddText("the stages that it reads", absl::StrJoin(inputs, ", "));
    }
    if (const std::string inner = InnerStages(node); !inner.empty()) {
      AddText("the stages within its function", inner);
    }
    const auto& element = node.output(0).spec.element;
    if (inputs.empty() && element != nullptr) {
      std::vector<std::string_view> dtypes;
      for (const TensorSpec& part : *element)
        dtypes.push_back(DataTypeName(part.dtype));
      AddText("its dtypes", absl::StrJoin(dtypes, ", "));
    }
    return absl::OkStatus();
  }

  // To the last stage.
  void AddText(std::string_view name, std::string_view text,
               Fact::Kind kind = Fact::OTHER) {
    const bool is_cut = text.size() > kMostTextBytes && kind != Fact::PATHS;
    Add(name, text, is_cut ? DrawKind(text) : 0, kind);
  }

 private:
  absl::Status AddWeights(const Output& weights) {
    HR_ASSIGN_OR_RETURN(const Tensor value, EvaluateGraph(weights));
    HR_ASSIGN_OR_RETURN(const Shares shares, SharesOf(*node_, value));
    *stage_->mutable_shares() = EncodeShares(shares);
    stage_->set_mixture(MixtureId(*node_).value_or(0));
    std::vector<std::string> each;
    for (const auto& [name, share] : shares) {
      each.push_back(
          absl::StrFormat("%s: %g", name, 1.0 * share / kWholeShare));
    }
    Add("the set of weights", absl::StrCat("{", absl::StrJoin(each, ", "), "}"),
        DrawKind(stage_->shares().SerializeAsString()), Fact::WEIGHTS);
    return absl::OkStatus();
  }

  void SetLocation(std::string_view location) {
    const size_t colon = location.rfind(':');
    int64_t line = 0;
    if (colon == location.npos ||
        !absl::SimpleAtoi(location.substr(colon + 1), &line)) {
      return;
    }
    stage_->set_line(line);
    if (std::exchange(file_, location.substr(0, colon)) != file_)
      stage_->set_file(file_);
  }

  // It recurses through a tensor of datasets, which is a few nodes deep.
  void AddStagesIn(const Node& node, std::vector<size_t>& inputs) const {
    if (node.op().Is(kDataset)) return inputs.push_back(numbers_.at(&node));
    for (const Output& input : node.inputs()) {
      if (HoldsDatasets(input)) AddStagesIn(*input.node, inputs);
    }
  }

  absl::Status AddSetting(const Setting& setting) {
    std::optional<Tensor> shown;
    const absl::StatusOr<uint64_t> hash =
        HashSetting(setting, [&](const Node& constant) {
          std::optional<Tensor> other = StandIn(constant, setting.name);
          if (&constant == setting.input.node.get()) {
            shown = other.value_or(constant.attr("value").tensor());
          }
          return other;
        });
    HR_RETURN_IF_ERROR(hash.status());
    const bool is_function = setting.attr != nullptr
                                 ? !FunctionsIn({{"f", *setting.attr}}).empty()
                                 : setting.name.ends_with("other_arguments");
    std::string text = shown ? TextOf(*shown) : "";
    if (setting.attr != nullptr && !is_function)
      text = setting.attr->ToString();
    const bool of_ranks =
        elastic_.ok() && elastic_->MayChange(*node_, setting.name);
    Add(setting.attr != nullptr && is_function
            ? absl::StrCat("its function ", setting.name)
            : setting.name,
        text, *hash,
        of_ranks      ? Fact::RANKS
        : is_function ? Fact::FUNCTIONS
                      : Fact::OTHER);
    return absl::OkStatus();
  }

  // Makes facts of their own of where files are, and of a user's code.
  std::optional<Tensor> StandIn(const Node& constant,
                                std::string_view setting) {
    if (const auto names = names_.find(&constant); names != names_.end()) {
      const std::string_view root = names->second.Root();
      AddText(absl::StrCat("the path in ", setting), root, Fact::PATHS);
      std::vector<String> rest;
      for (const String& name : names->second.names().flat<String>()) {
        rest.emplace_back(name.view().substr(root.size()));
      }
      return Tensor::Vector<String>(rest);
    }
    const Tensor& value = constant.attr("value").tensor();
    if (!IsIn(value.dtype(), kHandleTypes) || value.size() != 1)
      return std::nullopt;
    const VariantValue* const held = value.flat<Variant>()[0].get();
    if (const auto* code = dynamic_cast<const UserCode*>(held)) {
      for (const auto& [name, text] : code->parts()) {
        AddText(name, text,
                name.starts_with(kPathPart) ? Fact::PATHS : Fact::FUNCTIONS);
      }
      if (!code->doubt().empty()) WarnOfDoubt(code->doubt());
    } else if (held == nullptr || dynamic_cast<const StorableValue*>(held) ||
               dynamic_cast<const DatasetBase*>(held) || held->Identity()) {
      return std::nullopt;
    } else {
      WarnOfDoubt(absl::StrCat("nothing identifies a ", held->type_name()));
    }
    return Tensor::Resource(nullptr);
  }

  void WarnOfDoubt(std::string_view doubt) const {
    WarnOnce(absl::StrCat(
        "A checkpoint cannot tell every change to the function of ",
        node_->Describe(), ": ", doubt));
  }

  void Add(std::string_view name, std::string_view text, uint64_t hash,
           Fact::Kind kind) {
    Fact& fact = *stage_->add_facts();
    fact.set_name(name);
    fact.set_text(text.size() > kMostTextBytes && kind != Fact::PATHS
                      ? absl::StrCat(text.substr(0, kMostTextBytes), "...")
                      : std::string(text));
    fact.set_hash(hash);
    fact.set_kind(kind);
  }

  const absl::StatusOr<ElasticPipeline> elastic_;
  const absl::flat_hash_map<const Node*, std::string> branches_;
  proto::Description& description_;
  absl::flat_hash_map<const Node*, FileNames> names_;
  absl::flat_hash_map<const Node*, size_t> numbers_;  // From 1 in each branch.
  absl::flat_hash_map<std::string, size_t> counts_;
  const Node* node_ = nullptr;
  Stage* stage_ = nullptr;
  std::string_view file_;
};

// Pairs the facts of one name, in their order. Either may be null.
std::vector<std::pair<const Fact*, const Fact*>> Paired(const Stage& then,
                                                        const Stage& now) {
  absl::flat_hash_map<std::string_view, std::vector<const Fact*>> unpaired;
  for (auto fact = then.facts().rbegin(); fact != then.facts().rend(); ++fact) {
    unpaired[fact->name()].push_back(&*fact);
  }
  std::vector<std::pair<const Fact*, const Fact*>> pairs;
  for (const Fact& fact : now.facts()) {
    std::vector<const Fact*>& alike = unpaired[fact.name()];
    pairs.emplace_back(alike.empty() ? nullptr : alike.back(), &fact);
    if (!alike.empty()) alike.pop_back();
  }
  for (const Fact& fact : then.facts()) {
    if (std::ranges::count(unpaired[fact.name()], &fact) > 0) {
      pairs.emplace_back(&fact, nullptr);
    }
  }
  return pairs;
}

std::string InWords(const Fact* then, const Fact* now) {
  const bool look_alike =
      then != nullptr && now != nullptr && then->text() == now->text();
  const auto value = [&](const Fact* fact) -> std::string {
    if (fact == nullptr) return "not set";
    if (fact->kind() == Fact::PATHS)
      return absl::StrCat("'", fact->text(), "'");
    if (!look_alike && !fact->text().empty()) return fact->text();
    return absl::StrCat(fact->text(), fact->text().empty() ? "#" : " #",
                        HashToText(fact->hash()).substr(0, 8));
  };
  return absl::StrCat((now != nullptr ? now : then)->name(), " was ",
                      value(then), ", and is now ", value(now));
}

}  // namespace

absl::StatusOr<proto::Description> Describe(const Output& graph) {
  HR_ASSIGN_OR_RETURN(const proto::Options options, grappler::OptionsOf(graph));
  HR_ASSIGN_OR_RETURN(const Output plain, PlainGraph(graph));
  proto::Description description;
  Describer describer(plain, description);
  for (const Node* stage : StagesInOrder(*plain.node)) {
    HR_RETURN_IF_ERROR(describer.AddStage(*stage));
  }
  const std::string choices =
      absl::StrJoin(ChoicesThatChangeOutput(options), ", ");
  if (!choices.empty() && description.stages_size() > 0) {
    describer.AddText("the options that change the output", choices);
  }
  return description;
}

std::vector<std::string> StageNames(const proto::Description& description) {
  std::vector<std::string> names;
  std::string_view file;
  for (const Stage& stage : description.stages()) {
    if (!stage.file().empty()) file = stage.file();
    names.push_back(stage.line() == 0 ? stage.op()
                                      : absl::StrCat(stage.op(), " (", file,
                                                     ":", stage.line(), ")"));
  }
  return names;
}

std::map<std::string, proto::Description> ByBranch(
    const proto::Description& description) {
  std::map<std::string, proto::Description> branches;
  std::string_view file;
  for (const Stage& stage : description.stages()) {
    if (!stage.file().empty()) file = stage.file();
    Stage& copy = *branches[stage.branch()].add_stages() = stage;
    copy.set_file(file);
  }
  return branches;
}

namespace {

void CompareBranch(const proto::Description& then,
                   const proto::Description& now, Differences& found) {
  const auto note = [&](Fact::Kind kind, const auto& words) {
    if (!Fact::Kind_IsValid(kind)) kind = Fact::OTHER;
    if (!found.first[kind].empty()) return;
    found.first[kind] = words();
    found.kinds.push_back(kind);
  };
  const auto name = [](const proto::Description& description, int stage) {
    return stage < description.stages_size() ? StageNames(description)[stage]
                                             : "absent";
  };
  for (int i = 0; i < std::max(then.stages_size(), now.stages_size()); ++i) {
    if (i >= std::min(then.stages_size(), now.stages_size()) ||
        then.stages(i).op() != now.stages(i).op()) {
      note(Fact::OTHER, [&] {
        return absl::StrCat("stage ", i + 1, " was ", name(then, i),
                            ", and is now ", name(now, i));
      });
      break;
    }
    for (const auto& [a, b] : Paired(then.stages(i), now.stages(i))) {
      const bool has_both = a != nullptr && b != nullptr;
      if (has_both && b->kind() == Fact::PATHS) {
        found.moves[a->text()] = b->text();
        if (absl::StripPrefix(a->text(), "./") ==
                absl::StripPrefix(b->text(), "./") &&
            a->hash() == b->hash()) {
          continue;
        }
      }
      if (has_both && a->text() == b->text() && a->hash() == b->hash())
        continue;
      note((b != nullptr ? b : a)->kind(), [&] {
        return absl::StrCat("in ", name(now, i), ", ", InWords(a, b));
      });
    }
  }
}

}  // namespace

Differences Compare(const proto::Description& then,
                    const proto::Description& now) {
  Differences found;
  std::map<std::string, proto::Description> before = ByBranch(then);
  before.try_emplace("");
  const std::map<std::string, proto::Description> after = ByBranch(now);
  // The sources come before what is made of them.
  for (auto branch = after.rbegin(); branch != after.rend(); ++branch) {
    if (const auto old = before.find(branch->first); old != before.end()) {
      CompareBranch(old->second, branch->second, found);
    }
  }
  return found;
}

}  // namespace headrace
