// The tuner, the budgets and the report on running pipelines.

#include <atomic>
#include <chrono>
#include <thread>

#include "absl/strings/escaping.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/model/memory_account.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/framework/proto/dataset_options.pb.h"
#include "headrace/framework/report/report.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

void Nap() {
  const BlockingScope blocking;
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

// As a vendoring project would write it: a queue whose calls each wait.
class NappingDataset final : public DatasetBase {
  struct Transform final : ElementTransform {
    absl::Status Apply(int64_t, Element&) override {
      Nap();
      return absl::OkStatus();
    }
  };
  class Iterator final : public QueueIterator<NappingDataset> {
    absl::Status Initialize() override {
      AddConstantParameter("answer", 42);
      return OpenQueue(
          {.make_transform =
               [](const IteratorContext&) {
                 return std::make_unique<Transform>();
               },
           .transform_blocks = true,
           .parallelism = &AddTunableParameter(
               model::kParallelism, dataset().attr("calls").i(), 1, 24)});
    }
  };
  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP("NappingDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("calls: int = -1")
    .Traits(kAsync | kOneToOne)
    .With(DatasetOp<NappingDataset>(SameElement));

constexpr char kEndless[] = "range(1000000) | repeat(-1)";

std::unique_ptr<Pipeline> Start(const std::string& text,
                                const proto::Options& options = {}) {
  const std::string escaped = absl::CHexEscape(options.SerializeAsString());
  static ThreadPool* const pool = new ThreadPool(2);
  return Pipeline::Create(MakeDataset(text + "| options(serialized_options=\"" +
                                      escaped + "\")")
                              .value(),
                          {.pool = pool})
      .value();
}

// Reads until `done` holds. The limit only keeps a failure from hanging.
bool ReadUntil(Pipeline& pipeline, absl::FunctionRef<bool()> done) {
  const auto limit =
      std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!done() && std::chrono::steady_clock::now() < limit)
    ReadResults(pipeline, 20);
  return done();
}

int64_t LastValue(const Pipeline& pipeline) {
  return pipeline.TunedValues().back().second;
}

TEST(Autotune, EveryAlgorithmWidensAWaitingStage) {
  for (int algorithm = 0; algorithm <= proto::AutotuneAlgorithm_MAX;
       ++algorithm) {
    proto::Options options;
    options.mutable_autotune_options()->set_autotune_algorithm(
        static_cast<proto::AutotuneAlgorithm>(algorithm));
    const auto pipeline = Start(std::string(kEndless) + "| napping()", options);
    EXPECT_TRUE(ReadUntil(*pipeline, [&] { return LastValue(*pipeline) > 4; }))
        << algorithm;
  }
}

TEST(Autotune, OptionsSetTheStartAndTheLeast) {
  proto::Options options;
  options.mutable_autotune_options()->set_enabled(false);
  options.mutable_autotune_options()->set_initial_parallelism(3);
  auto pipeline = Start(std::string(kEndless) + "| napping()", options);
  ReadResults(*pipeline, 60);
  EXPECT_EQ(LastValue(*pipeline), 3);
  options.mutable_autotune_options()->set_min_parallelism(5);
  EXPECT_EQ(LastValue(*Start("range(9) | napping()", options)), 5);
}

TEST(Autotune, TheGradientDescentPassReachesTheTuner) {
  proto::Options options;
  proto::PassChoice& pass =
      *options.mutable_optimization_options()->add_passes();
  pass.set_name("enable_gradient_descent");
  const auto algorithm = [&](bool enabled) {
    pass.set_enabled(enabled);
    return Start("range(9) | napping() | model()", options)
        ->Report()
        .algorithm();
  };
  EXPECT_EQ(algorithm(false), "HILL_CLIMB");
  EXPECT_EQ(algorithm(true), "GRADIENT_DESCENT");
}

TEST(Autotune, TheLegacyTunerSizesAPrefetchUnlessItsPassIsOn) {
  proto::Options options;
  proto::PassChoice& pass =
      *options.mutable_optimization_options()->add_passes();
  pass.set_name("disable_prefetch_legacy_autotune");
  const std::string text =
      std::string(kEndless) + "| napping(calls=1) | prefetch(-1)";
  const auto pipeline = Start(text, options);
  EXPECT_TRUE(ReadUntil(*pipeline, [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
    return !pipeline->TunedValues().empty() && LastValue(*pipeline) >= 4;
  }));
  EXPECT_EQ(pipeline->Report().snapshot().stages(0).buffer_size(), -1);
  EXPECT_GE(Start(text)->Report().snapshot().stages(0).buffer_size(), 0);
}

TEST(Autotune, SlackDelaysReadsByAPartOfTheTimeInTheBuffer) {
  proto::Options options;
  options.set_slack(true);
  const auto pipeline =
      Start("range(9) | napping(calls=1) | prefetch(1)", options);
  ReadResults(*pipeline, 1);
  const auto is_full = [&] {
    return pipeline->Report().stages(0).elements() >= 2;
  };
  while (!is_full()) Nap();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const int64_t start = NowNanos();
  ReadResults(*pipeline, 2);
  // A sleep is never short, so this bound cannot fail on a busy machine.
  EXPECT_GE(NowNanos() - start, 38'000'000);
}

TEST(Budgets, HoldForEveryBufferAndAdmitALargerElement) {
  constexpr int64_t kElement = 1 << 20;
  const std::string big = "fn(x) { Fill([131072], x) }";
  for (const std::string& stages :
       {"parallel_map(" + big + ") | prefetch(-1)",
        "parallel_interleave(fn(x) { range(9) | map(" + big + ") }, 16)"}) {
    for (int64_t budget : {6 * kElement, int64_t{1}}) {
      proto::Options options;
      options.mutable_autotune_options()->set_ram_budget(budget);
      const auto pipeline =
          Start("range(90) | " + stages + "| take(60)", options);
      Element element;
      int count = 0;
      for (; pipeline->Next(element).value(); ++count) Nap();
      EXPECT_EQ(count, 60);
      // Beyond the budget: the element that each queue's consumer waits for.
      EXPECT_LE(pipeline->Report().peak_buffered_bytes(),
                budget + 3.1 * kElement)
          << stages;
    }
  }
}

TEST(Budgets, HoldWhenElementsGrowAndCountInputs) {
  constexpr int64_t kBudget = 8 << 20;
  proto::Options options;
  options.mutable_autotune_options()->set_ram_budget(kBudget);
  const auto growing = Start(R"(range(3300) | parallel_map(fn(x) {
      Fill(Pack({SelectV2(Less(x, 3000), 1, 65536)}), x) }))",
                             options);
  Element element;
  int64_t count = 0;
  for (; growing->Next(element).value(); ++count)
    ASSERT_EQ(element.components[0].flat<int64_t>().back(), count);
  EXPECT_EQ(count, 3300);
  EXPECT_LE(growing->Report().peak_buffered_bytes(), 2 * kBudget);

  const auto shrinking = Start(
      R"(range(40) | map(fn(x) { Fill([131072], x) }, force_synchronous=true)
      | parallel_map(fn(x) { Max(x, 0) }))",
      options);
  ReadResults(*shrinking);
  EXPECT_GE(shrinking->Report().peak_buffered_bytes(), 1 << 20);
}

TEST(Report, StopsAtTheEndAndHasFewParameters) {
  const auto pipeline =
      Start("range(50) | flat_map(fn(x) { range(2) | prefetch(AddV2(x, 1)) })");
  EXPECT_EQ(ReadResults(*pipeline).size(), 100);
  const double seconds = pipeline->Report().seconds();
  Nap();
  EXPECT_EQ(pipeline->Report().seconds(), seconds);
  EXPECT_LE(pipeline->Report().snapshot().parameters_size(), 10);
}

TEST(Budgets, CountWhatTheUserSizedAndGetItBack) {
  const model::MemoryAccount& process = model::MemoryAccount::Process();
  const int64_t before = process.fixed() + process.charged();
  auto pipeline = Start(
      R"(range(200) | map(fn(x) { Fill([1000], x) }) | cache("") | shuffle(100) | prefetch(5))");
  ReadResults(*pipeline, 1);
  const proto::Report report = pipeline->Report();
  EXPECT_NEAR(report.stages(1).buffered_bytes(), 800'000, 80'000);
  EXPECT_GT(report.stages(2).buffered_bytes(), 400'000);
  EXPECT_GT(process.fixed(), before + 1'200'000);
  pipeline.reset();
  EXPECT_EQ(process.fixed() + process.charged(), before);
}

TEST(Report, NamesTheBottleneckInEveryForm) {
  const auto pipeline = Start(R"(range(99) | map(fn(x) { Neg(x) }, name="quick")
      | napping(calls=1, name="<b>\"slow\xff") | batch(4))");
  EXPECT_EQ(pipeline->Report().bottleneck(), "");
  ReadResults(*pipeline, 20);
  const proto::Report report = pipeline->Report();
  EXPECT_EQ(report.elements(), 20);
  EXPECT_EQ(report.bottleneck(), R"(<b>\"slow\xff)");
  EXPECT_EQ(report.limited_by(), "stage");
  EXPECT_THAT(ReportAsText(report), HasSubstr("runs 1 at once, which allows"));
  EXPECT_THAT(ReportAsText(report), HasSubstr("answer 42"));
  EXPECT_THAT(ReportAsJson(report), HasSubstr(R"("limited_by":"stage")"));
  EXPECT_THAT(ReportAsHtml(report), HasSubstr("&lt;b&gt;"));
  EXPECT_THAT(ReportAsHtml(report), Not(HasSubstr("<b>")));
  EXPECT_THAT(ReportAsTrace(report), HasSubstr(R"(<b>\u005c\u0022slow)"));
}

// Chiefly for the thread sanitizer.
TEST(Lifetime, IteratorsComeAndGoWhileTheyAreTunedAndWatched) {
  std::atomic<int64_t> total{0};
  const auto churn = [&](int round) {
    const auto pipeline = Start(R"(range(1000) | parallel_interleave(fn(x) {
        range(5000) | parallel_map(fn(x) { Neg(x) }) | prefetch(-1) }, 3)
        | batch(50) | napping() | prefetch(-1))");
    std::thread watcher([&] { pipeline->Report(); });
    total += std::ssize(ReadResults(*pipeline, 4 * round));
    watcher.join();
  };
  std::vector<std::thread> threads;
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&] {
      for (int round = 0; round < 10; ++round) churn(round);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(total, 3 * 4 * 45);
}

TEST(Inline, KeepsResultsAndPositions) {
  const DatasetPtr dataset = MakeDataset(
                                 "range(60000) | parallel_map(fn(x) { x }) | "
                                 "prefetch(2) | prefetch(-1)")
                                 .value();
  auto pipeline = Pipeline::Create(dataset, {.rewrite = false}).value();
  Element element;
  for (int64_t i = 0; i < 60000; ++i) {
    if (i % 19001 == 19000) {
      const PipelinePosition saved = pipeline->Save().value();
      pipeline =
          Pipeline::Create(dataset, {.rewrite = false, .position = &saved})
              .value();
    }
    ASSERT_TRUE(pipeline->Next(element).value());
    ASSERT_EQ(element.components[0].scalar<int64_t>(), i);
  }
  EXPECT_FALSE(pipeline->Next(element).value());
}

}  // namespace
}  // namespace headrace
