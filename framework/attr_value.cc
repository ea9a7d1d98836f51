#include "headrace/framework/attr_value.h"

#include <algorithm>
#include <bit>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

template <typename T>
std::vector<T> Unpack(absl::Span<const AttrValue> items,
                      T (AttrValue::*get)() const) {
  std::vector<T> values;
  values.reserve(items.size());
  for (const AttrValue& item : items) values.push_back((item.*get)());
  return values;
}

}  // namespace

AttrValue::AttrValue(std::string value)
    : kind_(AttrKind::kString),
      boxed_(std::make_shared<std::string>(std::move(value))) {}

AttrValue::AttrValue(TensorShape value)
    : kind_(AttrKind::kShape),
      boxed_(std::make_shared<TensorShape>(std::move(value))) {}

AttrValue::AttrValue(Tensor value)
    : kind_(AttrKind::kTensor),
      boxed_(std::make_shared<Tensor>(std::move(value))) {}

AttrValue::AttrValue(FunctionPtr value)
    : kind_(AttrKind::kFunction), boxed_(std::move(value)) {}

AttrValue::AttrValue(std::vector<AttrValue> values)
    : kind_(AttrKind::kList),
      boxed_(std::make_shared<std::vector<AttrValue>>(std::move(values))) {}

std::vector<int64_t> AttrValue::ints() const {
  return Unpack(list(), &AttrValue::i);
}

std::vector<float> AttrValue::floats() const {
  return Unpack(list(), &AttrValue::f);
}

std::vector<DataType> AttrValue::types() const {
  return Unpack(list(), &AttrValue::type);
}

std::string AttrValue::ToString() const {
  switch (kind_) {
    case AttrKind::kInt:
      return absl::StrCat(i());
    case AttrKind::kFloat:
      return SummarizeValues(Tensor::Scalar(f()));
    case AttrKind::kBool:
      return b() ? "true" : "false";
    case AttrKind::kString:
      return absl::StrCat("'", absl::Utf8SafeCEscape(s()), "'");
    case AttrKind::kType:
      return absl::StrCat(type());
    case AttrKind::kShape:
      return shape().ToString();
    case AttrKind::kTensor:
      return DebugString(tensor());
    case AttrKind::kFunction:
      return "<function>";
    case AttrKind::kList:
      break;
  }
  const auto format = [](std::string* out, const AttrValue& item) {
    out->append(item.ToString());
  };
  return absl::StrCat("[", absl::StrJoin(list(), ", ", format), "]");
}

bool operator==(const AttrValue& a, const AttrValue& b) {
  if (a.kind_ != b.kind_) return false;
  switch (a.kind_) {
    case AttrKind::kFloat:
      return std::bit_cast<uint32_t>(a.f()) == std::bit_cast<uint32_t>(b.f());
    case AttrKind::kString:
      return a.s() == b.s();
    case AttrKind::kShape:
      return a.shape() == b.shape();
    case AttrKind::kTensor:
      return SameContents(a.tensor(), b.tensor());
    case AttrKind::kFunction:
      return a.boxed_ == b.boxed_;
    case AttrKind::kList:
      return a.list() == b.list();
    default:
      return a.int_ == b.int_;
  }
}

AttrMap::AttrMap(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) Set(name, value);
}

const AttrValue* AttrMap::Find(std::string_view name) const {
  for (const auto& [key, value] : entries_) {
    if (key == name) return &value;
  }
  return nullptr;
}

void AttrMap::Set(std::string_view name, AttrValue value) {
  const auto at = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.first >= name; });
  if (at != entries_.end() && at->first == name) {
    at->second = std::move(value);
  } else {
    entries_.emplace(at, name, std::move(value));
  }
}

void AttrMap::Erase(std::string_view name) {
  std::erase_if(entries_,
                [&](const Entry& entry) { return entry.first == name; });
}

}  // namespace headrace
