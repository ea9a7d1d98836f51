#include "headrace/kernels/parsing/value_list.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace headrace {
namespace {

constexpr uint32_t kPackedTag = wire::Tag(1, wire::kBytes);

absl::Status Malformed() { return InvalidArgument("is malformed"); }

DataType KindOf(const wire::Field& field) {
  switch (field.tag) {
    case wire::Tag(1, wire::kBytes):
      return DataType::kString;
    case wire::Tag(2, wire::kBytes):
      return DataType::kFloat32;
    case wire::Tag(3, wire::kBytes):
      return DataType::kInt64;
    default:
      return DataType::kInvalid;
  }
}

// The number of values in one field of a list, or -1 if it is malformed.
int64_t CountValues(const wire::Field& field, DataType dtype) {
  const bool packed = field.tag == kPackedTag;
  switch (dtype) {
    case DataType::kString:
      return packed ? 1 : -1;
    case DataType::kFloat32:
      if (!packed && field.tag != wire::Tag(1, wire::kFixed32)) return -1;
      if (field.payload.size() % sizeof(float) != 0) return -1;
      return field.payload.size() / sizeof(float);
    default:
      if (!packed && field.tag != wire::Tag(1, wire::kVarint)) return -1;
      return wire::CountVarints(field.payload);
  }
}

}  // namespace

absl::Status ValueList::Open(const String& record, std::string_view feature,
                             DataType dtype) {
  *this = {};
  if (feature.empty()) return absl::OkStatus();
  wire::Field field;
  if (!wire::Reader(feature).Next(field)) return Malformed();
  const DataType kind = KindOf(field);
  if (kind == DataType::kInvalid) return Malformed();
  if (kind != dtype) {
    return InvalidArgument("holds ", kind, " values, but ", dtype,
                           " is wanted");
  }
  record_ = &record;
  list_ = field.payload;
  wire::Reader reader(list_);
  while (reader.Next(field)) {
    const int64_t count = CountValues(field, dtype);
    if (count < 0) return Malformed();
    size_ += count;
  }
  return reader.done() ? absl::OkStatus() : Malformed();
}

absl::Status ValueList::CopyTo(Tensor& out, int64_t offset) const {
  if (size_ == 0) return absl::OkStatus();
  wire::Reader reader(list_);
  for (wire::Field field; reader.Next(field);) {
    const std::string_view bytes = field.payload;
    if (out.dtype() == DataType::kString) {
      out.mutable_flat<String>()[offset] = record_->Share(bytes);
    } else if (out.dtype() == DataType::kFloat32) {
      std::memcpy(out.mutable_flat<float>().data() + offset, bytes.data(),
                  bytes.size());
    } else if (!wire::DecodeVarints(
                   bytes, out.mutable_flat<int64_t>().data() + offset)) {
      return Malformed();
    }
    // A packed list is nearly always alone, and need not be counted again.
    if (!reader.done()) offset += CountValues(field, out.dtype());
  }
  return absl::OkStatus();
}

absl::Status ValueList::Check(DataType dtype) const {
  if (dtype != DataType::kInt64) return absl::OkStatus();
  wire::Reader reader(list_);
  for (wire::Field field; reader.Next(field);) {
    if (!wire::HasOnlyValidVarints(field.payload)) return Malformed();
  }
  return absl::OkStatus();
}

int64_t TotalSize(absl::Span<const ValueList> lists) {
  int64_t total = 0;
  for (const ValueList& list : lists) total += list.size();
  return total;
}

int64_t LargestSize(absl::Span<const ValueList> lists) {
  int64_t largest = 0;
  for (const ValueList& list : lists) largest = std::max(largest, list.size());
  return largest;
}

absl::Status OutputValues(KernelContext& ctx, int output,
                          absl::Span<const ValueList> lists) {
  HR_ASSIGN_OR_RETURN(Tensor * values,
                      ctx.Allocate(output, {TotalSize(lists)}));
  int64_t offset = 0;
  for (const ValueList& list : lists) {
    HR_RETURN_IF_ERROR(list.CopyTo(*values, offset));
    offset += list.size();
  }
  return absl::OkStatus();
}

absl::Status OutputRowSplits(KernelContext& ctx, int output,
                             absl::Span<const ValueList> lists) {
  HR_ASSIGN_OR_RETURN(Tensor * splits,
                      ctx.Allocate(output, {std::ssize(lists) + 1}));
  const auto fill = [&]<typename T>(absl::Span<T> out) {
    if (TotalSize(lists) > std::numeric_limits<T>::max()) {
      return InvalidArgument("has too many values for int32 row splits");
    }
    out[0] = 0;
    for (size_t i = 0; i < lists.size(); ++i) {
      out[i + 1] = out[i] + lists[i].size();
    }
    return absl::OkStatus();
  };
  return splits->dtype() == DataType::kInt32
             ? fill(splits->mutable_flat<int32_t>())
             : fill(splits->mutable_flat<int64_t>());
}

}  // namespace headrace
