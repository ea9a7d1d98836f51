#include "headrace/framework/cancellation.h"

#include <thread>

#include "gtest/gtest.h"

namespace headrace {
namespace {

// The time of the last poll is kept by thread, so each test takes a new one.
template <typename Body>
void OnNewThread(Body body) {
  std::thread(body).join();
}

TEST(Cancellation, ALackOfMemoryEndsTheWholeTree) {
  const Cancellation root;
  const Cancellation child(&root);
  const Cancellation sibling(&root);
  child.RanOutOfMemory();
  EXPECT_TRUE(absl::IsResourceExhausted(sibling.Check()));
}

TEST(Cancellation, ReachesDescendantsOnly) {
  Cancellation root;
  Cancellation child(&root);
  const Cancellation sibling(&root);
  const Cancellation grandchild(&child);
  EXPECT_TRUE(grandchild.Check().ok());
  child.Cancel();
  EXPECT_TRUE(absl::IsCancelled(grandchild.Check()));
  EXPECT_FALSE(root.cancelled());
  EXPECT_FALSE(sibling.cancelled());
}

TEST(Cancellation, AnInterruptionCancelsTheWholeTree) {
  const Cancellation root;
  const Cancellation child(&root);
  const Cancellation sibling(&root);
  OnNewThread([&] {
    const InterruptScope scope([] { return true; });
    EXPECT_TRUE(absl::IsCancelled(child.Check()));
  });
  EXPECT_TRUE(sibling.cancelled());
}

TEST(InterruptScope, HoldsOnlyForItsThreadAndLifetime) {
  OnNewThread([] {
    {
      const InterruptScope scope([] { return true; });
      OnNewThread([] { EXPECT_FALSE(ThreadInterrupted()); });
    }
    EXPECT_FALSE(ThreadInterrupted());
    const InterruptScope outer([] { return true; });
    {
      const InterruptScope inner([] { return false; });
    }
    EXPECT_TRUE(ThreadInterrupted());
  });
}

TEST(InterruptScope, PollsRarely) {
  static int polls = 0;
  OnNewThread([] {
    const InterruptScope scope([] { return ++polls < 0; });
    for (int i = 0; i < 1000; ++i) ThreadInterrupted();
  });
  EXPECT_GT(polls, 0);
  EXPECT_LT(polls, 500);
}

}  // namespace
}  // namespace headrace
