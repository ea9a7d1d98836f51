// Iterators: the running form of datasets.

#ifndef HEADRACE_FRAMEWORK_ITERATOR_H_
#define HEADRACE_FRAMEWORK_ITERATOR_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/status/statusor.h"
#include "headrace/framework/cancellation.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/element.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/iterator_state.h"
#include "headrace/framework/model/node.h"
#include "headrace/framework/random.h"

namespace headrace {

class ElementRun;
class LaneLedger;
class LatencyStats;
class MixtureLedger;
class Outages;
class SourceLog;
class ThreadPool;

// Iterators are nested no deeper than this, which bounds their use of the
// stack.
inline constexpr int kMaxPipelineDepth = 2000;

// Where an iterator stands in its pipeline. What it points to outlives the
// iterator.
class IteratorContext {
 public:
  ThreadPool* pool = nullptr;
  const Cancellation* cancellation = nullptr;
  // The consumer's node in the performance model, and which input this is.
  model::Node* consumer = nullptr;
  int slot = 0;
  // What enclosing repeats and functions contribute to random draws.
  RandomState random;
  int depth = 0;
  // The number of queues between here and the end of the pipeline. Tasks of
  // later stages, which have fewer, go first.
  int order = 0;
  // The most threads that one piece of work may be split over; 0 for any.
  int intra_op_parallelism = 0;
  LatencyStats* latencies = nullptr;  // May be null.
  SourceLog* sources = nullptr;       // May be null.
  LaneLedger* lanes = nullptr;        // May be null.
  Outages* outages = nullptr;         // May be null.
  MixtureLedger* mixtures = nullptr;  // May be null.
  // Counts the passes over the source of a mixture that this is, or is the
  // first input of. May be null.
  model::Figure* epochs = nullptr;
  int lanes_here = 1;  // How many lanes of this process run the stage.
  // Tells apart the iterators of a pipeline, except those that have the same
  // elements in the same positions. It is the same after a restore.
  uint64_t place = 0;
  // Set when any stage of the pipeline first yields an error. May be null.
  std::atomic<bool>* any_failed = nullptr;
  // Whether states are laid out as in format 1, where a fused stage had its
  // own.
  bool has_layout_1 = false;
};

// The random state of the stage `node`, if its iterator has `context`.
RandomState StageRandom(const Node& node, const IteratorContext& context);

// Whether reading more of it than is needed goes unnoticed. It could hold a
// result back for an element that does not come, or bring effects forward.
inline bool MayBeReadAhead(const DatasetBase& dataset) {
  return !dataset.Involves(kBlocking | kSideEffect);
}

// Whether IteratorBase::Save took `state` after the iterator had ended.
bool HasEnded(const IteratorState& state);

// Yields a sequence of results, each an element or an error. An error takes the
// place of what failed, and the next call goes on after it.
//
// An iterator has one caller at a time, and no lock. A subclass states its next
// result and its state. This class adds timing, cancellation and counting.
class IteratorBase {
 public:
  static absl::StatusOr<std::unique_ptr<IteratorBase>> Create(
      DatasetPtr dataset, const IteratorContext& context);

  IteratorBase(const IteratorBase&) = delete;
  IteratorBase& operator=(const IteratorBase&) = delete;
  virtual ~IteratorBase();

  // Overwrites `element` and returns true, or returns false at the end and ever
  // after. The caller supplies the element so that its storage is reused.
  absl::StatusOr<bool> GetNext(Element& element) {
    if (ABSL_PREDICT_FALSE(--until_timed_ < 0 || cancelled())) {
      return TimedNext(element);
    }
    absl::StatusOr<bool> result = Next(element);
    Count(result);
    return result;
  }

  // Appends up to `limit` elements to `run`, and returns false if it has met
  // the end. An error is one more result, which follows the elements that were
  // appended and keeps within the limit. Without either it appends at least
  // one.
  //
  // It may wait for all of them. So ask for more than are needed only if the
  // input MayBeReadAhead.
  absl::StatusOr<bool> GetRun(int64_t limit, ElementRun& run);

  // Drops up to `count` results, errors included, as cheaply as it can. This is
  // for getting back to a position; it fails only if that is not possible.
  absl::Status Discard(int64_t count);

  // Appends the elements at `positions`, which ascend from position(), and
  // discards the results between them. It appends fewer only at the end. This
  // is for filling a buffer again, and fails if one of them is an error.
  absl::Status Pick(absl::Span<const int64_t> positions,
                    std::vector<Element>& picked);

  // How many results have been returned or discarded.
  int64_t position() const { return position_; }

  // Cheap enough to call for every few elements. See IteratorState::refusal.
  virtual IteratorState Save();
  // Only for an iterator that has not been used.
  virtual absl::Status Restore(const IteratorState& state);

  const IteratorContext& context() const { return context_; }
  // This stage's own random state. Use `.At(position)` for an element's.
  const RandomState& random() const { return random_; }
  // The context in which to create the iterator of input `slot`. The inner
  // iterators of an op that makes many all share one slot.
  IteratorContext InputContext(int slot = 0) const;
  bool cancelled() const { return context_.cancellation->cancelled(); }

 protected:
  IteratorBase() = default;

  // Creates the inputs' iterators, but does no work: Restore may come next.
  virtual absl::Status Initialize() { return absl::OkStatus(); }
  // As GetNext. It sets both the components and the origin, and is not called
  // again once it has returned false.
  virtual absl::StatusOr<bool> Next(Element& element) = 0;
  // As GetRun. By default it gathers what Next yields. An op that overrides it
  // has the trait kMakesRuns or kPassesRuns.
  virtual absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run);
  // As Discard, returning how many were dropped. By default it calls Next.
  virtual absl::StatusOr<int64_t> Skip(int64_t count);
  // As Pick. By default it reads one element at a time. An override hands all
  // positions to its input, so that a parallel stage can work on several, and
  // calls set_position.
  virtual absl::Status PickAll(absl::Span<const int64_t> positions,
                               std::vector<Element>& picked);
  // Saves or restores whatever Next changes.
  virtual void State(Archive& archive) = 0;

  // Whether this is a restore that goes over results of which none was an
  // error. Then Skip need not look at them, even if errors would change how it
  // counts.
  bool KnowsOfNoErrors() const;

  const DatasetBase& base_dataset() const { return *dataset_; }
  // Adds the name of the op to an error of this stage's own.
  absl::Status Describe(const absl::Status& status) const;

  // This stage's node in the performance model.
  model::Node& model_node() const { return *model_node_; }
  // Declares a parameter of the stage. The result lasts as long as the
  // pipeline, and its value() may be read on any thread. The tuner sets those
  // that control the stage's queue (see OrderedQueue::Options).
  const model::Parameter& AddConstantParameter(std::string_view name,
                                               int64_t value) const {
    return model_node_->AddParameter(name, std::max<int64_t>(value, 0), 0, 0);
  }
  // The same, unless `value` is kAutoTune.
  const model::Parameter& AddTunableParameter(std::string_view name,
                                              int64_t value, int64_t min,
                                              int64_t max) const {
    return model_node_->AddParameter(name, value, min, max);
  }

  // For a subclass that overrides Restore.
  void set_position(int64_t position) { position_ = reported_ = position; }

 private:
  void Count(const absl::StatusOr<bool>& result) {
    if (ABSL_PREDICT_TRUE(result.ok() && *result)) {
      ++position_;
    } else if (!result.ok()) {
      ++position_;
      NoteError();
    } else {
      End();
    }
  }
  void NoteError() const;
  void End();
  void PublishCount();
  absl::StatusOr<bool> TimedNext(Element& element);
  // Times and counts a call that is due for that.
  template <typename Call>
  absl::StatusOr<bool> Timed(Call call);

  int64_t position_ = 0;
  int until_timed_ = 0;
  bool ended_ = false;
  IteratorContext context_;
  RandomState random_;
  DatasetPtr dataset_;

  model::Node* model_node_ = nullptr;
  int64_t reported_ = 0;  // The position that the model knows of.
  int64_t last_timed_ = 0;
  int interval_ = 1;  // How many calls the next timed one stands for.

  IteratorState saved_;
  int64_t saved_position_ = 0;
};

// The base of an iterator over a `Dataset`, which is the op's own class.
template <typename Dataset>
class DatasetIterator : public IteratorBase {
 protected:
  const Dataset& dataset() const {
    return static_cast<const Dataset&>(base_dataset());
  }
};

// For a source that computes result i from i alone, which is position().
template <typename Dataset>
class IndexedIterator : public DatasetIterator<Dataset> {
 protected:
  void State(Archive& archive) override {
    archive.Check("position", this->position() <= size());
  }

 private:
  virtual int64_t size() const = 0;

  absl::StatusOr<int64_t> Skip(int64_t count) final {
    return std::min(count, size() - this->position());
  }
};

// For an op that reads its one input once. Its state includes the input's.
template <typename Dataset>
class UnaryIterator : public DatasetIterator<Dataset> {
 protected:
  absl::Status Initialize() override { return OpenInput(this->InputContext()); }
  void State(Archive& archive) override { archive.Input(*input_); }

  absl::Status OpenInput(const IteratorContext& context) {
    HR_ASSIGN_OR_RETURN(input_, IteratorBase::Create(
                                    this->base_dataset().inputs()[0], context));
    return absl::OkStatus();
  }
  IteratorBase& input() { return *input_; }

 private:
  std::unique_ptr<IteratorBase> input_;
};

// For an op whose result i depends on nothing but result i of its input. It has
// no state of its own, and does no work for results that are discarded.
template <typename Dataset>
class OneToOneIterator : public UnaryIterator<Dataset> {
 public:
  IteratorState Save() final { return this->input().Save(); }
  absl::Status Restore(const IteratorState& state) final {
    HR_RETURN_IF_ERROR(this->input().Restore(state));
    this->set_position(this->input().position());
    return absl::OkStatus();
  }

 protected:
  absl::StatusOr<int64_t> Skip(int64_t count) final {
    HR_RETURN_IF_ERROR(this->input().Discard(count));
    return this->input().position() - this->position();
  }
  absl::Status PickAll(absl::Span<const int64_t> positions,
                       std::vector<Element>& picked) override {
    if (!this->base_dataset().node().op().Is(kPassThrough)) {
      return IteratorBase::PickAll(positions, picked);
    }
    return PickFromInput(positions, picked);
  }
  absl::Status PickFromInput(absl::Span<const int64_t> positions,
                             std::vector<Element>& picked) {
    HR_RETURN_IF_ERROR(this->input().Pick(positions, picked));
    this->set_position(this->input().position());
    return absl::OkStatus();
  }
};

// For an op whose state is too large to take often, such as a table of all that
// it has seen. It is restored by running it again from its start.
template <typename Base>
class Replayed : public Base {
 public:
  IteratorState Save() final {
    // A second run gives the same results only if the input could be resumed.
    IteratorState input = this->input().Save();
    return input.refusal().ok() ? IteratorState{nullptr, this->position()}
                                : input;
  }

 private:
  void State(Archive& archive) final { archive.Check("no state", false); }
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ITERATOR_H_
