#include "headrace/framework/op.h"

#include <map>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"

namespace headrace {
namespace {

std::map<std::string, OpDef, std::less<>>& Registry() {
  static absl::NoDestructor<std::map<std::string, OpDef, std::less<>>> ops;
  return *ops;
}

}  // namespace

OpBuilder::OpBuilder(std::string_view signature) {
  OpDef op;
  ABSL_CHECK_OK(ParseSignature(signature, op)) << signature;
  const std::string name = op.name;
  const auto [entry, is_new] = Registry().emplace(name, std::move(op));
  ABSL_CHECK(is_new) << "op " << name << " is registered twice";
  op_ = &entry->second;
}

OpBuilder& OpBuilder::Attr(std::string_view declaration) {
  ABSL_CHECK_OK(ParseAttr(declaration, *op_)) << op_->name;
  return *this;
}

OpBuilder& OpBuilder::Traits(OpTraits traits) {
  op_->traits |= traits;
  return *this;
}

OpBuilder& OpBuilder::Sequential(std::string_view op) {
  op_->sequential_op = op;
  return *this;
}

OpBuilder& OpBuilder::AnewIf(std::string_view attr, bool by_default) {
  op_->anew_attr = attr;
  return Attr(absl::StrCat(attr, ": bool = ", by_default ? "true" : "false"));
}

OpBuilder& OpBuilder::Shape(ShapeFunction function) {
  op_->shape_function = std::move(function);
  return *this;
}

OpBuilder& OpBuilder::Batching(BatchingRule rule) {
  op_->batching_rule = rule;
  return *this;
}

OpBuilder& OpBuilder::Compute(absl::Status (*kernel)(KernelContext&)) {
  return Factory([kernel](const Node&) { return Kernel(kernel); });
}

OpBuilder& OpBuilder::Factory(KernelFactory factory) {
  op_->kernel_factory = std::move(factory);
  return *this;
}

absl::StatusOr<const OpDef*> LookUpOp(std::string_view name) {
  const auto found = Registry().find(name);
  if (found == Registry().end()) {
    return NotFound("op '", name, "' is not registered");
  }
  return &found->second;
}

std::vector<const OpDef*> RegisteredOps() {
  std::vector<const OpDef*> ops;
  for (const auto& [name, op] : Registry()) ops.push_back(&op);
  return ops;
}

}  // namespace headrace
