#include "headrace/framework/element_run.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/tensor_util.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

using testing::HasSubstr;

Tensor Numbers(const std::vector<int64_t>& values) {
  return Tensor::Vector<int64_t>(values);
}

void AddRecord(ElementRun& run, Tensor value, int64_t record) {
  Element element = {{std::move(value)}, {String("f"), record}};
  run.Add(element);
}

std::string Stacked(ElementRun& run, Element& batch) {
  const absl::Status status = run.Stack(batch);
  return status.ok() ? SummarizeValues(batch.components[0]) : status.ToString();
}

TEST(ElementRun, JoinsElementsBlocksAndPickedRowsWithTheirOrigins) {
  const RowBlock block = {4, {{Numbers({10, 11, 12, 13})}}, {{String("g"), 7}}};
  for (const int64_t expected : {0, 1, 6, 100}) {
    ElementRun run;
    run.Start(expected);
    AddRecord(run, Tensor::Scalar(int64_t{1}), 0);
    run.Add(block, {3, 0});
    run.Add(block.Slice(1, 3));
    AddRecord(run, Tensor::Scalar(int64_t{2}), 5);
    Element batch;
    EXPECT_EQ(Stacked(run, batch), "[1,13,10,11,12,2]");
    EXPECT_EQ(batch.origin.batch_size, 6);
    EXPECT_EQ(batch.origin.Row(4, 6).ToString(), "record 7 of file g");
    EXPECT_EQ(batch.origin.Row(5, 6).ToString(), "record 5 of file f");
  }
}

TEST(ElementRun, CopiesOnlyAViewThatWouldPinMemory) {
  RowBlock block = {100, {{Numbers(std::vector<int64_t>(100, 1))}}};
  for (const bool is_lasting : {false, true}) {
    block.is_lasting = is_lasting;
    ElementRun run;
    run.Add(block.Slice(0, 10));
    Element batch;
    ASSERT_THAT(run.Stack(batch), IsOk());
    EXPECT_EQ(batch.components[0].data() == block.columns[0].values.data(),
              is_lasting);
  }
}

TEST(ElementRun, StacksRaggedRowsOnlyOfOneLength) {
  const RowBlock block = {3,
                          {{Numbers({1, 2, 3, 4, 5}), Numbers({0, 1, 3, 5})}}};
  ElementRun run;
  Element batch;
  run.Add(block.Slice(1, 3));
  EXPECT_EQ(Stacked(run, batch), "[[2,3],[4,5]]");
  run.Add(block);
  EXPECT_THAT(Stacked(run, batch),
              HasSubstr("has shape [1] and element 1 has shape [2]"));
}

TEST(ElementRun, BlamesTheElementThatDoesNotFit) {
  ElementRun run;
  run.Start(3);
  AddRecord(run, Numbers({1}), 0);
  AddRecord(run, Numbers({2}), 1);
  AddRecord(run, Numbers({3, 4}), 2);
  Element batch;
  EXPECT_THAT(Stacked(run, batch), HasSubstr("in record 2 of file f"));
}

TEST(ElementRun, NamesTheFirstElementThatDoesNotFitInAnyComponent) {
  const Tensor values = Numbers({1, 2, 3, 4});
  ElementRun run;
  run.Add(
      {3, {{values, Numbers({0, 1, 2, 4})}, {values, Numbers({0, 1, 3, 4})}}});
  Element batch;
  EXPECT_THAT(
      Stacked(run, batch),
      HasSubstr("component 1, the first element has shape [1] and element 1"));
}

TEST(ElementRun, OneToHandOverIsFullOfLongStrings) {
  ElementRun run(ElementRun::Use::kHandOver);
  run.Start(1000);
  while (!run.is_full())
    AddRecord(run, Tensor::Scalar(std::string(100'000, 'x')), 0);
  EXPECT_EQ(run.size(), 3);
}

}  // namespace
}  // namespace headrace
