#include "headrace/framework/text/conventions.h"

#include <bit>

#include "absl/strings/ascii.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/op.h"
#include "headrace/framework/titles.h"

namespace headrace::text {
namespace {

// Whether a later version of the op is registered.
bool IsSuperseded(const OpDef& op) {
  std::string_view stem = op.name;
  int version = 1;
  if (stem.size() > 2 && stem[stem.size() - 2] == 'V' &&
      absl::ascii_isdigit(stem.back())) {
    version = stem.back() - '0';
    stem.remove_suffix(2);
  }
  while (++version <= 4) {
    if (LookUpOp(absl::StrCat(stem, "V", version)).ok()) return true;
  }
  return false;
}

}  // namespace

std::string ShortName(const OpDef& op) {
  return op.Is(kDataset) && !IsSuperseded(op) ? SnakeName(op.name) : op.name;
}

absl::StatusOr<const OpDef*> FindOp(std::string_view name) {
  absl::StatusOr<const OpDef*> found = LookUpOp(name);
  if (found.ok()) return found;
  for (const OpDef* op : RegisteredOps()) {
    if (op->Is(kDataset) && SnakeName(op->name) == name && !IsSuperseded(*op)) {
      return op;
    }
  }
  return found;
}

std::optional<Tensor> DefaultArgument(const OpDef& op, const ArgDef& arg) {
  if (!op.Is(kDataset) || arg.is_list()) return std::nullopt;
  const std::string& name = arg.name;
  if (arg.type == DataType::kResource) return Tensor::Resource(nullptr);
  if (arg.type == DataType::kBool) return Tensor::Scalar(false);
  if (arg.type == DataType::kString && name == "compression_type") {
    return Tensor::Scalar("");
  }
  if (arg.type != DataType::kInt64) return std::nullopt;
  if (name == "seed" || name == "seed2" ||
      (name == "buffer_size" && op.Is(kReader))) {
    return Tensor::Scalar(int64_t{0});
  }
  if (name == "step" || name == "block_length") {
    return Tensor::Scalar(int64_t{1});
  }
  if (name == "num_parallel_calls" || name == "buffer_output_elements" ||
      name == "prefetch_input_elements") {
    return Tensor::Scalar(kAutoTune);
  }
  return std::nullopt;
}

DataType LiteralType(const OpDef& op, const ArgDef& arg, DataType natural,
                     DataType sibling) {
  if (arg.type != DataType::kInvalid) return arg.type;
  if (sibling != DataType::kInvalid) return sibling;
  const AttrDef* def = op.FindAttr(arg.type_attr);
  if (def == nullptr || IsIn(natural, def->allowed_types)) return natural;
  return static_cast<DataType>(std::countr_zero(def->allowed_types));
}

std::optional<ElementSpec> ImpliedParameters(
    const OpDef& op, const Output* first, absl::Span<const Output> captures) {
  if (!op.Is(kDataset) || first == nullptr ||
      first->spec().element == nullptr) {
    return std::nullopt;
  }
  ElementSpec specs = *first->spec().element;
  for (const Output& capture : captures) specs.push_back(capture.spec());
  return specs;
}

}  // namespace headrace::text
