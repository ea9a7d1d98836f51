// The methods and functions that are made of several ops.

#include <optional>
#include <string>
#include <vector>

#include "headrace/cc/control_flow.h"
#include "headrace/cc/ops.h"
#include "headrace/cc/ragged.h"
#include "headrace/cc/raw_ops.h"
#include "headrace/cc/testing.h"

namespace headrace::data {

namespace {

using ::testing::HasSubstr;

// [] [0] [0,1] and so on.
Dataset Growing(int count) {
  return Dataset::Range(count).Map(
      [](const Value& n) { return raw::Range(0, n, 1); });
}

TEST(RawOps, TakeAttributesAndNameOutputs) {
  const auto [values, indices] = raw::TopKV2(Value::Floats({1, 5, 3}), 2,
                                             {.index_type = DataType::kInt64});
  EXPECT_EQ(Results({values, indices}), "([5,3],[1,2])");
  EXPECT_EQ(indices.graph()->dtype(), DataType::kInt64);
  EXPECT_EQ(Results(raw::Unpack(Value::Ints({7, 8}), 2)), "(7,8)");
  EXPECT_EQ(
      Results({raw::ConcatV2({Value::Ints({1}), Value::Ints({2, 3})}, 0)}),
      "[1,2,3]");
  EXPECT_THAT(Results({raw::TopKV2("text", 1).indices}), HasSubstr("TopKV2"));
  EXPECT_EQ(Evaluate({values * 2}).value()[0].flat<float>()[1], 6);
}

TEST(RawOps, DrawAnewOutsideAPipelineUnlessSeeded) {
  const auto draw = [](std::optional<int64_t> seed) {
    return Results({raw::RandomUniform(Value::Ints({4}), DataType::kFloat32,
                                       {.seed = seed})});
  };
  EXPECT_NE(draw({}), draw({}));
  EXPECT_EQ(draw(1), draw(1));
}

TEST(RawOps, DrawOnceOutsideAFunction) {
  const Value offset = raw::RandomUniform(Value::Ints({}), DataType::kFloat32);
  const std::string once = Results({offset});
  EXPECT_EQ(
      Results(Dataset::Range(2).Map([&](const Value&) { return offset; })),
      once + " " + once);
  const auto box = raw::SampleDistortedBoundingBoxV2(
      Value::Ints({500, 500, 3}), raw::Fill(Value::Ints({1, 0, 4}), 0.0), 0.1,
      {.use_image_if_no_bounding_boxes = true});
  EXPECT_EQ(Results({box.begin, box.size}), Results({box.begin, box.size}));
  EXPECT_NE(Results({box.begin}), Results({box.size}));
}

TEST(Numbers, AreNeverTruncated) {
  EXPECT_EQ(Results({Value(1) / 2.0, raw::Range(0, 1, 0.5)}), "(0.5,[0,0.5])");
  EXPECT_THAT(
      Results(Dataset::Range(2).Map([](const Value& x) { return x / 2.0; })),
      HasSubstr("since it is a double"));
  EXPECT_THAT(
      Results(Growing(2).PaddedBatch(2, {.values = {Tensor::Scalar(2.5f)}})),
      HasSubstr("2.5 cannot be int64"));
}

TEST(ControlFlow, RefusesAnArrayOfConditions) {
  const Dataset pairs = Dataset::Range(2).Batch(2);
  EXPECT_THAT(Results(pairs.Map([](const Value& x) {
                return Cond(x > 5, [&] { return x; }, [&] { return -x; });
              })),
              HasSubstr("has shape [?], not []"));
  EXPECT_THAT(Results(pairs.Map([](const Value& x) {
                return While(
                    {x}, [](const Value& y) { return y < 5; },
                    [](const Value& y) { return y + 1; });
              })),
              HasSubstr("has shape [?], not []"));
}

TEST(StringSplit, RefusesAMatrix) {
  const Value matrix = raw::Fill(Value::Ints({2, 2}), "a b");
  EXPECT_THAT(StringSplit(matrix).values().status().message(),
              HasSubstr("[2,2]"));
}

TEST(ControlFlow, BranchesAndLoopsCapture) {
  EXPECT_EQ(Results(Dataset::Range(4).Map([](const Value& x) {
              const Value y = x + 10;
              return Cond(x > 1, [&] { return 6 / x; }, [&] { return y; });
            })),
            "10 11 3 2");
  EXPECT_EQ(
      Results(Dataset::Range(3).Map([](const Value& x) {
        const Value limit = Cast(x, DataType::kInt32) + 1,
                    item = raw::ExpandDims(x, 0);
        return While(
            {item}, [&](const Value& list) { return raw::Size(list) < limit; },
            [&](const Value& list) { return raw::ConcatV2({list, item}, 0); });
      })),
      "[0] [1,1] [2,2,2]");
  EXPECT_THAT(Results(While(
                  {1}, [](const Value& x) { return x < 2; },
                  [](const Value&) { return Value("a"); })),
              HasSubstr("must start with a state"));
}

TEST(Batching, PadsAndSplits) {
  EXPECT_EQ(Results(Growing(3).PaddedBatch(2)), "[[0],[0]] [[0,1]]");
  const Dataset padded = Growing(3).PaddedBatch(
      2, {.shapes = {{3}}, .values = {-1}, .drop_remainder = true});
  EXPECT_EQ(Results(padded), "[[-1,-1,-1],[0,-1,-1]]");
  EXPECT_EQ(ToString(padded.Spec().value()),
            ToString({{DataType::kInt64, {2, 3}}}));
  EXPECT_THAT(Results(Growing(3).PaddedBatch(2, {.values = {0.5}})),
              HasSubstr("cannot be int64"));
  EXPECT_EQ(Results(Dataset::Range(5).Batch(3).Unbatch()), "0 1 2 3 4");
  EXPECT_EQ(Results(Dataset::Range(5).Batch(4).Rebatch(Value::Ints({1, 2}))),
            "[0] [1,2] [3] [4]");
  EXPECT_EQ(Results(Growing(3).Skip(1).SparseBatch(2, {4})),
            "([[0,0],[1,0],[1,1]],[0,0,1],[2,4])");
}

TEST(Batching, FillsBuckets) {
  const auto length = [](const Value& x) { return raw::Size(x); };
  EXPECT_EQ(
      Results(Growing(4).Skip(1).BucketBySequenceLength(length, {2}, {1, 2})),
      "[[0]] [[0,1,0],[0,1,2]]");
  EXPECT_EQ(Results(Growing(4).Skip(2).BucketBySequenceLength(
                length, {4}, {2, 2},
                {.padding = {.values = {9}}, .pad_to_boundary = true})),
            "[[0,1,9],[0,1,2]]");
}

TEST(Ragged, GoesThroughBatches) {
  const auto dense = [](const Value& rows) {
    return Ragged::FromComponent(rows, DataType::kInt64).ToDense(9);
  };
  EXPECT_EQ(Results(Growing(3).RaggedBatch(3).Map(dense)),
            "[[9,9],[0,9],[0,1]]");
  const Ragged words = StringSplit(Value::Strings({"a bc", "", "d"}));
  const Ragged lengths = words.WithValues(
      Cast(raw::StringLength(words.values()), DataType::kInt64));
  EXPECT_EQ(
      Results(
          Dataset::FromTensorSlices({lengths.AsRows()}).Batch(2).Map(dense)),
      "[[1,2],[9,9]] [[1]]");
  EXPECT_EQ(Results({StringSplit("a,b", ",").ToDense("", {kUnknownDim, 3})}),
            R"([["a","b",""]])");
  const Ragged square = Ragged::FromDense(
      raw::Reshape(raw::Range(0, 4, 1), Value::Ints({2, 2, 1})));
  EXPECT_EQ(Results({square.values(), square.splits()[0]}),
            "([[0],[1],[2],[3]],[0,2,4])");
  EXPECT_EQ(
      Results({Ragged::FromLengths(Value::Ints({1, 2}), Value::Ints({0, 2}))
                   .ToDense(0)}),
      "[[0,0],[1,2]]");
  EXPECT_FALSE(
      Evaluate({Ragged::FromSplits(Value::Ints({1}), Value::Ints({0, 2}))
                    .ToDense(0)})
          .ok());
}

TEST(Methods, PickAndCombine) {
  const Dataset three = Dataset::Range(3);
  EXPECT_EQ(Results(Dataset::Counter(5, -2).TakeWhile(
                [](const Value& x) { return x > 0; })),
            "5 3 1");
  EXPECT_EQ(Results(three.Concatenate(three).Unique().Enumerate(7)),
            "(7,0) (8,1) (9,2)");
  EXPECT_EQ(Results(three.Map([](const Value& x) { return 2 / x; })
                        .IgnoreErrors()
                        .AssertCardinality(2)),
            "2 1");
  EXPECT_EQ(Results(Dataset::ChooseFrom({three, Dataset::Range(7, 9)},
                                        Dataset::Range(2).Repeat())),
            "0 7 1 8 2");
  EXPECT_EQ(Results(Dataset::SampleFrom({three, three.Skip(1)}, {0, 1})),
            "1 2");
  EXPECT_FALSE(Dataset::SampleFrom({three, three}, {-1, 1}).status().ok());
}

// The values are those of the Python package, and the first two are
// TensorFlow's.
TEST(Methods, DrawAsPythonDoes) {
  EXPECT_EQ(Results(Dataset::Random(3).Take(2)), "3534849767 279844183");
  EXPECT_EQ(
      Results(Dataset::SampleFrom({Dataset::Range(4), Dataset::Range(10, 14)},
                                  {1, 3}, {.seed = 3})),
      "10 11 12 0 13 1 2 3");
  const auto parity = [](const Value& x) { return x % 2; };
  EXPECT_EQ(
      Results(Dataset::Range(9).RejectionResample(parity, {0.2, 0.8}, {}, 3)),
      "(0,0) (1,1) (0,2) (1,3) (1,5) (1,7) (0,8)");
  EXPECT_EQ(Results(Dataset::Range(9).RejectionResample(parity, {0.8, 0.2},
                                                        {0.5, 0.5}, 3)),
            "(0,0) (0,2) (1,3) (0,4) (1,5) (0,6) (0,8)");
}

TEST(Methods, GroupAndReduce) {
  const Dataset five = Dataset::Range(5);
  const auto parity = [](const Value& x) { return x % 2; };
  const auto add = [](const Value& sum, const Value& x) { return sum + x; };
  const auto same = [](const Value& x) { return x; };
  EXPECT_EQ(Results(five.Window(3, 2).FlatMap(
                [](const Dataset& window) { return window.Batch(3); })),
            "[0,1,2] [2,3,4] [4]");
  EXPECT_EQ(
      Results(five.GroupByWindow(
          parity,
          [](const Value&, const Dataset& window) { return window.Batch(9); },
          [](const Value& key) { return key + 2; })),
      "[0,2] [4] [1,3]");
  EXPECT_EQ(Results(five.GroupByReducer(parity, same, add, same)), "6 5");
  EXPECT_EQ(Results(five.Scan({int64_t{0}},
                              [](const Value& sum, const Value& x) {
                                return Values{sum + x, sum};
                              })),
            "0 0 1 3 6");
  EXPECT_EQ(Results(five.Reduce({int64_t{1}}, add)), "11");
  EXPECT_EQ(Results(five.Batch(5).GetSingleElement()), "[0,1,2,3,4]");
  EXPECT_EQ(Results(five.At(3)), "3");
  EXPECT_THAT(Results(five.Batch(-1).Reduce({1, 2}, add)),
              HasSubstr("batch_size"));
}

}  // namespace

}  // namespace headrace::data
