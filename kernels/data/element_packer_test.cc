#include "headrace/kernels/data/element_packer.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

// Small enough to be packed, or not.
Tensor AnyTensor(std::mt19937& random) {
  TensorShape shape;
  for (int rank = random() % 3; rank > 0; --rank) shape.AddDim(random() % 8);
  const size_t size = shape.num_elements();
  if (random() % 3 == 0) {
    std::vector<std::string> texts(size);
    for (std::string& text : texts) {
      text.assign(random() % (size == 1 ? 3000 : 40), 'a' + random() % 26);
    }
    return MakeStrings(shape, texts);
  }
  std::vector<int64_t> numbers(size);
  std::ranges::generate(numbers, std::ref(random));
  if (random() % 2 == 0) return MakeTensor(shape, numbers);
  return MakeTensor<uint8_t>(shape, {numbers.begin(), numbers.end()});
}

std::string Describe(const Element& element) {
  const Origin& origin = element.origin;
  std::string text = absl::StrCat(origin.file.view(), " ", origin.record, " ",
                                  origin.batch_size);
  for (const Tensor& tensor : element.components) {
    absl::StrAppend(&text, " ", tensor.dtype(), tensor.shape());
    if (tensor.dtype() != DataType::kString) {
      text.append(tensor.data(), tensor.byte_size());
      continue;
    }
    for (const String& value : tensor.flat<String>()) {
      absl::StrAppend(&text, value.view(), ",");
    }
  }
  return text;
}

TEST(ElementPacker, GivesBackWhatItTookInAnyOrder) {
  constexpr size_t kSlots = 16;
  std::mt19937 random(1);
  ElementPacker packer;
  std::vector<ElementPacker::Packed> slots(kSlots);
  std::vector<std::string> expected(kSlots);
  Element out;
  for (int turn = 0; turn < 3000; ++turn) {
    const size_t slot = random() % kSlots;
    if (!expected[slot].empty()) {
      const Element held = out;
      const std::string before = Describe(held);
      slots[slot].Prefetch();
      ASSERT_THAT(packer.Unpack(slots[slot], out), IsOk());
      ASSERT_EQ(Describe(out), expected[slot]);
      ASSERT_EQ(Describe(held), before);
    }
    Element in;
    for (int count = random() % 4; count > 0; --count) {
      in.components.push_back(AnyTensor(random));
    }
    if (const size_t length = random() % 4 * 10; length > 0) {
      in.origin.file = String(std::string(length, 'f'));
      in.origin.record = turn;
      in.origin.batch_size = 1 + turn % 7 / 6;
    }
    expected[slot] = Describe(in);
    packer.Pack(in, slots[slot]);
  }
}

TEST(ElementPacker, KeepsNoBlockAlive) {
  const String block(std::string(1 << 16, 'x'));
  for (const size_t size : {100, 5000}) {
    Element element;
    element.SetScalar(block.Share(block.view().substr(0, size)));
    ElementPacker packer;
    ElementPacker::Packed packed;
    packer.Pack(element, packed);
    EXPECT_LT(packed.MemorySize(), size + 1000);
    ASSERT_THAT(packer.Unpack(packed, element), IsOk());
    EXPECT_NE(element.components[0].scalar<String>().data(), block.data());
  }
}

}  // namespace
}  // namespace headrace
