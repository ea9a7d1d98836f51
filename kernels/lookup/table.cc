#include "headrace/kernels/lookup/table.h"

#include <type_traits>
#include <vector>

#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace::lookup {
namespace {

absl::StatusOr<Tensor> Pick(const Tensor& vector,
                            const std::vector<int64_t>& positions) {
  HR_ASSIGN_OR_RETURN(
      Tensor picked, Tensor::Allocate(vector.dtype(), {std::ssize(positions)}));
  for (size_t i = 0; i < positions.size(); ++i) {
    CopyElements(vector, positions[i], picked, i, 1);
  }
  return picked;
}

absl::StatusOr<Variant> Load(std::vector<Tensor> parts) {
  if (parts.size() != 2 || parts[0].rank() != 1 ||
      parts[0].shape() != parts[1].shape() ||
      !IsIn(parts[0].dtype(), kIndexTypes | TypesOf(DataType::kString))) {
    return InvalidArgument("a stored lookup table is malformed");
  }
  return Table::Create(parts[0], parts[1]);
}

const bool kLoadable = StorableValue::Register("lookup table", Load);

}  // namespace

absl::StatusOr<const Table*> Table::FromTensor(const Tensor& handle) {
  const auto* table =
      handle.size() == 1
          ? dynamic_cast<const Table*>(handle.scalar<Variant>().get())
          : nullptr;
  if (table == nullptr) return InvalidArgument("table_handle is not a table");
  return table;
}

absl::StatusOr<std::shared_ptr<const Table>> Table::Create(
    const Tensor& keys, const Tensor& values) {
  std::shared_ptr<Table> table(new Table(keys, values));
  std::vector<int64_t> distinct;
  for (int64_t i = 0; i < keys.size(); ++i) {
    const int64_t first = table->Index(i);
    if (first == i) {
      distinct.push_back(i);
    } else if (!SameContents(values.Row(first), values.Row(i))) {
      return FailedPrecondition("key ", SummarizeValues(keys.Row(i)),
                                " has two values, ",
                                SummarizeValues(values.Row(first)), " and ",
                                SummarizeValues(values.Row(i)));
    }
  }
  if (distinct.size() == keys.size()) return table;
  HR_ASSIGN_OR_RETURN(const Tensor kept_keys, Pick(keys, distinct));
  HR_ASSIGN_OR_RETURN(const Tensor kept_values, Pick(values, distinct));
  return Create(kept_keys, kept_values);
}

int64_t Table::Index(int64_t i) {
  if (keys_.dtype() == DataType::kString) {
    return by_string_.try_emplace(keys_.flat<String>()[i].view(), i)
        .first->second;
  }
  return by_integer_.try_emplace(IndexAt(keys_, i), i).first->second;
}

void Table::Find(const Tensor& keys, const Tensor& fallback,
                 Tensor& out) const {
  DispatchBySize(values_.dtype(), [&]<typename T>() {
    const auto find_each = [&](const auto& positions, auto wanted) {
      const T* values = values_.bits<T>().data();
      T* result = out.mutable_bits<T>().data();
      for (const auto& key : wanted) {
        using Key = std::remove_cvref_t<decltype(positions)>::key_type;
        const auto found = positions.find(static_cast<Key>(key));
        *result++ = found == positions.end() ? fallback.bits<T>()[0]
                                             : values[found->second];
      }
    };
    if (keys.dtype() == DataType::kString) {
      find_each(by_string_, keys.flat<String>());
    } else if (keys.dtype() == DataType::kInt64) {
      find_each(by_integer_, keys.flat<int64_t>());
    } else {
      find_each(by_integer_, keys.flat<int32_t>());
    }
  });
}

}  // namespace headrace::lookup
