#include "headrace/kernels/data/hash_utils.h"

#include <algorithm>
#include <bit>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/function.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/seeds.h"
#include "headrace/framework/storable_value.h"
#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/rewrite_config.h"
#include "headrace/kernels/data/stage_hash.h"
#include "xxhash.h"

namespace headrace {
namespace {

static_assert(std::endian::native == std::endian::little);

// Each item seeds the hash of the next, so their boundaries count.
class Digest {
 public:
  Digest& Add(std::string_view bytes) {
    state_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), state_);
    return *this;
  }
  Digest& Add(uint64_t word) {
    return Add({reinterpret_cast<const char*>(&word), sizeof(word)});
  }
  Digest& Add(const TensorShape& shape) {
    Add(shape.rank());
    for (int64_t size : shape.dims()) Add(size);
    return *this;
  }
  uint64_t value() const { return state_; }

 private:
  uint64_t state_ = 0;
};

// The attributes that say how to run a stage, and not what it yields.
constexpr std::string_view kSpeedAttrs[] = {
    "force_synchronous",    "index_directory",    "parallel_copy",
    "preserve_cardinality", "replicate_on_split", "use_inter_op_parallelism"};

// Whether the node makes other draws of its seeds than it did in format 1. A
// cache of those must not be taken for one of these.
bool HasRevisedDraws(const Node& node) {
  if (node.attrs().Find(kFormat1Attr) != nullptr) return false;
  if (!node.op().Is(kRandom)) return node.op().Is(kDrawsFromSeed);
  const std::optional<Seeds> seeds = SeedsOf(node);
  return !seeds || seeds->seeded();
}

// Whether the node decodes some files to other values than it did in format 1:
// a BMP with a palette or masks, a WAV with a length of 0, or a PNG of under 8
// bits that gains alpha. A cache does not say which files it met.
bool HasRevisedDecoding(const Node& node) {
  const std::string_view op = node.op().name;
  if (op == "DecodeImage" || op == "DecodeBmp" || op == "DecodeWav")
    return true;
  return (op == "DecodePng" || op == "DecodeJpeg" || op == "DecodeWebP") &&
         node.attr("channels").i() == 4;
}

// ImageFolderDataset and TFDS's audio decoded with these ops in format 1. Their
// elements have kept their positions, which is what a checkpoint holds.
std::string_view OpOfFormat1(std::string_view op) {
  if (op == "_DecodeImage") return "DecodeImage";
  return op == "_DecodePcm16Wav" ? "DecodeWav" : op;
}

absl::StatusOr<Output> MakePlain(const Output& graph, bool& unordered) {
  return grappler::SweepRecursively(
      graph, [&](const NodePtr& node) -> absl::StatusOr<Output> {
        unordered |= grappler::IsUnordered(*node);
        if (node->op().Is(kPassThrough) && node->op().Is(kOneToOne)) {
          return node->input(0);
        }
        return grappler::MakeSequential(*node);
      });
}

enum class Purpose { kFingerprint, kOutputKey, kLastingKey };

class Hasher {
 public:
  using StandIn = absl::FunctionRef<std::optional<Tensor>(const Node&)>;

  explicit Hasher(Purpose purpose, std::optional<StandIn> stand_in = {})
      : for_output_(purpose != Purpose::kFingerprint),
        lasting_(purpose == Purpose::kLastingKey),
        stand_in_(stand_in) {}

  std::vector<Setting> SettingsOf(const Node& node) const {
    std::vector<Setting> settings;
    for (const ArgDef& arg : node.op().inputs) {
      if (!Counts(node.op(), arg)) continue;
      for (const Output& input : grappler::Argument(node, arg.name)) {
        settings.push_back({arg.name, nullptr, input});
      }
    }
    for (const auto& [name, value] : node.attrs()) {
      if (Counts(node, name, value)) settings.push_back({name, &value});
    }
    return settings;
  }

  absl::StatusOr<uint64_t> OfSetting(const Setting& setting) {
    return setting.attr != nullptr ? OfAttr(*setting.attr)
                                   : OfBody({.results = {setting.input}});
  }

  absl::StatusOr<uint64_t> OfGraph(const Output& graph) {
    if (!for_output_) return OfBody({.results = {graph}});
    HR_ASSIGN_OR_RETURN(const proto::Options options,
                        grappler::OptionsOf(graph));
    Digest digest;
    for (const std::string& choice : ChoicesThatChangeOutput(options)) {
      digest.Add(choice);
    }
    bool unordered = false;
    HR_ASSIGN_OR_RETURN(const Output plain, MakePlain(graph, unordered));
    HR_ASSIGN_OR_RETURN(const uint64_t body, OfBody({.results = {plain}}));
    return digest.Add(unordered).Add(body).value();
  }

  absl::StatusOr<uint64_t> OfTensor(const Tensor& tensor) {
    Digest digest;
    digest.Add(DataTypeName(tensor.dtype())).Add(tensor.shape());
    if (tensor.dtype() == DataType::kString) {
      for (const String& text : tensor.flat<String>()) digest.Add(text.view());
    } else if (IsIn(tensor.dtype(), kHandleTypes)) {
      for (const Variant& value : tensor.flat<Variant>()) {
        HR_RETURN_IF_ERROR(AddVariant(value, digest));
      }
    } else {
      digest.Add({tensor.data(), tensor.byte_size()});
    }
    return digest.value();
  }

 private:
  using Hashes = absl::flat_hash_map<const Node*, uint64_t>;

  std::optional<std::string> IdentityOf(const VariantValue& value) const {
    const auto* code = dynamic_cast<const UserCode*>(&value);
    return lasting_ && code != nullptr ? code->IdentityOfFormat1()
                                       : value.Identity();
  }

  absl::Status AddVariant(const Variant& value, Digest& digest) {
    digest.Add(value == nullptr ? "" : value->type_name());
    if (value == nullptr) return absl::OkStatus();
    if (const auto* stored = dynamic_cast<const StorableValue*>(value.get())) {
      for (const Tensor& part : stored->Parts()) {
        HR_ASSIGN_OR_RETURN(const uint64_t hash, OfTensor(part));
        digest.Add(hash);
      }
    } else if (dynamic_cast<const DatasetBase*>(value.get()) != nullptr) {
      HR_ASSIGN_OR_RETURN(const uint64_t hash,
                          OfGraph(ValueToGraph(Tensor::Scalar(value))));
      digest.Add(hash);
    } else if (const std::optional<std::string> identity = IdentityOf(*value)) {
      digest.Add(*identity);
    } else {
      const auto* code = dynamic_cast<const UserCode*>(value.get());
      return FailedPrecondition(
          "there is no fingerprint, since nothing identifies a ",
          value->type_name(), code != nullptr ? ": " + code->doubt() : "");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<uint64_t> OfAttr(const AttrValue& value) {
    switch (value.kind()) {
      case AttrKind::kFloat:
        return std::bit_cast<uint32_t>(value.f());
      case AttrKind::kString:
        return Digest().Add(value.s()).value();
      case AttrKind::kShape:
        return Digest().Add(value.shape()).value();
      case AttrKind::kTensor:
        return OfTensor(value.tensor());
      case AttrKind::kFunction:
        return OfFunction(value.function());
      case AttrKind::kList:
        break;
      default:
        return value.i();
    }
    Digest digest;
    for (const AttrValue& item : value.list()) {
      HR_ASSIGN_OR_RETURN(const uint64_t hash, OfAttr(item));
      digest.Add(hash);
    }
    return digest.value();
  }

  absl::StatusOr<uint64_t> OfFunction(const FunctionPtr& function) {
    if (functions_.contains(function)) return functions_[function];
    HR_ASSIGN_OR_RETURN(const uint64_t hash, OfBody(function->ToArgs()));
    return functions_[function] = hash;
  }

  // Leaving defaults out lets an op gain an attribute and keep its hashes.
  bool Counts(const Node& node, std::string_view name,
              const AttrValue& value) const {
    const AttrDef* def = node.op().FindAttr(name);
    if (def == nullptr) return name == kDeviceAttr && !for_output_;
    if (lasting_ && name == "apply_exif_orientation") return false;
    return !def->optional && def->default_value != value &&
           name != "metadata" &&
           !(for_output_ && std::ranges::count(kSpeedAttrs, name) > 0);
  }

  // The node without its inputs.
  absl::StatusOr<uint64_t> OfOwn(const Node& node) {
    if (stand_in_ && node.is_constant()) {
      if (const std::optional<Tensor> other = (*stand_in_)(node)) {
        return OfTensor(*other);
      }
    }
    Digest digest;
    digest.Add(lasting_ ? OpOfFormat1(node.op().name) : node.op().name);
    for (const auto& [name, value] : node.attrs()) {
      if (!Counts(node, name, value)) continue;
      HR_ASSIGN_OR_RETURN(const uint64_t hash, OfAttr(value));
      digest.Add(name).Add(hash);
    }
    if (for_output_ && HasRevisedDraws(node)) digest.Add("draws of format 2");
    if (for_output_ && !lasting_ && HasRevisedDecoding(node)) {
      digest.Add("decoding of format 2");
    }
    // A source may have nothing but optional attributes to say what it yields.
    if (node.op().Is(kDataset) && node.output(0).spec.element != nullptr) {
      for (const TensorSpec& component : *node.output(0).spec.element) {
        digest.Add(DataTypeName(component.dtype));
      }
    }
    return digest.value();
  }

  bool Counts(const OpDef& op, const ArgDef& arg) const {
    const bool is_seed = arg.name == "seed" || arg.name == "seed2";
    const bool is_buffer = arg.name == "buffer_size" && op.Is(kReader);
    return !op.Is(kDataset) ||
           !(arg.name == "seed_generator" || arg.name == "cache" ||
             (for_output_ ? is_buffer : op.Is(kShuffles) && is_seed));
  }

  absl::InlinedVector<const Output*, 4> CountedInputs(const Node& node) const {
    absl::InlinedVector<const Output*, 4> inputs;
    for (const ArgDef& arg : node.op().inputs) {
      if (!Counts(node.op(), arg)) continue;
      for (const Output& input : grappler::Argument(node, arg.name)) {
        inputs.push_back(&input);
      }
    }
    return inputs;
  }

  Hashes WithInputs(absl::Span<const NodePtr> nodes, const Hashes& own) const {
    Hashes full;
    for (const NodePtr& node : nodes) {
      Digest digest;
      digest.Add(own.at(node.get()));
      for (const Output* input : CountedInputs(*node)) {
        digest.Add(full.at(input->node.get())).Add(input->index);
      }
      full[node.get()] = digest.value();
    }
    return full;
  }

  // One draw that is used twice is not two draws. So the nodes that give a new
  // value each time are numbered, in the order in which `pending` leads to
  // them.
  void NumberStatefulNodes(std::vector<const Node*> pending,
                           Hashes& own) const {
    absl::flat_hash_set<const Node*> seen;
    for (uint64_t count = 0; !pending.empty();) {
      const Node* node = pending.back();
      pending.pop_back();
      if (!seen.insert(node).second) continue;
      if (node->Is(kRandom | kSideEffect)) {
        own[node] = Digest().Add(own[node]).Add(count++).value();
      }
      for (const Output* input : CountedInputs(*node)) {
        pending.push_back(input->node.get());
      }
    }
  }

  absl::StatusOr<uint64_t> OfBody(Function::Args body) {
    std::vector<NodePtr> roots = body.effects;
    for (const Output& result : body.results) roots.push_back(result.node);
    const std::vector<NodePtr> nodes = SortedNodes(roots);
    Hashes own;
    for (const NodePtr& node : nodes) {
      HR_ASSIGN_OR_RETURN(own[node.get()], OfOwn(*node));
    }
    Digest digest;
    for (const Output& parameter : body.parameters) {
      digest.Add(DataTypeName(parameter.dtype()));
      own[parameter.node.get()] = digest.value();
    }

    // The effects count as a set, except to the output.
    Hashes full = WithInputs(nodes, own);
    const auto hash_of = [&](const NodePtr& node) {
      return full.at(node.get());
    };
    const auto effects = absl::MakeSpan(roots).first(body.effects.size());
    if (!for_output_) std::ranges::stable_sort(effects, {}, hash_of);
    std::vector<const Node*> starts;
    for (const NodePtr& root : roots) starts.push_back(root.get());
    NumberStatefulNodes(std::move(starts), own);
    full = WithInputs(nodes, own);

    digest.Add(effects.size());
    for (const NodePtr& root : roots) digest.Add(hash_of(root));
    for (const Output& result : body.results) digest.Add(result.index);
    return digest.value();
  }

  const bool for_output_;
  const bool lasting_;
  const std::optional<StandIn> stand_in_;
  absl::flat_hash_map<FunctionPtr, uint64_t> functions_;
};

}  // namespace

absl::StatusOr<uint64_t> HashTensor(const Tensor& tensor) {
  return Hasher(Purpose::kFingerprint).OfTensor(tensor);
}

absl::StatusOr<uint64_t> HashNode(const Output& value) {
  return Hasher(Purpose::kFingerprint).OfGraph(value);
}

absl::StatusOr<uint64_t> OutputKey(const Output& dataset) {
  return Hasher(Purpose::kOutputKey).OfGraph(dataset);
}

absl::StatusOr<uint64_t> LastingKey(const Output& dataset) {
  return Hasher(Purpose::kLastingKey).OfGraph(dataset);
}

absl::StatusOr<Output> PlainGraph(const Output& graph) {
  bool unordered = false;
  return MakePlain(graph, unordered);
}

std::vector<Setting> SettingsOf(const Node& node) {
  return Hasher(Purpose::kOutputKey).SettingsOf(node);
}

absl::StatusOr<uint64_t> HashSetting(const Setting& setting,
                                     Hasher::StandIn stand_in) {
  return Hasher(Purpose::kOutputKey, stand_in).OfSetting(setting);
}

std::string HashToText(uint64_t hash) { return absl::StrFormat("%016x", hash); }

}  // namespace headrace
