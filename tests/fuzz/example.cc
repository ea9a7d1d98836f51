// Example and SequenceExample.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {
namespace {

using enum DataType;

Tensor Keys(const std::vector<std::string>& keys) {
  return Tensor::Vector<String>(std::vector<String>(keys.begin(), keys.end()));
}

AttrValue Types(const std::vector<DataType>& types) {
  return AttrValue::ListOf(types);
}

AttrValue Shapes(const std::vector<TensorShape>& shapes) {
  return AttrValue::ListOf(shapes);
}

// Each dtype as a sparse, a dense, a padded and a ragged feature.
Parser ExampleParser() {
  return Parser(
      "ParseExampleV2",
      {Keys({}), Keys({"a", "b", "c"}), Keys({"d", "e", "f", "g", "h", "i"}),
       Keys({"j", "k", "l"}), Tensor::Vector<int64_t>({0, 0}),
       Tensor::Scalar(0.0f), Tensor::Scalar(""), Tensor::Scalar(int64_t{0}),
       Tensor::Scalar(0.0f), Tensor::Scalar("")},
      {{"num_sparse", 3},
       {"sparse_types", Types({kInt64, kFloat32, kString})},
       {"ragged_value_types", Types({kInt64, kFloat32, kString})},
       {"ragged_split_types", Types({kInt32, kInt64, kInt32})},
       {"dense_shapes",
        Shapes({{2}, {}, {}, {kUnknownDim}, {kUnknownDim, 2}, {kUnknownDim}})}},
      {1, 1, 1, 1, 1, 6});
}

Parser SequenceParser() {
  return Parser(
      "ParseSequenceExampleV2",
      {Keys({}), Keys({"a"}), Keys({"d"}), Keys({}), Keys({"a", "b", "c"}),
       Keys({"d", "e", "f"}), Keys({"j", "k", "l"}),
       Tensor::Vector<bool>({true, true, true}),
       Tensor::Vector<int64_t>({0, 0})},
      {{"Ncontext_sparse", 1},
       {"context_sparse_types", Types({kInt64})},
       {"context_dense_shapes", Shapes({{2}})},
       {"Nfeature_list_sparse", 3},
       {"Nfeature_list_dense", 3},
       {"feature_list_sparse_types", Types({kInt64, kFloat32, kString})},
       {"feature_list_dense_types", Types({kInt64, kFloat32, kString})},
       {"feature_list_dense_shapes", Shapes({{2}, {}, {}})},
       {"feature_list_ragged_value_types", Types({kInt64, kFloat32, kString})},
       {"feature_list_ragged_split_types", Types({kInt32, kInt64, kInt32})}},
      {1, 1, 1, 1, 1, 1, 1, 1, 1, 1});
}

}  // namespace

// The input holds two records, since a parser learns from one where to look in
// the next. A batch must fail exactly if one of its rows does.
bool FuzzExample(std::string_view input) {
  static const absl::NoDestructor<Parser> example(ExampleParser());
  static const absl::NoDestructor<Parser> sequence(SequenceParser());
  const Parser& parse = TakeChoice(input) % 2 == 0 ? *example : *sequence;
  const size_t wanted = TakeChoice(input);
  const size_t size = std::min(wanted, input.size());
  const Tensor first = ExactString(input.substr(0, size));
  const Tensor second = ExactString(input.substr(size));
  const bool first_ok = parse(first).ok();
  const bool second_ok = parse(second).ok();
  const bool batch_ok = parse(Tensor::Vector<String>({first.scalar<String>(),
                                                      second.scalar<String>(),
                                                      first.scalar<String>()}))
                            .ok();
  ABSL_CHECK_EQ(batch_ok, first_ok && second_ok);
  return batch_ok;
}

}  // namespace headrace::fuzz
