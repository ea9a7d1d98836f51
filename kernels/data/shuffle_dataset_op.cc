// Shuffles through a sliding buffer.
//
// Which slot each output comes from depends only on the key and on counts, not
// on the data. So the saved state is those counts and a mark in the input from
// before the oldest buffered element. Restoring replays the choices on numbers
// alone, then reads just the elements that they show to be in the buffer.
//
// Rows that a dataset holds anyway, such as slices or a cache's, stay where
// they are: a slot only points to them, and they are copied once, into the
// batch.

#include "headrace/kernels/data/shuffle_dataset_op.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <limits>
#include <optional>
#include <vector>

#include "absl/base/prefetch.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/kernels/data/element_packer.h"
#include "headrace/kernels/data/orders.h"

namespace headrace {
namespace {

constexpr int64_t kWeighingInterval = 61;
// A smaller buffer is in a near cache anyway.
constexpr size_t kMinPrefetchedSlots = 256;
constexpr int64_t kPrefetchDistance = 4;
// Fewer elements than this are read, and kept, one by one.
constexpr int64_t kMinRun = 8;

// The buffer's slots, from front to back. It grows only before the first
// Remove, since a shuffle fills its buffer before it yields.
template <typename T>
class Ring {
 public:
  size_t size() const { return size_; }
  T& operator[](size_t index) {
    index += front_;
    return items_[index < items_.size() ? index : index - items_.size()];
  }
  T& Append() {
    if (size_ == items_.size()) items_.emplace_back();
    return (*this)[size_++];
  }
  // The front item takes the place of this one, or else the back item.
  void Remove(size_t index, bool from_front) {
    const size_t last = --size_;
    const size_t filler = from_front ? 0 : last;
    if (index != filler) (*this)[index] = std::move((*this)[filler]);
    (*this)[filler] = T();
    if (from_front && ++front_ == items_.size()) front_ = 0;
  }

 private:
  std::vector<T> items_;
  size_t front_ = 0;
  size_t size_ = 0;
};

class ShuffleDataset final : public SeededDataset {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(capacity_, Scalar<int64_t>("buffer_size"));
    if (capacity_ == kUnknownCardinality) {
      // The idiom shuffle(dataset.cardinality()) means all of it.
      capacity_ = std::numeric_limits<int64_t>::max() / 2;
    } else {
      HR_RETURN_IF_ERROR(Positive("buffer_size").status());
    }
    return SeededDataset::Initialize();
  }

  int64_t ComputeCardinality() const override { return input().cardinality(); }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  int64_t capacity_ = 1;
};

// Elements are numbered as they enter. Errors are passed on at once, and get no
// number.
class ShuffleDataset::Iterator final : public ShuffleIterator {
  // Lasting rows, which have the numbers from `first` on.
  struct Shared {
    int64_t first;
    RowBlock rows;
  };
  struct alignas(ABSL_CACHELINE_SIZE) Slot {
    int64_t row() const { return number - shared->first; }

    int64_t number = 0;
    const Shared* shared = nullptr;  // Without one, the element is here.
    ElementPacker::Packed element;
  };
  // The input's state before element `number`, a multiple of the stride.
  struct Mark {
    int64_t number;
    int64_t input_position;
    IteratorState state;
    int64_t buffered = 0;  // How many of the stride's elements are still here.
  };

  const ShuffleDataset& dataset() const {
    return static_cast<const ShuffleDataset&>(base_dataset());
  }

  absl::Status Initialize() override {
    constexpr uint64_t kKind = DrawKind("shuffle");
    if (dataset().has_format_1()) {
      format_1_draws_.emplace(dataset().Key(context(), kKind));
    } else {
      words_ = PhiloxWords(dataset().Words(context(), kKind));
    }
    stride_bits_ = std::clamp<int>(
        std::bit_width(static_cast<uint64_t>(dataset().capacity_)) - 3, 4, 16);
    held_.emplace(model_node());
    run_limit_ = dataset().input().yields_runs() ? kMinRun : 0;
    return UnaryIterator::Initialize();
  }

  int64_t room() const {
    return input_ended_ ? 0 : dataset().capacity_ - (consumed_ - produced_);
  }

  absl::Status NoteRead(const absl::StatusOr<bool>& result) {
    input_ended_ = result.ok() && !*result;
    if (!result.ok()) errors_.push_back(input().position() - 1);
    return result.status();
  }

  // Reads from 1 to `count` results. Whenever they fill the buffer, an element
  // goes to `out`. Without that, there must be room for all.
  absl::Status Read(int64_t count, ElementRun* out = nullptr) {
    MarkIfDue(consumed_);
    if (count < kMinRun || run_limit_ == 0) {
      const absl::StatusOr<bool> result = input().GetNext(incoming_);
      if (result.value_or(false)) Keep(buffer_.Append(), consumed_++);
      return NoteRead(result);
    }
    const int64_t stride = int64_t{1} << stride_bits_;
    count = std::min({count, run_limit_, stride - consumed_ % stride});
    read_.Start(count);
    const absl::StatusOr<bool> result = input().GetRun(count, read_);
    absl::Status status;
    for (const RowBlock& block : read_.blocks()) {
      // Other rows would only be copied once more.
      run_limit_ = block.is_lasting ? stride : 0;
      status.Update(KeepAll(block, out));
    }
    read_.Start(0);
    HR_RETURN_IF_ERROR(NoteRead(result));
    return status;
  }

  absl::Status KeepAll(const RowBlock& block, ElementRun* out) {
    const int64_t size = block.size;
    const Shared* const shared = block.is_lasting && size >= kMinRun
                                     ? &shared_.emplace_back(consumed_, block)
                                     : nullptr;
    for (int64_t row = 0; row < size; ++row) {
      if (shared == nullptr) HR_RETURN_IF_ERROR(block.Get(row, incoming_));
      Keep(buffer_.Append(), consumed_++, shared);
      if (out != nullptr && room() == 0) HR_RETURN_IF_ERROR(Yield(*out));
    }
    return absl::OkStatus();
  }

  bool is_draining() const override { return input_ended_; }

  void FillAhead(int64_t count) override {
    const int64_t end = consumed_ + std::min(count, room());
    while (early_error_.ok() && !input_ended_ && consumed_ < end) {
      early_error_ = Read(end - consumed_);
    }
  }

  absl::StatusOr<bool> Next(Element& element) override {
    if (!early_error_.ok()) return std::exchange(early_error_, {});
    while (room() > 0) HR_RETURN_IF_ERROR(Read(room()));
    if (buffer_.size() == 0) return false;
    HR_RETURN_IF_ERROR(Yield([&](Slot& slot) {
      return slot.shared != nullptr ? slot.shared->rows.Get(slot.row(), element)
                                    : packer_.Unpack(slot.element, element);
    }));
    return true;
  }

  absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
    if (!early_error_.ok()) return std::exchange(early_error_, {});
    const int64_t end = run.size() + std::min(limit, int64_t{1} << 16);
    do {
      if (room() > 0) {
        HR_RETURN_IF_ERROR(
            Read(std::min(room(), end) + end - run.size() - 1, &run));
      } else if (buffer_.size() > 0) {
        HR_RETURN_IF_ERROR(Yield(run));
      } else {
        return false;
      }
    } while (run.size() < end && !run.is_full());
    return true;
  }

  // Gives the chosen slot to `take`, and removes it.
  template <typename Take>
  absl::Status Yield(Take take) {
    const size_t chosen = Choice(produced_++, buffer_.size());
    Slot& slot = buffer_[chosen];
    absl::Status status = take(slot);
    --MarkOf(slot.number).buffered;
    buffer_.Remove(chosen, /*from_front=*/!format_1_draws_);
    DropStaleMarks();
    PrefetchChoices();
    return status;
  }

  absl::Status Yield(ElementRun& run) {
    return Yield([&](Slot& slot) {
      if (slot.shared != nullptr) {
        run.Add(slot.shared->rows, {slot.row()});
        return absl::OkStatus();
      }
      HR_RETURN_IF_ERROR(packer_.Unpack(slot.element, incoming_));
      run.Add(incoming_);
      return absl::OkStatus();
    });
  }

  size_t Choice(int64_t output, size_t size) {
    if (ABSL_PREDICT_FALSE(format_1_draws_)) {
      return RandomStream::Below(format_1_draws_->At(output), size);
    }
    const uint32_t word = words_.At(output);
    return word < size ? word : word % static_cast<uint32_t>(size);
  }

  // A slot is fetched first, and later what it points to. This assumes that the
  // input does not end meanwhile. The front has moved on by each choice.
  void PrefetchChoices() {
    const size_t size = buffer_.size();
    if (size < kMinPrefetchedSlots) return;
    const auto slot = [&](int64_t ahead) {
      const size_t then = input_ended_ ? size - ahead : size + 1;
      return &buffer_[std::min(Choice(produced_ + ahead, then) + ahead,
                               size - 1)];
    };
    absl::PrefetchToLocalCache(slot(2 * kPrefetchDistance));
    const Slot& soon = *slot(kPrefetchDistance);
    if (soon.shared == nullptr) return soon.element.Prefetch();
    soon.shared->rows.Prefetch(soon.row());
  }

  // Takes `incoming_`, unless the element is `shared`.
  void Keep(Slot& slot, int64_t number, const Shared* shared = nullptr) {
    slot.number = number;
    slot.shared = shared;
    if (shared == nullptr) packer_.Pack(incoming_, slot.element);
    ++MarkOf(number).buffered;
    if (number % kWeighingInterval == 0 || number < kWeighingInterval ||
        number == dataset().capacity_ - 1) {
      Weigh(slot);
    }
  }

  // Tells the model what the buffer holds, from a sample of the elements.
  void Weigh(const Slot& slot) {
    sampled_bytes_ += sizeof(Slot) + slot.element.MemorySize();
    held_->Set(sampled_bytes_ / ++samples_ * buffer_.size());
  }

  bool StartsStride(int64_t number) const {
    return (number & ((int64_t{1} << stride_bits_) - 1)) == 0;
  }

  void MarkIfDue(int64_t number) {
    if (StartsStride(number) &&
        (marks_.empty() || marks_.back().number < number)) {
      marks_.push_back({number, input().position(), input().Save()});
    }
  }

  Mark& MarkOf(int64_t number) {
    return marks_[(number - marks_.front().number) >> stride_bits_];
  }

  void DropStaleMarks() {
    while (marks_.size() > 1 && marks_.front().buffered == 0) {
      marks_.pop_front();
      while (!shared_.empty() &&
             shared_.front().first < marks_.front().number) {
        shared_.pop_front();
      }
      errors_.erase(
          errors_.begin(),
          std::ranges::lower_bound(errors_, marks_.front().input_position));
    }
  }

  void State(Archive& archive) override {
    // The position is above 0, so Next has run and has taken a mark.
    Mark oldest = archive.restoring() ? Mark{} : marks_.front();
    int64_t input_position = input().position();
    archive.Counter("produced", produced_);
    archive.Counter("consumed", consumed_);
    archive.Field("input_ended", input_ended_);
    archive.Field("errors", errors_);
    archive.Counter("input_position", input_position);
    archive.Counter("oldest", oldest.number);
    archive.Field("mark", oldest.state);
    if (!archive.restoring()) {
      archive.Update(input().Save().refusal());
    } else if (archive.Check("counts",
                             0 <= produced_ && produced_ <= consumed_ &&
                                 consumed_ - produced_ <= dataset().capacity_ &&
                                 0 <= oldest.number &&
                                 oldest.number <= produced_ &&
                                 StartsStride(oldest.number)) &&
               archive.Update(input().Restore(oldest.state))) {
      archive.Update(Refill(oldest.number, input_position));
    }
  }

  // The number of the element in each slot, or -1 if it came before `first`.
  Ring<int64_t> ReplayChoices(int64_t first) {
    const int64_t capacity = dataset().capacity_;
    int64_t output = std::max<int64_t>(0, first - capacity + 1);
    Ring<int64_t> numbers;
    for (int64_t i = output; i < first; ++i) numbers.Append() = -1;
    for (int64_t next = first;; ++output) {
      while (next < consumed_ && next - output < capacity) {
        numbers.Append() = next++;
      }
      if (output >= produced_) return numbers;
      numbers.Remove(Choice(output, numbers.size()), !format_1_draws_);
    }
  }

  // The input is at the mark before element `first`.
  absl::Status Refill(int64_t first, int64_t end_position) {
    Ring<int64_t> numbers = ReplayChoices(first);
    std::vector<std::pair<int64_t, size_t>> wanted;
    for (size_t i = 0; i < numbers.size(); ++i) {
      wanted.emplace_back(numbers[i], i);
      buffer_.Append();
    }
    std::ranges::sort(wanted);

    const absl::Status changed = Describe(FailedPrecondition(
        "the input is not what it was when the state was saved"));
    auto next_wanted = wanted.begin();
    auto next_error = errors_.begin();
    int64_t position = input().position();
    std::vector<int64_t> positions;
    std::vector<Element> picked;
    MarkIfDue(first);
    for (int64_t number = first; number < consumed_;) {
      HR_RETURN_IF_ERROR(input().Discard(position - input().position()));
      MarkIfDue(number);
      const auto stride_wanted = next_wanted;
      positions.clear();
      do {
        for (; next_error != errors_.end() && *next_error == position;
             ++position) {
          ++next_error;
        }
        if (next_wanted != wanted.end() && next_wanted->first == number) {
          positions.push_back(position);
          ++next_wanted;
        }
        ++position;
      } while (++number < consumed_ && !StartsStride(number));
      picked.clear();
      HR_RETURN_IF_ERROR(input().Pick(positions, picked));
      if (picked.size() < positions.size()) return changed;
      for (int64_t i = 0; i < std::ssize(picked); ++i) {
        incoming_ = std::move(picked[i]);
        Keep(buffer_[stride_wanted[i].second], stride_wanted[i].first);
      }
    }
    if (next_wanted != wanted.end()) return changed;
    return input().Discard(end_position - input().position());
  }

  PhiloxWords words_;
  std::optional<RandomStream> format_1_draws_;
  int stride_bits_ = 0;
  Element incoming_;
  ElementPacker packer_;
  ElementRun read_{ElementRun::Use::kHandOver};
  int64_t run_limit_ = 0;      // How many to read at once; 0 for one by one.
  std::deque<Shared> shared_;  // None reaches across a mark.
  Ring<Slot> buffer_;
  std::optional<model::FixedBuffer> held_;
  int64_t sampled_bytes_ = 0;
  int64_t samples_ = 0;
  std::deque<Mark> marks_;
  int64_t consumed_ = 0;
  int64_t produced_ = 0;
  bool input_ended_ = false;
  absl::Status early_error_;  // What stopped FillAhead.
  // The input's positions at which it failed, from the oldest mark on.
  std::vector<int64_t> errors_;
};

std::unique_ptr<IteratorBase> ShuffleDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

// The seed generator is TensorFlow's count of iterators, which here is in the
// dataset's lineage.
HR_REGISTER_OP(
    "ShuffleDatasetV3(input_dataset: variant, buffer_size: int64, seed: int64, "
    "seed2: int64, seed_generator: resource) -> (handle: variant)")
    .AnewIf("reshuffle_each_iteration", true)
    .Traits(kRandom | kRearranges | kShuffles | kByPosition | kPerElement |
            kPassesRuns)
    .With(DatasetOp<ShuffleDataset>(SameElement));

HR_REGISTER_OP("DummySeedGenerator() -> (handle: resource)")
    .Traits(kInfallible)
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) {
      ctx.set_output(0, Tensor::Resource(nullptr));
      return absl::OkStatus();
    });

}  // namespace
}  // namespace headrace
