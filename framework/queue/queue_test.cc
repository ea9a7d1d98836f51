// The whole queue, and the marks that it and other stages keep.

#include <cstdint>
#include <memory>
#include <utility>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/queue/marker.h"
#include "headrace/framework/queue/run_input.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

constexpr int64_t kSize = 3000;
constexpr int64_t kFailure = -1;

int64_t ResultAt(int64_t position) {
  return position % 97 == 5 ? kFailure : position;
}

class NumbersDataset final : public DatasetBase {
  class Iterator final : public IndexedIterator<NumbersDataset> {
    int64_t size() const override { return kSize; }
    absl::StatusOr<bool> Next(Element& element) override {
      if (position() == kSize) return false;
      if (ResultAt(position()) == kFailure) return InvalidArgument("bad");
      element.SetScalar(position());
      return true;
    }
  };
  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP("NumbersDataset() -> (handle: variant)")
    .Traits(kMakesRuns)
    .With(DatasetOp<NumbersDataset>(
        [](InferenceContext&) -> absl::StatusOr<ElementSpec> {
          return ElementSpec{{DataType::kInt64, TensorShape()}};
        }));

struct CheckPosition final : ElementTransform {
  absl::Status Apply(int64_t position, Element& element) override {
    EXPECT_EQ(element.components[0].scalar<int64_t>(), position);
    return absl::OkStatus();
  }
};

struct CheckRun final : RunTransform {
  int64_t RunLength(int64_t) const override { return 50; }
  void ApplyToRun(Backlog& run) override { EXPECT_LE(run.span(), 50); }
};

template <typename Input>
int64_t NextOf(Input& input) {
  Element element;
  const absl::StatusOr<bool> result = input.GetNext(element);
  if (!result.ok()) return kFailure;
  return *result ? element.components[0].scalar<int64_t>() : kSize;
}

class QueueTest : public testing::Test {
 protected:
  std::unique_ptr<IteratorBase> NewIterator() {
    return IteratorBase::Create(numbers_, context_).value();
  }
  std::unique_ptr<OrderedQueue> NewQueue(OrderedQueue::Options options) {
    options.node = &model_.root().Input(1, "queue");
    options.parallelism =
        &options.node->AddParameter(model::kParallelism, 3, 0, 0);
    return OrderedQueue::Create(numbers_, context_, std::move(options)).value();
  }
  // The first result after a restore.
  int64_t After(const IteratorState& state) {
    const auto iterator = NewIterator();
    EXPECT_THAT(iterator->Restore(state), IsOk());
    return NextOf(*iterator);
  }

  // Takes all results in steps of many sizes, and saves after each step.
  void CheckAll(OrderedQueue& queue, bool in_runs) {
    for (int64_t step = 0, at = 0; at < kSize && !HasFailure(); ++step) {
      if (in_runs && step % 3 != 0) {
        ASSERT_TRUE(queue.CarryRuns());
        ElementRun run;
        const absl::StatusOr<bool> result = queue.GetRun(1 + step % 40, run);
        EXPECT_LE(run.size() + !result.ok(), 1 + step % 40);
        for (const RowBlock& block : run.blocks()) {
          for (const int64_t value : block.columns[0].values.flat<int64_t>()) {
            EXPECT_EQ(value, at++);
          }
        }
        if (!result.ok()) {
          EXPECT_EQ(ResultAt(at++), kFailure);
        }
      } else {
        EXPECT_EQ(NextOf(queue), ResultAt(at++));
      }
      EXPECT_EQ(queue.position(), at);
      EXPECT_EQ(After(queue.Save()), ResultAt(at));
    }
    EXPECT_EQ(NextOf(queue), kSize);
  }

  ThreadPool pool_{2};
  Cancellation cancellation_;
  model::Model model_{{.budgets = {.cpus = 2}}};
  const IteratorContext context_ = {.pool = &pool_,
                                    .cancellation = &cancellation_,
                                    .consumer = &model_.root()};
  const DatasetPtr numbers_ =
      InstantiateDataset({Node::Create("NumbersDataset", {}).value()}).value();
};

TEST_F(QueueTest, DeliversElementsInOrder) { CheckAll(*NewQueue({}), false); }

TEST_F(QueueTest, TransformsEachElementAtItsPosition) {
  const auto queue = NewQueue({.make_transform = [](const IteratorContext&) {
    return std::make_unique<CheckPosition>();
  }});
  EXPECT_FALSE(queue->CarryRuns());
  CheckAll(*queue, false);
}

TEST_F(QueueTest, CarriesRuns) {
  const auto queue = NewQueue({});
  ASSERT_TRUE(queue->CarryRuns());
  CheckAll(*queue, true);
}

TEST_F(QueueTest, TransformsRuns) {
  CheckAll(*NewQueue({.make_transform =
                          [](const IteratorContext&) {
                            return std::make_unique<CheckRun>();
                          }}),
           true);
}

TEST_F(QueueTest, AnUnorderedOneRefusesToBeSavedOnceItHasStarted) {
  const auto queue = NewQueue({.ordered = false});
  EXPECT_THAT(queue->Save().refusal(), IsOk());
  NextOf(*queue);
  EXPECT_FALSE(queue->Save().refusal().ok());
}

TEST_F(QueueTest, StaysIdleDuringARestore) {
  const auto queue = NewQueue({});
  const RestoreScope restoring;
  ASSERT_THAT(queue->Discard(7), IsOk());
  EXPECT_EQ(NextOf(*queue), 7);
  EXPECT_FALSE(queue->started());
}

TEST_F(QueueTest, CancellationIsNoEnd) {
  const auto queue = NewQueue({});
  cancellation_.Cancel();
  Element element;
  EXPECT_TRUE(absl::IsCancelled(queue->GetNext(element).status()));
}

TEST_F(QueueTest, AMarkIsTheStateAtEveryPosition) {
  const auto input = NewIterator();
  Marker marker;
  for (int64_t at = 0; at < 200; ++at) {
    const IteratorState mark = marker.Mark(*input);
    EXPECT_EQ(After(mark), NextOf(*input));
  }
}

TEST_F(QueueTest, WhatAnInputHoldsIsNoPartOfItsState) {
  RunInput input;
  ASSERT_THAT(input.Open(numbers_, context_), IsOk());
  ASSERT_TRUE(input.Fill(100));
  EXPECT_EQ(input.held().span(), 6);  // It ends with the error.
  EXPECT_EQ(input.held().TakeBlock(2).size, 2);
  EXPECT_EQ(After(input.Save()), 2);
  ASSERT_THAT(input.Discard(10), IsOk());
  EXPECT_EQ(input.position(), 12);
  // After a discard, runs start short.
  ASSERT_TRUE(input.Fill(100));
  EXPECT_EQ(input.held().span(), 1);
  EXPECT_EQ(NextOf(input), 12);
}

}  // namespace
}  // namespace headrace
