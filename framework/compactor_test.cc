#include "headrace/framework/compactor.h"

#include <cstring>
#include <vector>

#include "gtest/gtest.h"

namespace headrace {
namespace {

constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kRecordBytes = 1 << 10;

std::vector<String> Blocks(int count, size_t bytes = kBlockBytes) {
  std::vector<String> blocks(count);
  for (String& block : blocks) std::memset(block.Allocate(bytes), 'x', bytes);
  return blocks;
}

String Record(const String& block, size_t index) {
  return block.Share(block.view().substr(index * kRecordBytes, kRecordBytes));
}

// Takes turns among `files`, and counts the records that are copied.
int CopiesOfAll(const std::vector<String>& blocks, size_t files) {
  Compactor compactor;
  int copies = 0;
  for (size_t first = 0; first < blocks.size(); first += files) {
    for (size_t i = 0; i < blocks[0].size() / kRecordBytes * files; ++i) {
      const String& block = blocks[first + i % files];
      String record = Record(block, i / files);
      compactor.Keep(record);
      copies += record.owner() != block.owner();
    }
  }
  return copies;
}

TEST(Compactor, CopiesNothingOfWholeBlocks) {
  EXPECT_EQ(CopiesOfAll(Blocks(128), /*files=*/1), 0);
  EXPECT_EQ(CopiesOfAll(Blocks(1, 32 << 20), /*files=*/1), 0);
}

TEST(Compactor, CopiesLittleOfAnInterleave) {
  EXPECT_LT(CopiesOfAll(Blocks(128), /*files=*/16), 128 * 256 / 10);
}

TEST(Compactor, CopiesFewRecordsOutOfManyBlocks) {
  Compactor compactor;
  int held = 0;
  for (const String& block : Blocks(256)) {
    const std::vector<String> records(2, Record(block, 0));
    const Tensor original = Tensor::Vector<String>(records);
    Tensor kept = original;
    compactor.Keep(kept);
    EXPECT_EQ(kept.flat<String>(), original.flat<String>());
    EXPECT_EQ(original.flat<String>()[0].owner(), block.owner());
    held += kept.flat<String>()[1].owner() == block.owner();
  }
  EXPECT_LT(held, 48);
}

}  // namespace
}  // namespace headrace
