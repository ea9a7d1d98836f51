#include "headrace/cc/dataset.h"

#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/strings/str_join.h"
#include "headrace/cc/ops.h"
#include "headrace/cc/testing.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace::data {
namespace {

using ::testing::HasSubstr;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

absl::Status FirstStatus(const Dataset& dataset) {
  HR_ASSIGN_OR_RETURN(Iterator iterator, dataset.MakeIterator());
  Element element;
  return iterator.Next(element).status();
}

TEST(Builder, DividesAmongRanksAndResumesOnOthers) {
  const Dataset rows = Dataset::Range(10);
  EXPECT_EQ(Results(rows.Batch(4).ForRank(1, 2)), "[4,5,6,7] [9]");
  EXPECT_THAT(rows.ForRank(0, 2, /*lanes=*/3).status().message(),
              HasSubstr("multiple of 2"));
  std::vector<std::string> states;
  Element element;
  for (int rank = 0; rank < 2; ++rank) {
    HR_ASSERT_OK_AND_ASSIGN(Iterator share,
                            rows.ForRank(rank, 2).MakeIterator());
    ASSERT_TRUE(share.Next(element).value());
    states.push_back(share.Save().value());
  }
  HR_ASSERT_OK_AND_ASSIGN(Iterator whole,
                          rows.ForRank(0, 1, /*lanes=*/2).MakeIterator());
  ASSERT_TRUE(whole.Restore(states).ok());
  ASSERT_TRUE(whole.Next(element).value());
  EXPECT_EQ(element.components[0].scalar<int64_t>(), 2);
}

TEST(Builder, RanksThatEachBuildAnUnseededCacheStayApart) {
  std::set<int64_t> seen;
  for (int rank = 0; rank < 2; ++rank) {
    HR_ASSERT_OK_AND_ASSIGN(Iterator share, Dataset::Range(100)
                                                .Shuffle(100)
                                                .Cache()
                                                .Take(100)
                                                .ForRank(rank, 2)
                                                .MakeIterator());
    for (Element element; share.Next(element).value();) {
      EXPECT_TRUE(seen.insert(element.components[0].scalar<int64_t>()).second);
    }
  }
  EXPECT_EQ(seen.size(), 100);
}

TEST(Builder, ChecksFilesUnlessToldNotTo) {
  const Dataset lines = Dataset::TextLines(File("changing", "a\nb\n"));
  HR_ASSERT_OK_AND_ASSIGN(Iterator iterator, lines.MakeIterator());
  Element element;
  ASSERT_TRUE(iterator.Next(element).value());
  const std::string state = iterator.Save().value();
  File("changing", "a\nb\nc\n");
  EXPECT_FALSE(iterator.Restore(state, {}).ok());
  EXPECT_FALSE(iterator.Restore(std::vector{state}, {}).ok());
  EXPECT_TRUE(iterator.Restore(state, /*check_files=*/false).ok());
}

TEST(Builder, MixesPacksAndResumesWithOtherWeights) {
  const auto twice = [](const Value& x) { return Stack({x, x}); };
  const auto length = [](const Value& x) { return Apply("Size", {x}); };
  const auto job = [&](double weight) {
    return Dataset::Mix({{"a", Dataset::Range(1, 5).Map(twice)},
                         {"b", Dataset::Range(11, 13).Map(twice)}},
                        {{"a", 1}, {"b", weight}}, {.size = length});
  };
  EXPECT_EQ(Results(job(1).Take(2).Pack({3}, {.padding = {-1}})),
            "([1,1,11],[1,1,2],[0,1,0]) ([11,-1,-1],[1,0,0],[0,0,0])");
  EXPECT_EQ(Results(job(1).BatchBySize(length, 8)),
            "[[1,1],[11,11],[2,2],[12,12]] [[3,3],[4,4]]");
  HR_ASSERT_OK_AND_ASSIGN(Iterator before, job(1).MakeIterator());
  HR_ASSERT_OK_AND_ASSIGN(Iterator after, job(0).MakeIterator());
  Element element;
  ASSERT_TRUE(before.Next(element).value());
  const std::vector<std::string> states = {before.Save().value()};
  EXPECT_THAT(after.Restore(states).message(), HasSubstr("weights"));
  ASSERT_TRUE(after.Restore(states, {.weights = true}).ok());
  ASSERT_TRUE(after.Next(element).value());
  EXPECT_EQ(SummarizeValues(element.components[0]), "[2,2]");
}

TEST(Builder, ComposesOps) {
  EXPECT_EQ(Results(Dataset::Range(9)
                        .Map([](const Value& x) { return x * 3 + 1; })
                        .Filter([](const Value& x) { return x % 2 == 0; })
                        .Batch(3)),
            "[4,10,16] [22]");
  EXPECT_EQ(
      Results(Dataset::Zip({Dataset::Range(3), Dataset::Range(5, 9).Skip(1)})
                  .Map(
                      [](const Value& x, const Value& y) -> Values {
                        return {Cast(y, DataType::kFloat32) / 2, Stack({x, y})};
                      },
                      kAutoTune)
                  .Take(2)),
      "(3,[0,6]) (3.5,[1,7])");
}

TEST(Builder, CapturesOuterValuesInNestedFunctions) {
  const auto inner = [](const Value& n) {
    return Dataset::Range(n).Map([&](const Value& i) { return n * 10 + i; });
  };
  EXPECT_EQ(Results(Dataset::Range(4).FlatMap(inner)), "10 20 21 30 31 32");
  EXPECT_EQ(Results(Dataset::Range(2, 4).Interleave(inner, 2, 1, 2)),
            "20 30 21 31 32");
}

TEST(Builder, RunsPlainLambdas) {
  EXPECT_EQ(
      Results(Dataset::Range(5)
                  .Filter([](int64_t x) { return x != 2; })
                  .Map([](int64_t x) { return std::string(x, 'a'); })
                  .Map([](std::string_view s) { return s.size() * 0.5; })),
      "0 0.5 1.5 2");
}

TEST(Builder, ChecksWhatLambdasTakeAndReturn) {
  EXPECT_THAT(Dataset::Range(5).Map([](float x) { return x; }).status(),
              FailsWith(kInvalid, "is a scalar float32, not int64[]"));
  const TensorFunction echo = [](absl::Span<const Tensor> tensors) {
    return std::vector(tensors.begin(), tensors.end());
  };
  const auto declare = [&](TensorShape shape) {
    return Dataset::Range(2).Batch(2).Map([&](const Value& x) {
      return CallLambda(echo, {x}, {{DataType::kInt64, shape}});
    });
  };
  EXPECT_EQ(Results(declare({2})), "[0,1]");
  EXPECT_THAT(FirstStatus(declare({3})), FailsWith(kInvalid, "not int64[3]"));
}

TEST(Builder, LambdasFailOneElementAtATime) {
  const Dataset numbers =
      Dataset::FromTensorSlices({Value::Strings({"1", "x", "3"})});
  const auto throws = [](const std::string& text) { return std::stoi(text); };
  const auto returns = [](std::string_view text) -> absl::StatusOr<int> {
    if (text == "x") return absl::UnknownError("no number");
    return text[0] - '0';
  };
  for (const Dataset& dataset :
       {numbers.Map(throws), numbers.Map(throws, 2), numbers.Map(returns)}) {
    HR_ASSERT_OK_AND_ASSIGN(Iterator iterator, dataset.MakeIterator());
    Element element;
    EXPECT_THAT(iterator.Next(element), IsOk());
    EXPECT_THAT(iterator.Next(element),
                FailsWith(absl::StatusCode::kUnknown, "Lambda"));
    ASSERT_TRUE(iterator.Next(element).value());
    EXPECT_EQ(element.components[0].scalar<int32_t>(), 3);
  }
}

TEST(Builder, ScalarLambdasCheckAnUnknownRankPerElement) {
  const TensorFunction echo = [](absl::Span<const Tensor> tensors) {
    return std::vector(tensors.begin(), tensors.end());
  };
  const auto negate = [&](const Dataset& dataset) {
    return dataset
        .Map([&](const Value& x) {
          return CallLambda(echo, {x},
                            {{DataType::kInt64, TensorShape::Unknown()}});
        })
        .Map([](int64_t x) { return -x; });
  };
  EXPECT_EQ(Results(negate(Dataset::Range(3))), "0 -1 -2");
  EXPECT_THAT(FirstStatus(negate(Dataset::Range(3).Batch(2))),
              FailsWith(kInvalid, "[2]"));
}

TEST(Builder, TakesEveryKindOfNumber) {
  static_assert(!std::is_convertible_v<int*, Value>);
  EXPECT_EQ(Results(Dataset::Range(9LL).Skip(1u).Take(size_t{2})), "1 2");
  EXPECT_THAT(Value(std::numeric_limits<size_t>::max()).status(),
              FailsWith(kInvalid, "cannot be int64"));
  EXPECT_THAT((Cast(1, DataType::kUint64) + -1).status(),
              FailsWith(kInvalid, "-1 cannot be uint64"));
  EXPECT_EQ(Results(Dataset::Range(6).Filter([](const Value& x) {
              return (x > 0 && !(x > 2)) || -x == -5;
            })),
            "1 2 5");
}

TEST(Builder, KeepsOpsThatNoResultUses) {
  const auto check = [](AttrMap attrs) {
    return Dataset::Range(1).Map([&](const Value& x) {
      Apply("Assert", {x > 0, "too small"}, attrs);
      return x;
    });
  };
  EXPECT_THAT(FirstStatus(check({})), FailsWith(kInvalid, "too small"));
  EXPECT_THAT(check({{"misspelt", 1}}).status(),
              FailsWith(kInvalid, "misspelt"));
}

TEST(Builder, SeedsFixTheAugmentation) {
  const auto augment = [](int64_t seed) {
    const Value image = MakeTensor<uint8_t>({2, 2, 1}, {1, 2, 3, 4});
    return Dataset::FromTensors({image})
        .Repeat(16)
        .Map([&](const Value& x) {
          return RandomFlipLeftRight(RandomResizedCrop(x, 1, 2, seed), seed);
        })
        .Batch(16);
  };
  const auto read = [](const Dataset& dataset) {
    Element batch;
    EXPECT_TRUE(dataset.MakeIterator()->Next(batch).value());
    return SummarizeValues(batch.components[0], 32);
  };
  EXPECT_EQ(read(augment(0)), read(augment(0)));
  EXPECT_NE(read(augment(0)), read(augment(1)));
}

TEST(Builder, KeepsTheFirstError) {
  EXPECT_THAT(Dataset::Range(3).Batch(0).Take(1).MakeIterator(),
              FailsWith(kInvalid, "batch_size"));
  EXPECT_THAT(
      Dataset::Range(3).Map([](const Value& x) { return x * 0.5; }).status(),
      FailsWith(kInvalid, "0.5 cannot be int64"));
  EXPECT_THAT(Dataset::Range(3)
                  .Map([](const Value& x, const Value&) { return x; })
                  .status(),
              FailsWith(kInvalid, "takes 2 components"));
  EXPECT_THAT(Dataset::ListFiles(testing::TempDir() + "/*.none").status(),
              FailsWith(kInvalid, "*.none"));
  EXPECT_THAT(Apply("Nothing", {}).graph(),
              FailsWith(absl::StatusCode::kNotFound, "Nothing"));
  EXPECT_THAT(Dataset(Value(3)).status(), FailsWith(kInvalid, "not int32[]"));
}

TEST(Builder, ReadsFiles) {
  QuotedTempFile("a.lines", "one\ntwo\n");
  QuotedTempFile("b.lines", "three\n");
  EXPECT_EQ(Results(Dataset::ListFiles(testing::TempDir() + "/*.lines")
                        .FlatMap([](const Value& file) {
                          return Dataset::TextLines(file);
                        })),
            R"("one" "two" "three")");
}

TEST(Builder, SeedsGiveOneOrderAndIteratorsAnother) {
  const auto make = [] { return Dataset::Range(20).Shuffle(20, 7).Batch(20); };
  const auto read = [](const Dataset& dataset) {
    Element batch;
    EXPECT_TRUE(dataset.MakeIterator()->Next(batch).value());
    return SummarizeValues(batch.components[0], 20);
  };
  const Dataset dataset = make();
  const std::string first = read(dataset);
  EXPECT_EQ(read(make()), first);
  EXPECT_NE(read(dataset), first);
}

TEST(Builder, StoresAndFingerprintsGraphs) {
  const Dataset dataset =
      Dataset::Range(4).Map([](const Value& x) { return x * x; }).Repeat(2);
  const Dataset loaded = Dataset::FromGraphDef(dataset.ToGraphDef().value());
  EXPECT_EQ(Results(loaded), "0 1 4 9 0 1 4 9");
  EXPECT_EQ(loaded.Cardinality().value(), 8);
  EXPECT_EQ(loaded.Fingerprint().value(), dataset.Fingerprint().value());
}

TEST(Builder, LambdasAreKnownByTheirOptions) {
  const auto make = [](LambdaOptions options) {
    return Dataset::Range(4).Map({[](int64_t x) { return -x; }, options});
  };
  EXPECT_THAT(make({}).Fingerprint(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "C++ lambda"));
  EXPECT_NE(make({.identity = "a"}).Fingerprint().value(),
            make({.identity = "b"}).Fingerprint().value());
  EXPECT_THAT(make({}).Explain().value(), HasSubstr("has side effects"));
  EXPECT_THAT(make({.pure = true}).Explain().value(),
              HasSubstr("became ParallelMapDatasetV2"));
}

TEST(Builder, AppliesOptions) {
  Options options;
  options.mutable_optimization_options()->set_apply_default_optimizations(
      false);
  const Dataset dataset =
      Dataset::Range(4).Map([](const Value& x) { return x + 1; });
  EXPECT_EQ(dataset.MakeIterator()->TunedValues().size(), 1);
  EXPECT_EQ(dataset.WithOptions(options).MakeIterator()->TunedValues().size(),
            0);
}

}  // namespace
}  // namespace headrace::data
