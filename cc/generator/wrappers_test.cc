#include "headrace/cc/generator/wrappers.h"

#include <string_view>

#include "gtest/gtest.h"
#include "headrace/framework/io/file_system.h"

namespace headrace::data {
namespace {

TEST(RawOps, AreThoseOfTheRegistry) {
  EXPECT_TRUE(std::string_view(ReadWholeFile("cc/raw_ops.h").value()) ==
              RawOpsHeader())
      << "Run: tools/bazel run //cc/generator > cc/raw_ops.h";
}

}  // namespace
}  // namespace headrace::data
