// Takes each result from the source that is furthest behind its share.
//
// Shares count from the start of an era (runtime/mixtures.h), or from the end
// of a source. The state knows the sources by name, and passes on as it is what
// it has of those that the mixture lacks.

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/element_specs.h"
#include "headrace/kernels/data/repeat_dataset_op.h"
#include "headrace/kernels/data/runtime/mixtures.h"

namespace headrace {
namespace {

class MixDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(shares_, SharesOf(node(), arguments("weights")[0]));
    is_sized_ = attr("sized").b();
    stops_ = attr("stop_on_empty_dataset").b();
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    bool any = false;
    bool all = true;
    auto source = inputs().begin();
    for (const auto& [name, share] : shares_) {
      const bool endless = (*source++)->cardinality() == kInfiniteCardinality;
      any |= share > 0 && endless;
      all &= share == 0 || endless;
    }
    return (stops_ ? all : any) ? kInfiniteCardinality : kUnknownCardinality;
  }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  Shares shares_;  // In the order of the inputs.
  bool is_sized_ = false;
  bool stops_ = false;
};

class MixDataset::Iterator final : public DatasetIterator<MixDataset> {
  struct Source {
    std::string name;
    int slot = -1;  // Which input it is, if the mixture has it.
    int64_t share = 0;
    int64_t taken = 0;  // The sum of the sizes since the shares began.
    bool ended = false;
    std::unique_ptr<IteratorBase> iterator = nullptr;  // Null until needed.
    IteratorState state = {};                          // Without one.
    model::Figure* elements = nullptr;
    model::Figure* size = nullptr;
    model::Figure* epochs = nullptr;
  };

  absl::Status Initialize() override {
    if (const std::optional<uint64_t> id = MixtureId(dataset().node())) {
      const RandomState& around = context().random;
      ledger_ = context().mixtures;
      place_ = {*id, static_cast<int64_t>(around.lane),
                MixKeys(MixKeys(*id, around.path), around.lane)};
    }
    int slot = 0;
    for (const auto& [name, share] : dataset().shares_) {
      Source& source = Find(name);
      source.slot = slot++;
      source.elements = &model_node().AddFigure("elements", name);
      source.size = &model_node().AddFigure("size", name);
      source.epochs = &model_node().AddFigure("epochs", name);
    }
    return absl::OkStatus();
  }

  Source& Find(const std::string& name) {
    Source& source = sources_[name];
    source.name = name;
    return source;
  }

  MixtureLedger::Era EraAt(int64_t position) const {
    if (ledger_ != nullptr) return ledger_->At(place_, position);
    return {.end = std::numeric_limits<int64_t>::max()};
  }

  void Enter(const MixtureLedger::Era& era) {
    era_end_ = era.end;
    if (std::exchange(era_begin_, era.begin) != era.begin) CountAnew();
    for (auto& [name, source] : sources_) source.share = 0;
    for (const auto& [name, share] :
         era.shares != nullptr ? *era.shares : dataset().shares_) {
      Find(name).share = share;
    }
    ListOpen();
  }

  void CountAnew() {
    for (auto& [name, source] : sources_) source.taken = 0;
  }

  void ListOpen() {
    open_.clear();
    whole_ = total_ = 0;
    for (auto& [name, source] : sources_) {
      if (source.share == 0 || source.ended) continue;
      open_.push_back(&source);
      whole_ += source.share;
      total_ += source.taken;
    }
  }

  // Of those that are equally far behind, the one with the largest share.
  Source& FurthestBehind() const {
    return **std::ranges::max_element(open_, {}, [this](const Source* source) {
      return std::pair(total_ * source->share - whole_ * source->taken,
                       source->share);
    });
  }

  absl::Status Open(Source& source) {
    if (source.slot < 0) {
      const absl::Status missing = Describe(FailedPrecondition(
          "the source \"", source.name,
          "\" is needed to make again what later stages had buffered. Keep it "
          "among the datasets, and leave it out of the weights"));
      if (ledger_ != nullptr) ledger_->Refuse(missing);
      return missing;
    }
    IteratorContext inner = InputContext(source.slot);
    inner.place = MixKeys(MixKeys(context().place, inner.random.path),
                          DrawKind(source.name));
    inner.epochs = source.epochs;
    HR_ASSIGN_OR_RETURN(source.iterator,
                        Create(dataset().inputs()[source.slot], inner));
    return source.iterator->Restore(std::exchange(source.state, {}));
  }

  // Has `read` take one result from the source whose turn it is, and give its
  // size or else nothing at the end. An error has no size.
  template <typename Read>
  absl::StatusOr<bool> Draw(int64_t position, Read read) {
    if (position >= era_end_) Enter(EraAt(position));
    while (!open_.empty()) {
      Source& source = FurthestBehind();
      if (source.iterator == nullptr) {
        if (absl::Status status = Open(source); !status.ok()) {
          End(source);
          return status;
        }
      }
      HR_ASSIGN_OR_RETURN(const std::optional<int64_t> size,
                          read(*source.iterator));
      if (size) {
        Count(source, *size);
        return true;
      }
      if (!Repeats(*dataset().inputs()[source.slot])) {
        CountEpoch(source.iterator->context());
      }
      if (dataset().stops_) break;
      End(source);
    }
    if (ledger_ != nullptr) ledger_->NoteEnd(place_, position);
    return false;
  }

  void Count(Source& source, int64_t size) {
    source.taken += size;
    total_ += size;
    if (RestoreScope::IsActive()) return;
    source.elements->Add(1);
    source.size->Add(static_cast<double>(size));
  }

  void End(Source& source) {
    source.ended = true;
    source.iterator = nullptr;
    CountAnew();
    ListOpen();
  }

  using Size = absl::StatusOr<std::optional<int64_t>>;

  absl::StatusOr<bool> Next(Element& element) override {
    return Draw(position() + skipped_, [&](IteratorBase& source) -> Size {
      HR_ASSIGN_OR_RETURN(const bool found, source.GetNext(element));
      if (!found) return std::nullopt;
      if (!dataset().is_sized_) return 1;
      const absl::StatusOr<int64_t> size = TakeSize(element);
      if (size.ok()) return *size;
      return element.origin.Blame(Describe(size.status()));
    });
  }

  absl::StatusOr<int64_t> Skip(int64_t count) override {
    const bool must_look = dataset().is_sized_ || !KnowsOfNoErrors();
    const auto discard = [](IteratorBase& source) -> Size {
      const int64_t before = source.position();
      HR_RETURN_IF_ERROR(source.Discard(1));
      return source.position() > before ? Size(1) : std::nullopt;
    };
    absl::Status status;
    for (bool more = true; more && status.ok() && skipped_ < count;) {
      if (must_look) {
        const absl::StatusOr<int64_t> one = IteratorBase::Skip(1);
        status = one.status();
        more = one.value_or(0) > 0;
      } else {
        const absl::StatusOr<bool> one = Draw(position() + skipped_, discard);
        status = one.ok() ? context().cancellation->Check() : one.status();
        more = one.value_or(false);
      }
      skipped_ += more;
    }
    const int64_t skipped = std::exchange(skipped_, 0);
    HR_RETURN_IF_ERROR(status);
    return skipped;
  }

  void State(Archive& archive) override {
    Tensor names;
    if (!archive.restoring()) {
      std::vector<String> all;
      for (const auto& [name, source] : sources_) all.emplace_back(name);
      names = Tensor::Vector<String>(all);
    }
    archive.Counter("era", era_begin_);
    archive.Field("names", names);
    if (!archive.Check("names", names.dtype() == DataType::kString)) return;
    // What came before the state is of the shares of its time.
    if (archive.restoring() && position() > 0) EraAt(position() - 1);
    for (const String& name : names.flat<String>()) {
      Source& source = Find(std::string(name.view()));
      IteratorState state = source.iterator != nullptr && !archive.restoring()
                                ? source.iterator->Save()
                                : source.state;
      archive.Counter("taken", source.taken);
      archive.Field("ended", source.ended);
      archive.Field("source", state);
      if (!archive.restoring() || !archive.status().ok()) continue;
      source.state = std::move(state);
      // Now, since a mixture within it may have changed too.
      if (source.slot >= 0 && !source.ended) archive.Update(Open(source));
    }
  }

  MixtureLedger* ledger_ = nullptr;  // May be null.
  MixtureLedger::Place place_;
  std::map<std::string, Source> sources_;
  std::vector<Source*> open_;  // Those that have a share, and have not ended.
  // The sums of their shares, and of what they have taken.
  __int128 whole_ = 0;
  __int128 total_ = 0;
  int64_t era_begin_ = 0;
  int64_t era_end_ = 0;
  int64_t skipped_ = 0;  // By the Skip in progress, which position() lacks.
};

std::unique_ptr<IteratorBase> MixDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

absl::StatusOr<ElementSpec> MixedElement(InferenceContext& c) {
  const absl::Span<const AttrValue> names = c.attr("names").list();
  const auto is_out_of_order = [](const AttrValue& a, const AttrValue& b) {
    return a.s() >= b.s();
  };
  if (names.empty() || std::ssize(names) != c.num_inputs() - 1 ||
      names[0].s().empty() ||
      std::ranges::adjacent_find(names, is_out_of_order) != names.end()) {
    return InvalidArgument(
        "expected one or more sources, whose names ascend and are not empty");
  }
  ElementSpec element = InputElement(c);
  for (int i = 1; i < std::ssize(names); ++i) {
    HR_ASSIGN_OR_RETURN(element,
                        CommonElement(std::move(element), InputElement(c, i)));
  }
  return c.attr("sized").b() ? WithoutSize(std::move(element)) : element;
}

// If `sized`, the last component of the sources' elements is their size.
HR_REGISTER_OP(
    "_MixDataset(sources: N*variant, weights: float64) -> (handle: variant)")
    .Attr("names: list(string)")
    .Attr("sized: bool = false")
    .Attr("stop_on_empty_dataset: bool = false")
    .Traits(kRearranges | kMixes)
    .With(DatasetOp<MixDataset>(MixedElement));

}  // namespace
}  // namespace headrace
