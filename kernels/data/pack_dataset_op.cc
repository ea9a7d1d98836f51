// Fills rows of a fixed length with sequences.
//
// The components that are cut alike are a group: all of them if there is one
// length, and otherwise each by itself. A result has the filled components,
// and then each group's segment ids and positions.
//
// Some rows are open. A sequence goes into one that has room, and when none has
// and no more may be opened, the oldest is closed. So no sequence waits for
// more than that many rows. Splitting is the case of one open row, to whose
// room a sequence is cut.

#include <algorithm>
#include <deque>
#include <functional>
#include <limits>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/data/element_specs.h"
#include "headrace/kernels/data/holding_iterator.h"

namespace headrace {
namespace {

using Sizes = absl::InlinedVector<int64_t, 4>;  // One for each group.

constexpr int64_t kMaxLength = std::numeric_limits<int32_t>::max();

int64_t Sum(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
}

std::string FieldName(const Node& node, size_t index) {
  const absl::Span<const AttrValue> names = node.attr("fields").list();
  return index < names.size() ? absl::StrCat("\"", names[index].s(), "\"")
                              : absl::StrCat("component ", index);
}

// The shape of one step of a sequence. An unknown rank is taken to be 1.
TensorShape StepShape(const TensorSpec& sequence) {
  return sequence.shape.rank() < 0 ? TensorShape() : sequence.shape.Subshape(1);
}

class PackDataset final : public DatasetBase {
  absl::Status Initialize() override {
    for (const AttrValue& length : attr("lengths").list()) {
      lengths_.push_back(length.i());
    }
    splits_ = attr("mode") == "split";
    takes_best_ = attr("mode") == "best_fit";
    open_rows_ = splits_ ? 1 : attr("open_rows").i();
    overlong_ = splits_ ? "split" : attr("overlong").s();
    paddings_ = arguments("padding_values");
    for (const TensorSpec& spec : *input().element_spec()) {
      steps_.push_back(StepShape(spec));
    }
    order_.resize(element_spec()->size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::transform(attr("order").list(), order_.begin(), &AttrValue::i);
    for (const Tensor& padding : paddings_) {
      if (padding.rank() == 0) continue;
      return InvalidArgument("a padding value must be a scalar, not of shape ",
                             padding.shape());
    }
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    return input().cardinality() == kInfiniteCardinality ? kInfiniteCardinality
                                                         : kUnknownCardinality;
  }

  size_t GroupOf(size_t field) const { return lengths_.size() > 1 ? field : 0; }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  Sizes lengths_;
  bool splits_ = false;
  bool takes_best_ = false;
  int64_t open_rows_ = 1;
  std::string overlong_;
  absl::Span<const Tensor> paddings_;
  std::vector<TensorShape> steps_;
  std::vector<int64_t> order_;
};

class PackDataset::Iterator final : public HoldingIterator<PackDataset> {
  // The steps of a sequence from `offset` on, up to `limit` and to its lengths.
  struct Segment {
    HeldPtr sequence;
    int64_t offset = 0;
    int64_t limit = kMaxLength;
  };
  struct Row {
    Sizes room;
    std::vector<Segment> segments = {};
  };

  absl::Status Initialize() override {
    model::Node& node = model_node();
    fill_ = &node.AddFigure("fill");
    split_ = &node.AddFigure("splits");
    truncated_ = &node.AddFigure("truncated_elements");
    truncated_tokens_ = &node.AddFigure("truncated_tokens");
    dropped_ = &node.AddFigure("dropped_elements");
    dropped_tokens_ = &node.AddFigure("dropped_tokens");
    return UnaryIterator::Initialize();
  }

  absl::StatusOr<bool> Next(Element& element) override {
    while (!(dataset().splits_ && !rows_.empty() && rows_[0].room[0] == 0)) {
      if (next_.sequence == nullptr) {
        HR_ASSIGN_OR_RETURN(HeldPtr sequence, Hold());
        if (sequence == nullptr) return Finish(element);
        HR_ASSIGN_OR_RETURN(const bool is_wanted, Admit(sequence->element));
        if (!is_wanted) continue;
        next_ = {std::move(sequence)};
      }
      if (!PlaceNext()) break;
    }
    return Close(element);
  }

  absl::StatusOr<bool> Finish(Element& element) {
    if (rows_.empty()) return false;
    if (!dataset().attr("drop_remainder").b()) return Close(element);
    Tell(*dropped_, std::ssize(rows_[0].segments));
    Tell(*dropped_tokens_, Sum(dataset().lengths_) - Sum(rows_[0].room));
    return false;
  }

  // What a restore goes over is no work of this run's.
  static void Tell(model::Figure& figure, int64_t amount) {
    if (!RestoreScope::IsActive()) figure.Add(static_cast<double>(amount));
  }

  absl::Status CheckShapes(const Element& sequence) const {
    const PackDataset& op = dataset();
    for (size_t i = 0; i < op.steps_.size(); ++i) {
      const Tensor& field = sequence.components[i];
      if (field.rank() == 0 || field.shape().Subshape(1) != op.steps_[i]) {
        return InvalidArgument(FieldName(op.node(), i), " has shape ",
                               field.shape(), ", which is no sequence of ",
                               op.steps_[i]);
      }
      if (const int64_t size = sequence.components[op.GroupOf(i)].dim(0);
          field.dim(0) != size) {
        return InvalidArgument(
            FieldName(op.node(), 0), " has length ", size, " and ",
            FieldName(op.node(), i), " has length ", field.dim(0),
            ", so they cannot be cut alike. Give each a length of its own");
      }
    }
    return absl::OkStatus();
  }

  // Whether the sequence is to be packed.
  absl::StatusOr<bool> Admit(const Element& sequence) {
    HR_RETURN_IF_ERROR(sequence.origin.Blame(Describe(CheckShapes(sequence))));
    const PackDataset& op = dataset();
    int64_t total = 0;
    int64_t excess = 0;
    for (size_t group = 0; group < op.lengths_.size(); ++group) {
      const int64_t size = sequence.components[group].dim(0);
      total += size;
      excess += std::max<int64_t>(0, size - op.lengths_[group]);
      if (excess == 0 || op.overlong_ != "error") continue;
      return sequence.origin.Blame(Describe(InvalidArgument(
          FieldName(op.node(), group), " has length ", size,
          ", and a row holds ", op.lengths_[group],
          ". Say what to do with overlong=\"truncate\", \"drop\" or "
          "\"split\"")));
    }
    if (excess == 0 || op.overlong_ == "split") return total > 0;
    const bool drops = op.overlong_ == "drop";
    Tell(drops ? *dropped_ : *truncated_, 1);
    Tell(drops ? *dropped_tokens_ : *truncated_tokens_, drops ? total : excess);
    return !drops;
  }

  Sizes SizesOf(const Segment& segment) const {
    Sizes sizes = dataset().lengths_;
    for (size_t group = 0; group < sizes.size(); ++group) {
      const int64_t size = segment.sequence->element.components[group].dim(0);
      sizes[group] =
          std::min({sizes[group], segment.limit, size - segment.offset});
    }
    return sizes;
  }

  static bool Fits(const Sizes& sizes, const Row& row) {
    return std::ranges::equal(sizes, row.room, std::less_equal());
  }

  // Returns false if a row must be closed first.
  bool PlaceNext() {
    const PackDataset& op = dataset();
    if (op.splits_) next_.limit = rows_.empty() ? kMaxLength : rows_[0].room[0];
    const Sizes sizes = SizesOf(next_);
    Row* chosen = nullptr;
    for (Row& row : rows_) {
      if (!Fits(sizes, row)) continue;
      if (chosen == nullptr || Sum(row.room) < Sum(chosen->room)) chosen = &row;
      if (!op.takes_best_) break;
    }
    if (chosen == nullptr) {
      if (std::ssize(rows_) >= op.open_rows_) return false;
      chosen = &rows_.emplace_back(op.lengths_);
    }
    Put(next_, *chosen);
    next_.offset += sizes[0];
    if (op.overlong_ == "split" &&
        next_.offset < next_.sequence->element.components[0].dim(0)) {
      Tell(*split_, 1);
    } else {
      next_ = {};
    }
    return true;
  }

  void Put(const Segment& segment, Row& row) {
    std::ranges::transform(row.room, SizesOf(segment), row.room.begin(),
                           std::minus());
    row.segments.push_back(segment);
    ++segments_;
  }

  // Makes a result of the oldest row.
  absl::StatusOr<bool> Close(Element& element) {
    const PackDataset& op = dataset();
    const Row row = std::move(rows_[0]);
    rows_.pop_front();
    segments_ -= std::ssize(row.segments);
    if (!RestoreScope::IsActive()) {
      fill_->Sample(1 - 1.0 * Sum(row.room) / Sum(op.lengths_));
    }
    absl::InlinedVector<Tensor, 4> parts;
    for (size_t field = 0; field < op.steps_.size(); ++field) {
      HR_ASSIGN_OR_RETURN(parts.emplace_back(), Join(row, field));
    }
    for (size_t group = 0; group < op.lengths_.size(); ++group) {
      const TensorShape shape = {op.lengths_[group]};
      HR_ASSIGN_OR_RETURN(Tensor ids, Zeros(DataType::kInt32, shape));
      HR_ASSIGN_OR_RETURN(Tensor positions, Zeros(DataType::kInt32, shape));
      Number(row, group, ids.mutable_flat<int32_t>().data(),
             positions.mutable_flat<int32_t>().data());
      parts.push_back(std::move(ids));
      parts.push_back(std::move(positions));
    }
    element.components.clear();
    for (const int64_t part : op.order_) {
      element.components.push_back(std::move(parts[part]));
    }
    element.origin = OriginOfBatch(row.segments[0].sequence->element.origin,
                                   std::ssize(row.segments));
    return true;
  }

  absl::StatusOr<Tensor> Join(const Row& row, size_t field) const {
    const PackDataset& op = dataset();
    const size_t group = op.GroupOf(field);
    TensorShape shape = op.steps_[field];
    const int64_t width = shape.num_elements();
    shape.InsertDim(0, op.lengths_[group]);
    HR_ASSIGN_OR_RETURN(Tensor joined,
                        Tensor::Allocate(op.paddings_[field].dtype(), shape));
    int64_t filled = 0;
    for (const Segment& segment : row.segments) {
      const int64_t count = SizesOf(segment)[group] * width;
      CopyElements(segment.sequence->element.components[field],
                   segment.offset * width, joined, filled, count);
      filled += count;
    }
    FillElements(op.paddings_[field], joined, filled, joined.size() - filled);
    return joined;
  }

  void Number(const Row& row, size_t group, int32_t* ids,
              int32_t* positions) const {
    int32_t id = 0;
    for (const Segment& segment : row.segments) {
      const int64_t size = SizesOf(segment)[group];
      ids = std::fill_n(ids, size, ++id);
      std::iota(positions, positions + size, 0);
      positions += size;
    }
  }

  int64_t num_held() const override { return segments_; }

  // For each segment, with `next_` last: its row, its offset and its limit.
  void State(Archive& archive) override {
    std::vector<HeldPtr> held;
    std::vector<int64_t> places;
    const auto list = [&](const Segment& segment, int64_t row) {
      held.push_back(segment.sequence);
      places.insert(places.end(), {row, segment.offset, segment.limit});
    };
    for (int64_t row = 0; row < std::ssize(rows_); ++row) {
      for (const Segment& segment : rows_[row].segments) list(segment, row);
    }
    if (next_.sequence != nullptr) list(next_, -1);
    archive.Field("segments", places);
    HeldState(archive, held);
    if (!archive.restoring() ||
        !archive.Check("segments", places.size() == 3 * held.size())) {
      return;
    }
    for (size_t i = 0; i < held.size(); ++i) {
      const Segment segment = {held[i], places[3 * i + 1], places[3 * i + 2]};
      if (!archive.Update(Describe(CheckShapes(held[i]->element))) ||
          !archive.Check("segments", PutBack(segment, places[3 * i]))) {
        return;
      }
    }
  }

  bool PutBack(const Segment& segment, int64_t row) {
    if (row < -1 || row > std::ssize(rows_) || row >= dataset().open_rows_ ||
        segment.offset < 0 || std::ranges::min(SizesOf(segment)) < 0 ||
        Sum(SizesOf(segment)) == 0) {
      return false;
    }
    if (row < 0) {
      next_ = segment;
      return true;
    }
    if (row == std::ssize(rows_)) rows_.emplace_back(dataset().lengths_);
    if (!Fits(SizesOf(segment), rows_[row])) return false;
    Put(segment, rows_[row]);
    return true;
  }

  std::deque<Row> rows_;  // The open ones, from the oldest. None is empty.
  int64_t segments_ = 0;  // In all of them.
  Segment next_;          // What is left of the last sequence, if anything.
  model::Figure* fill_ = nullptr;
  model::Figure* split_ = nullptr;
  model::Figure* truncated_ = nullptr;
  model::Figure* truncated_tokens_ = nullptr;
  model::Figure* dropped_ = nullptr;
  model::Figure* dropped_tokens_ = nullptr;
};

std::unique_ptr<IteratorBase> PackDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

absl::Status CheckSettings(const Node& node, size_t fields) {
  const absl::Span<const AttrValue> lengths = node.attr("lengths").list();
  const bool splits = node.attr("mode") == "split";
  if (fields == 0 || (lengths.size() != 1 && lengths.size() != fields)) {
    return InvalidArgument("there are ", lengths.size(), " lengths for ",
                           fields, " components");
  }
  for (const AttrValue& length : lengths) {
    if (length.i() >= 1 && length.i() <= kMaxLength) continue;
    return InvalidArgument("a length must be from 1 to ", kMaxLength, ", not ",
                           length.i());
  }
  if (node.attr("open_rows").i() < 1) {
    return InvalidArgument("open_rows must be at least 1");
  }
  if (lengths.size() > 1 && (splits || node.attr("overlong") == "split")) {
    return InvalidArgument(
        "splitting would part fields that belong together, unless they have "
        "one length");
  }
  if (splits && node.attr("overlong") != "error") {
    return InvalidArgument("nothing is overlong in the mode \"split\"");
  }
  if (!splits && node.attr("drop_remainder").b()) {
    return InvalidArgument("only the mode \"split\" has a remainder to drop");
  }
  return absl::OkStatus();
}

absl::StatusOr<ElementSpec> PackedElement(InferenceContext& c) {
  ElementSpec parts = InputElement(c);
  HR_RETURN_IF_ERROR(CheckSettings(c.node(), parts.size()));
  HR_RETURN_IF_ERROR(
      CommonElement(parts, ArgumentSpecs(c, "padding_values")).status());
  const absl::Span<const AttrValue> lengths = c.attr("lengths").list();
  for (size_t i = 0; i < parts.size(); ++i) {
    TensorShape& shape = parts[i].shape;
    if (shape.rank() == 0 || IsIn(parts[i].dtype, kHandleTypes) ||
        !StepShape(parts[i]).is_fully_defined()) {
      return InvalidArgument(
          FieldName(c.node(), i), " is ", parts[i].ToString(),
          ". Only sequences can be packed, of which no size but the first is "
          "open. Leave it out, or repeat it for each step");
    }
    shape = StepShape(parts[i]);
    shape.InsertDim(0, lengths[lengths.size() > 1 ? i : 0].i());
  }
  for (const AttrValue& length : lengths) {
    parts.insert(parts.end(), 2, {DataType::kInt32, {length.i()}});
  }
  const absl::Span<const AttrValue> order = c.attr("order").list();
  if (order.empty()) return parts;
  if (!std::ranges::is_permutation(
          order, std::views::iota(int64_t{0}, std::ssize(parts)), {},
          &AttrValue::i)) {
    return InvalidArgument("the order must list each component once");
  }
  ElementSpec element;
  for (const AttrValue& part : order) element.push_back(parts[part.i()]);
  return element;
}

// `order` rearranges the components of a result, and `fields` names those of
// the input in messages.
HR_REGISTER_OP(
    "_PackDataset(input_dataset: variant, padding_values: [Tpadding]) -> "
    "(handle: variant)")
    .Attr("lengths: list(int)")
    .Attr("mode: {'split', 'first_fit', 'best_fit'} = 'split'")
    .Attr("overlong: {'error', 'truncate', 'drop', 'split'} = 'error'")
    .Attr("open_rows: int = 64")
    .Attr("drop_remainder: bool = false")
    .Attr("order: list(int) = []")
    .Attr("fields: list(string) = []")
    .Traits(kGroups | kPacks | kReadsToEnd)
    .With(DatasetOp<PackDataset>(PackedElement));

}  // namespace
}  // namespace headrace
