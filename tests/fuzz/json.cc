// JSON Lines files, and _ParseJson.

#include <string>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/io/input_stream.h"
#include "headrace/framework/op.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {
namespace {

using List = std::vector<AttrValue>;

// With a default for everything, so that most objects are read to their end.
AttrMap Columns() {
  const Tensor no_strings = Tensor::Vector<String>({});
  return {
      {"columns", List{"a", "b", "c.d", "c.e", "f"}},
      {"types", List{DataType::kInt8, DataType::kFloat32, DataType::kString,
                     DataType::kUint64, DataType::kBool}},
      {"shapes", List{TensorShape(), TensorShape{kUnknownDim, 2},
                      TensorShape{kUnknownDim},
                      TensorShape{kUnknownDim, kUnknownDim}, TensorShape()}},
      {"ragged_ranks", List{-1, -1, 0, 1, -1}},
      {"defaults",
       List{Tensor::Scalar(int8_t{1}), Tensor::Vector<float>({1, 2}),
            Tensor::Vector<float>({}), no_strings, Tensor::Scalar("?"),
            Tensor::Vector<uint64_t>({}), Tensor::Scalar(true)}},
      {"default_columns", List{0, 1, 1, 2, 2, 3, 4}}};
}

bool Parse(std::string_view text) {
  static const absl::NoDestructor<Parser> parse([] {
    AttrMap attrs = Columns();
    attrs.Set("num_splits", 1);
    return Parser("_ParseJson", {}, attrs, {}, TensorShape());
  }());
  static const absl::NoDestructor<Parser> pass(
      Parser("_ParseJson", {},
             {{"columns", List{std::string(99, '?')}},
              {"types", List{DataType::kBool}},
              {"shapes", List{TensorShape()}},
              {"defaults", List{Tensor::Scalar(true)}},
              {"default_columns", List{0}}},
             {}, TensorShape()));
  const auto columns = (*parse)(ExactString(text));
  const bool is_json = (*pass)(ExactString(text)).ok();
  if (!columns.ok()) {
    ABSL_CHECK(!is_json ||
               !columns.status().message().starts_with("not valid JSON"));
    return false;
  }
  ABSL_CHECK(is_json);
  ABSL_CHECK_EQ(columns->back().flat<int64_t>().back(), (*columns)[3].dim(0));
  return true;
}

// A line is one result, whether it is parsed or discarded.
bool Read(std::string_view file) {
  static const absl::NoDestructor<DatasetPtr> lines([] {
    const NodePtr node = Node::Create({LookUpOp("_JsonLinesDataset").value(),
                                       {Node::Constant(Tensor::Scalar(kFile))},
                                       Columns()})
                             .value();
    return InstantiateDataset({node}).value();
  }());
  // A few compressed bytes may stand for more lines than there is time for.
  if (file.size() > 200 && GuessCompression(file) != Compression::kNone) {
    return false;
  }
  SetFile(file);
  constexpr int64_t kMost = int64_t{1} << 30;
  const Results all = ReadAll(*lines, kMost);
  const size_t half = all.items.size() / 2;
  const Results rest = ReadAll(*lines, kMost, static_cast<int64_t>(half));
  ABSL_CHECK(absl::MakeConstSpan(all.items).subspan(half) == rest.items);
  return !all.has_error;
}

}  // namespace

bool FuzzJson(std::string_view input) {
  return TakeChoice(input) % 2 == 0 ? Parse(input) : Read(input);
}

}  // namespace headrace::fuzz
