// What the pass `auto_cache` keeps of a dataset, from one iterator to the next.

#ifndef HEADRACE_KERNELS_DATA_RUNTIME_SHELF_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_SHELF_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/framework/element.h"
#include "headrace/framework/iterator_state.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/tensor_spec.h"
#include "headrace/framework/variant.h"
#include "headrace/kernels/data/checkpoint/source.h"
#include "headrace/kernels/data/checkpoint/source_record.h"
#include "headrace/kernels/data/result_store.h"

namespace headrace {

// One whole pass over a dataset, in which nothing failed. Once it is finished,
// any thread may read it.
class KeptPass {
 public:
  explicit KeptPass(const ElementSpec& spec) : results_(spec) {}
  KeptPass(const KeptPass&) = delete;
  KeptPass& operator=(const KeptPass&) = delete;
  ~KeptPass();

  // What all the passes of this process hold.
  static int64_t BytesOfAll();

  // Whether AddState is due before the next element.
  bool wants_state() const { return results_.size() % kStateInterval == 0; }
  void AddState(IteratorState state) { states_.push_back(std::move(state)); }
  void Add(Element& element);
  // `sources` is a record for kShelf that has not failed.
  void Finish(IteratorState end, const SourceRecord& sources);

  // How much each IsCurrent will read.
  int64_t SourceBytes() const;

  const ResultStore& results() const { return results_; }
  const std::vector<Source>& sources() const { return sources_; }
  // The state that the dataset's iterator would have.
  IteratorState StateAt(int64_t position, bool has_ended) const;

  // Whether every file is as it was read.
  bool IsCurrent() const;

 private:
  static constexpr int64_t kStateInterval = 16;

  ResultStore results_;
  int64_t counted_bytes_ = 0;
  std::vector<IteratorState> states_;
  IteratorState end_;
  std::vector<Source> sources_;
  uint64_t contents_ = 0;  // A hash of theirs.
};

// Holds at most one pass. Thread-safe.
class ResultShelf final : public VariantValue {
 public:
  static Variant New() { return std::make_shared<ResultShelf>(); }

  std::string_view type_name() const override { return "shelf"; }
  std::optional<std::string> Identity() const override { return ""; }

  std::shared_ptr<const KeptPass> pass() const;
  // Null lets go of the one that it has.
  void Keep(std::shared_ptr<const KeptPass> pass) const;

  // A pass for the caller to fill, unless another caller is filling one, or one
  // has been refused under at least this limit.
  std::shared_ptr<KeptPass> Begin(const ElementSpec& spec,
                                  int64_t max_bytes) const;
  void Refuse(int64_t max_bytes) const;
  bool HasRefused(int64_t max_bytes) const {
    return refused_under_ >= max_bytes;
  }

 private:
  mutable std::atomic<int64_t> refused_under_ = 0;
  mutable Mutex mu_;
  mutable std::shared_ptr<const KeptPass> pass_ ABSL_GUARDED_BY(mu_);
  mutable std::weak_ptr<const KeptPass> filling_ ABSL_GUARDED_BY(mu_);
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_SHELF_H_
