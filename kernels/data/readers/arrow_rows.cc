#include "headrace/kernels/data/readers/arrow_rows.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/ragged/packed_tensors.h"

namespace headrace {
namespace {

using Owner = std::shared_ptr<const void>;

constexpr size_t kMaxLevels = 32;

// Dates, times and durations are the integers that they are stored as.
DataType NumberType(std::string_view format) {
  static constexpr std::pair<std::string_view, DataType> kTypes[] = {
      {"c", DataType::kInt8},    {"C", DataType::kUint8},
      {"s", DataType::kInt16},   {"S", DataType::kUint16},
      {"i", DataType::kInt32},   {"I", DataType::kUint32},
      {"l", DataType::kInt64},   {"L", DataType::kUint64},
      {"e", DataType::kFloat16}, {"f", DataType::kFloat32},
      {"g", DataType::kFloat64}, {"tdD", DataType::kInt32},
      {"tts", DataType::kInt32}, {"ttm", DataType::kInt32},
      {"tdm", DataType::kInt64}, {"ttu", DataType::kInt64},
      {"ttn", DataType::kInt64}, {"ts", DataType::kInt64},
      {"tD", DataType::kInt64}};
  for (const auto& [prefix, dtype] : kTypes) {
    if (format.starts_with(prefix)) return dtype;
  }
  return DataType::kInvalid;
}

bool ParseWidth(std::string_view format, std::string_view prefix,
                int64_t& width) {
  return absl::ConsumePrefix(&format, prefix) &&
         absl::SimpleAtoi(format, &width) && width >= 0;
}

std::string_view NameOf(const ArrowSchema& schema) {
  return schema.name == nullptr ? "" : schema.name;
}

const char* BufferOf(const ArrowArray& array, int index) {
  return static_cast<const char*>(array.buffers[index]);
}

bool Bit(const ArrowArray& array, int buffer, int64_t position) {
  const int64_t index = array.offset + position;
  return (BufferOf(array, buffer)[index / 8] >> index % 8 & 1) != 0;
}

// The interface does not promise alignment.
template <typename T>
T Load(const char* data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

int64_t OffsetAt(const ArrowArray& array, int64_t width, int64_t position) {
  const int64_t index = array.offset + position;
  return width == 4 ? Load<int32_t>(BufferOf(array, 1), index)
                    : Load<int64_t>(BufferOf(array, 1), index);
}

absl::Status Damaged(std::string_view column) {
  return DataLoss("the offsets of column '", column, "' are damaged");
}

absl::Status Null(std::string_view column) {
  return InvalidArgument("column '", column,
                         "' has a null, and there is no default for it");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ArrowRows>> ArrowRows::Import(
    const ArrowSchema& schema, const ArrowArray& array, Owner owner,
    const ElementSpec& spec) {
  std::shared_ptr<ArrowRows> rows(new ArrowRows);
  rows->size_ = array.length;
  HR_RETURN_IF_ERROR(rows->AddColumns(schema, array, {}));
  if (rows->columns_.size() != spec.size()) {
    return InvalidArgument("there are ", rows->columns_.size(),
                           " columns, not ", spec.size());
  }
  for (size_t i = 0; i < spec.size(); ++i) {
    Column& column = rows->columns_[i];
    if (spec[i].dtype == DataType::kVariant) {
      for (int axis = 0; axis < column.shape.rank(); ++axis) {
        if (column.shape.dim(axis) == kUnknownDim) column.ragged_rank = axis;
      }
      if (column.ragged_rank >= 0) continue;
    }
    if (column.dtype != spec[i].dtype ||
        !column.shape.IsCompatibleWith(spec[i].shape)) {
      return InvalidArgument("column '", column.name, "' is ", column.dtype,
                             column.shape, ", not ", spec[i].dtype,
                             spec[i].shape);
    }
    if (spec[i].shape.rank() >= 0) column.shape = spec[i].shape;
  }
  // Strings hold on to a Buffer, so the owner lives in one.
  rows->owner_ =
      BufferPtr(Buffer::Allocate(sizeof(Owner), [](char* data, size_t) {
        std::destroy_at(reinterpret_cast<Owner*>(data));
      }));
  if (!rows->owner_) return ResourceExhausted("out of memory");
  new (rows->owner_->data()) Owner(std::move(owner));
  return rows;
}

absl::Status ArrowRows::AddColumns(const ArrowSchema& schema,
                                   const ArrowArray& array, Column column) {
  const std::string_view format = schema.format;
  Level& level = column.levels.emplace_back(Level{&array});
  int64_t buffers = 2;
  if (format == "+s") {
    buffers = 1;
  } else if (ParseWidth(format, "+w:", level.width)) {
    buffers = 1;
    level.layout = Layout::kFixedList;
    column.shape.AddDim(level.width);
  } else if (format == "+l" || format == "+L") {
    level = {&array, Layout::kList, format == "+l" ? 4 : 8};
    column.shape.AddDim(kUnknownDim);
  } else if (format == "z" || format == "u" || format == "Z" || format == "U") {
    buffers = 3;
    level = {&array, Layout::kBytes, format == "z" || format == "u" ? 4 : 8};
    column.dtype = DataType::kString;
  } else if (ParseWidth(format, "w:", level.width)) {
    level.layout = Layout::kFixedBytes;
    column.dtype = DataType::kString;
  } else if (format == "b") {
    level.layout = Layout::kBits;
    column.dtype = DataType::kBool;
  } else if (NumberType(format) != DataType::kInvalid) {
    column.dtype = NumberType(format);
    level.layout = Layout::kNumbers;
    level.width = DataTypeSize(column.dtype);
  } else {
    buffers = -1;
  }
  if (buffers < 0 || schema.dictionary != nullptr ||
      column.levels.size() > kMaxLevels) {
    return Unimplemented("column '", column.name, "' has the Arrow format '",
                         format, "', which has no tensor form");
  }
  const bool is_leaf = column.dtype != DataType::kInvalid;
  const bool is_struct = level.layout == Layout::kStruct;
  if (array.n_buffers != buffers || array.n_children != schema.n_children ||
      (!is_struct && array.n_children != (is_leaf ? 0 : 1))) {
    return InvalidArgument("column '", column.name, "' does not fit its type");
  }
  std::vector<int64_t> order(schema.n_children);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int64_t i) { return NameOf(*schema.children[i]); });
  for (const int64_t i : order) {
    Column child = column;
    if (is_struct) {
      absl::StrAppend(&child.name, child.name.empty() ? "" : ".",
                      NameOf(*schema.children[i]));
    }
    HR_RETURN_IF_ERROR(
        AddColumns(*schema.children[i], *array.children[i], std::move(child)));
  }
  if (is_leaf) columns_.push_back(std::move(column));
  return absl::OkStatus();
}

inline absl::Status ArrowRows::CheckPresent(const Column& column,
                                            const ArrowArray& array,
                                            Range range) {
  if (range.begin < 0 || range.begin > range.end || range.end > array.length) {
    return Damaged(column.name);
  }
  if (array.null_count != 0 && array.buffers[0] != nullptr) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (!Bit(array, 0, i)) return Null(column.name);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ArrowRows::Range> ArrowRows::Locate(const Column& column,
                                                   Range rows,
                                                   TensorShape& shape) {
  auto [begin, end] = rows;
  for (const auto& [array, layout, width] : column.levels) {
    HR_RETURN_IF_ERROR(CheckPresent(column, *array, {begin, end}));
    if (layout == Layout::kStruct || layout == Layout::kFixedList) {
      const int64_t scale = layout == Layout::kStruct ? 1 : width;
      if (__builtin_mul_overflow(array->offset + end, scale, &end)) {
        return Damaged(column.name);
      }
      begin = (array->offset + begin) * scale;
      if (layout == Layout::kFixedList) shape.AddDim(width);
    } else if (layout == Layout::kList) {
      int64_t length = std::max<int64_t>(column.shape.dim(shape.rank()), 0);
      const int64_t start = begin < end ? OffsetAt(*array, width, begin) : 0;
      int64_t stop = start;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t next = OffsetAt(*array, width, i + 1);
        if (stop < 0 || next < stop) return Damaged(column.name);
        if (i > begin && next - stop != length) {
          return InvalidArgument("column '", column.name, "' has lists of ",
                                 length, " and of ", next - stop,
                                 " items in one row, which make no dense "
                                 "tensor. Name it in `ragged`");
        }
        length = next - std::exchange(stop, next);
      }
      shape.AddDim(length);
      begin = start;
      end = stop;
    }
  }
  if (!shape.IsCompatibleWith(column.shape)) {
    return InvalidArgument("column '", column.name, "' has shape ", shape,
                           ", not ", column.shape);
  }
  return Range{begin, end};
}

absl::Status ArrowRows::Copy(const Column& column, Range values, Tensor& to,
                             int64_t first) const {
  const auto& [array, layout, width] = column.levels.back();
  const int64_t count = values.end - values.begin;
  if (count == 0) return absl::OkStatus();
  if (layout == Layout::kNumbers) {
    std::memcpy(to.mutable_data() + first * width,
                BufferOf(*array, 1) + (array->offset + values.begin) * width,
                count * width);
    return absl::OkStatus();
  }
  for (int64_t i = values.begin; i < values.end; ++i, ++first) {
    if (layout == Layout::kBits) {
      to.mutable_flat<bool>()[first] = Bit(*array, 1, i);
      continue;
    }
    std::string_view bytes;
    if (layout == Layout::kFixedBytes) {
      bytes = std::string_view(
          BufferOf(*array, 1) + (array->offset + i) * width, width);
    } else {
      const int64_t begin = OffsetAt(*array, width, i);
      const int64_t end = OffsetAt(*array, width, i + 1);
      if (begin < 0 || begin > end ||
          end > OffsetAt(*array, width, array->length)) {
        return Damaged(column.name);
      }
      bytes = std::string_view(BufferOf(*array, 2) + begin, end - begin);
    }
    to.mutable_flat<String>()[first] = String(*owner_, bytes);
  }
  return absl::OkStatus();
}

absl::Status ArrowRows::ReadRagged(const Column& column, int64_t row,
                                   Tensor& to) const {
  PackedTensors::Tensors parts;
  TensorShape shape = column.shape.Subshape(column.ragged_rank);
  Range range = {row, row + 1};
  int axis = 0;
  for (const auto& [array, layout, width] : column.levels) {
    HR_RETURN_IF_ERROR(CheckPresent(column, *array, range));
    if (layout == Layout::kStruct) {
      range = {array->offset + range.begin, array->offset + range.end};
    }
    if (layout != Layout::kList && layout != Layout::kFixedList) continue;
    // Where the items of a list start, or -1 if that is beyond counting.
    const auto start = [&](int64_t list) -> int64_t {
      if (layout == Layout::kList) return OffsetAt(*array, width, list);
      int64_t item;
      return __builtin_mul_overflow(array->offset + list, width, &item) ? -1
                                                                        : item;
    };
    const int64_t lists = range.end - range.begin;
    // An empty array need not have offsets.
    const Range items =
        lists == 0 ? Range{0, 0} : Range{start(range.begin), start(range.end)};
    if (items.begin < 0 || items.begin > items.end) return Damaged(column.name);
    if (axis > 0 && axis <= column.ragged_rank) {
      HR_RETURN_IF_ERROR(
          parts.emplace_back().Reallocate(DataType::kInt64, {lists + 1}));
      const absl::Span<int64_t> splits = parts.back().mutable_flat<int64_t>();
      splits[0] = 0;
      for (int64_t i = 1; i <= lists; ++i) {
        const int64_t next = start(range.begin + i);
        if (next < items.begin + splits[i - 1]) return Damaged(column.name);
        splits[i] = next - items.begin;
      }
    }
    if (axis++ == column.ragged_rank) shape.set_dim(0, items.end - items.begin);
    range = items;
  }
  HR_RETURN_IF_ERROR(
      parts.emplace_back().Reallocate(column.dtype, std::move(shape)));
  HR_RETURN_IF_ERROR(Copy(column, range, parts.back(), 0));
  to.SetScalar<Variant>(std::make_shared<PackedRagged>(std::move(parts)));
  return absl::OkStatus();
}

absl::Status ArrowRows::Read(int64_t row, Element& element) const {
  element.components.resize(columns_.size());
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].ragged_rank >= 0) {
      HR_RETURN_IF_ERROR(ReadRagged(columns_[i], row, element.components[i]));
      continue;
    }
    TensorShape shape;
    HR_ASSIGN_OR_RETURN(const Range values,
                        Locate(columns_[i], {row, row + 1}, shape));
    Tensor& component = element.components[i];
    HR_RETURN_IF_ERROR(
        component.Reallocate(columns_[i].dtype, std::move(shape)));
    HR_RETURN_IF_ERROR(Copy(columns_[i], values, component, 0));
  }
  return absl::OkStatus();
}

std::optional<RowBlock> ArrowRows::ReadBlock(int64_t row, int64_t count) const {
  RowBlock block = {.size = count};
  for (const Column& column : columns_) {
    if (column.ragged_rank >= 0) return std::nullopt;
    TensorShape shape;
    const absl::StatusOr<Range> values =
        Locate(column, {row, row + count}, shape);
    shape.InsertDim(0, count);
    Tensor& rows = block.columns.emplace_back().values;
    if (!values.ok() || !rows.Reallocate(column.dtype, std::move(shape)).ok() ||
        !Copy(column, *values, rows, 0).ok()) {
      return std::nullopt;
    }
  }
  return block;
}

}  // namespace headrace
