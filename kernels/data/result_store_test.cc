#include "headrace/kernels/data/result_store.h"

#include <cstdint>
#include <string>

#include "headrace/framework/tensor_util.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

const char* FirstByte(const ResultStore& store, int64_t index) {
  Element element;
  EXPECT_TRUE(store.Get(index, element).value_or(false));
  const Tensor& value = element.components[0];
  return value.dtype() == DataType::kString ? value.scalar<String>().data()
                                            : value.data();
}

TEST(ResultStore, KeepsBlocksLooseElementsAndErrorsInOrder) {
  const auto text_at = [](int i) {
    return std::string(i % 50 == 7 ? 9000 : 30, 'a' + i % 26);
  };
  ResultStore store({{DataType::kString, TensorShape()}});
  for (int i = 0; i < 300; ++i) {
    Element element = {{Tensor::Scalar(text_at(i))}, {String("f"), i}};
    i % 41 == 3 ? store.Add(InvalidArgument("bad")) : store.Add(element);
  }
  store.Finish();
  Element element;
  for (int i = 0; i < 300; ++i) {
    ASSERT_EQ(store.Get(i, element).ok(), i % 41 != 3);
    if (i % 41 == 3) continue;
    EXPECT_EQ(element.components[0].scalar<String>().view(), text_at(i));
    EXPECT_EQ(element.origin.record, i);
  }
  EXPECT_FALSE(store.Get(300, element).value());
}

TEST(ResultStore, CopiesNoRowsThatADatasetHoldsAnyway) {
  const Tensor rows = Zeros(DataType::kUint8, {40, 1000}).value();
  const RowBlock all = {40, {{rows}}, {}, /*is_lasting=*/true};
  ResultStore store({{DataType::kUint8, {1000}}});
  for (RowBlock block : {all.Slice(0, 1), all.Slice(1, 40)}) store.Add(block);
  store.Finish();
  EXPECT_EQ(FirstByte(store, 0), rows.data());
  EXPECT_EQ(FirstByte(store, 39), rows.data() + 39'000);
}

TEST(ResultStore, CopiesOnlyTheStringsThatPinMemory) {
  const String whole(std::string(5000, 'x'));
  ResultStore store({{DataType::kString, TensorShape()}});
  for (const String& text : {whole, whole.Share(whole.view().substr(0, 100))}) {
    Element element = {{Tensor::Scalar(text)}};
    store.Add(element);
  }
  store.Finish();
  EXPECT_EQ(FirstByte(store, 0), whole.data());
  EXPECT_NE(FirstByte(store, 1), whole.data());
}

}  // namespace
}  // namespace headrace
