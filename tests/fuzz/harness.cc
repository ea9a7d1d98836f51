#include "headrace/tests/fuzz/harness.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/op.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/text/graph_text.h"

namespace headrace::fuzz {
namespace {

class MemoryFile final : public ReadableFile {
 public:
  MemoryFile(std::string_view bytes, bool has_size)
      : bytes_(bytes), has_size_(has_size) {}

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> out) override {
    return offset < bytes_.size() ? bytes_.copy(out.data(), out.size(), offset)
                                  : 0;
  }
  int64_t size() const override { return has_size_ ? std::ssize(bytes_) : -1; }

 private:
  const std::string_view bytes_;
  const bool has_size_;
};

class OneFile final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
      std::string_view path) override {
    const bool is_other = !other_suffix.empty() && path.ends_with(other_suffix);
    return std::make_unique<MemoryFile>(is_other ? other_bytes : bytes,
                                        has_size);
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
      std::string_view path) override {
    return Unimplemented(path, " cannot be written");
  }
  absl::StatusOr<FileInfo> Stat(std::string_view) override {
    return FileInfo{.size = std::ssize(bytes), .modified_nanos = changes};
  }
  absl::StatusOr<std::vector<std::string>> List(
      std::string_view path) override {
    return FailedPrecondition(path, " is no directory");
  }

  std::string_view bytes;
  std::string_view other_suffix;
  std::string_view other_bytes;
  bool has_size = true;
  int64_t changes = 0;
};

OneFile& TheFile() {
  static OneFile* const file = [] {
    const auto made = std::make_shared<OneFile>();
    RegisterFileSystem("fuzz", made);
    return made.get();
  }();
  return *file;
}

std::chrono::milliseconds patience_given(20);

}  // namespace

void LowerLimits() {
  for (const Limit limit : {Limit::kRecordBytes, Limit::kInflatedBytes,
                            Limit::kRepeatedBytes, Limit::kImageSamples}) {
    ABSL_CHECK_OK(SetLimit(limit, 1 << 16));
  }
  ABSL_CHECK_OK(SetLimit(Limit::kLineBytes, 1000));
}

std::chrono::milliseconds Patience() { return patience_given; }
void SetPatience(std::chrono::milliseconds patience) {
  patience_given = patience;
}

uint8_t TakeChoice(std::string_view& input) {
  if (input.empty()) return 0;
  const uint8_t choice = input.front();
  input.remove_prefix(1);
  return choice;
}

Tensor ExactString(std::string_view bytes) {
  const BufferPtr buffer(Buffer::Allocate(bytes.size()));
  std::ranges::copy(bytes, buffer->data());
  return Tensor::Scalar(String(*buffer, {buffer->data(), bytes.size()}));
}

Parser::Parser(std::string_view op, const std::vector<Tensor>& other_inputs,
               const AttrMap& attrs, const std::vector<int>& arg_sizes,
               const TensorShape& shape) {
  std::vector<Output> inputs = {Node::Parameter({{DataType::kString, shape}})};
  for (const Tensor& input : other_inputs)
    inputs.push_back(Node::Constant(input));
  const NodePtr node =
      Node::Create({LookUpOp(op).value(), inputs, attrs, arg_sizes}).value();
  function_ = Function::Create({"parse", {inputs[0]}, OutputsOf(node)}).value();
}

absl::StatusOr<std::vector<Tensor>> Parser::operator()(
    const Tensor& input) const {
  HR_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                      CallFunction(*function_, {input}));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& inferred = function_->results()[i];
    ABSL_CHECK(outputs[i].dtype() == inferred.dtype());
    ABSL_CHECK(outputs[i].shape().IsCompatibleWith(inferred.shape()));
  }
  return outputs;
}

void SetFile(std::string_view bytes, bool has_size) {
  OneFile& file = TheFile();
  file.bytes = bytes;
  file.other_suffix = "";
  file.has_size = has_size;
  ++file.changes;
}

void SetOtherFile(std::string_view suffix, std::string_view bytes) {
  TheFile().other_suffix = suffix;
  TheFile().other_bytes = bytes;
}

const DatasetPtr& Dataset(const std::string& text) {
  static absl::NoDestructor<std::map<std::string, DatasetPtr>> made;
  DatasetPtr& dataset = (*made)[text];
  if (dataset == nullptr)
    dataset = InstantiateDataset(ParseGraph(text).value()).value();
  return dataset;
}

Results ReadAll(const DatasetPtr& dataset, int64_t most, int64_t discard) {
  const Cancellation cancellation;
  model::Model model({.enabled = false, .budgets = {.cpus = 1}});
  const std::unique_ptr<IteratorBase> iterator =
      IteratorBase::Create(dataset, {.pool = &ThreadPool::Shared(),
                                     .cancellation = &cancellation,
                                     .consumer = &model.root()})
          .value();
  ABSL_CHECK_OK(iterator->Discard(discard));
  Results results;
  for (Element element;;) {
    const absl::StatusOr<bool> found = iterator->GetNext(element);
    if (found.ok() && !*found) return results;
    ABSL_CHECK_LT(std::ssize(results.items), most)
        << "the dataset does not end";
    std::string& item = results.items.emplace_back(found.ok() ? "" : "!");
    results.has_error |= !found.ok();
    if (!found.ok()) continue;
    for (const Tensor& component : element.components) {
      const bool is_string =
          component.dtype() == DataType::kString && component.rank() == 0;
      absl::StrAppend(&item, " ",
                      is_string ? component.scalar<String>().view()
                                : DebugString(component));
    }
  }
}

}  // namespace headrace::fuzz
