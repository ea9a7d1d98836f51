// simdjson's On-Demand interface finds the structure, checks the UTF-8 and
// converts strings and fractions. It leaves each other word as it is written,
// so that NaN and integers of any size are no obstacle.

#include "headrace/kernels/json/json_parser.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/type_dispatch.h"
#include "simdjson.h"

namespace headrace::json {
namespace {

namespace od = simdjson::ondemand;

// As deep as Python goes by default. It bounds the use of the stack.
constexpr int kMaxNesting = 1000;

ABSL_ATTRIBUTE_NOINLINE absl::Status Malformed(simdjson::error_code code) {
  std::string_view cause = "a comma, colon, bracket or key is out of place";
  switch (code) {
    case simdjson::MEMALLOC:
      return ResourceExhausted("no memory to parse the JSON");
    case simdjson::CAPACITY:
      return InvalidArgument("the JSON has more than 4 GiB");
    case simdjson::EMPTY:
      cause = "it is empty";
      break;
    case simdjson::UTF8_ERROR:
      cause = "it is not in UTF-8";
      break;
    case simdjson::UNCLOSED_STRING:
      cause = "a string does not end";
      break;
    case simdjson::UNESCAPED_CHARS:
      cause = "a string has a control character that is not escaped";
      break;
    case simdjson::STRING_ERROR:
      cause = "a string has a bad escape";
      break;
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      cause = "it does not end with the end of its object";
      break;
    case simdjson::TRAILING_CONTENT:
      cause = "there is more after the object";
      break;
    default:
      break;
  }
  return InvalidArgument("not valid JSON: ", cause);
}

#define HR_RETURN_IF_MALFORMED(...)                       \
  if (const simdjson::error_code hr_code = (__VA_ARGS__); \
      ABSL_PREDICT_FALSE(hr_code != simdjson::SUCCESS))   \
  return Malformed(hr_code)

std::string Excerpt(std::string_view text) {
  constexpr size_t kMost = 60;
  return absl::StrCat(absl::CHexEscape(text.substr(0, kMost)),
                      text.size() > kMost ? "..." : "");
}

bool IsSpace(char c) {
  return c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n');
}

// The commonest numbers in long lists are ids. This gives one of up to nine
// digits, or else -1.
int32_t SmallInteger(std::string_view text) {
  if (text.empty() || text.size() > 9 || (text[0] == '0' && text.size() > 1)) {
    return -1;
  }
  int32_t value = 0;
  for (const char c : text) {
    if (c < '0' || c > '9') return -1;
    value = 10 * value + (c - '0');
  }
  return value;
}

// A value that is no object, list or string.
struct Word {
  enum Kind { kInvalid, kNull, kBool, kInteger, kFraction, kNotFinite };

  explicit Word(od::value& value) : text(value.raw_json_token()) {
    while (!text.empty() && IsSpace(text.back())) {
      text.remove_suffix(1);
    }
    kind = KindOfNumber(text);
    if (kind != kInvalid) return;
    if (text == "null") kind = kNull;
    if (text == "true" || text == "false") kind = kBool;
    if (text == "NaN" || text == "Infinity" || text == "-Infinity") {
      kind = kNotFinite;
    }
  }

  static Kind KindOfNumber(std::string_view text) {
    size_t at = 0;
    const auto take = [&](char one, char other) {
      const bool found =
          at < text.size() && (text[at] == one || text[at] == other);
      at += found;
      return found;
    };
    const auto take_digits = [&] {
      const size_t first = at;
      while (at < text.size() && absl::ascii_isdigit(text[at])) ++at;
      return at > first;
    };
    take('-', '-');
    if (!take('0', '0') && !take_digits()) return kInvalid;
    if (at == text.size()) return kInteger;
    if (take('.', '.') && !take_digits()) return kInvalid;
    if (take('e', 'E')) {
      take('+', '-');
      if (!take_digits()) return kInvalid;
    }
    return at == text.size() ? kFraction : kInvalid;
  }

  absl::Status Check() const {
    if (ABSL_PREDICT_TRUE(kind != kInvalid)) return absl::OkStatus();
    return InvalidArgument("not valid JSON: `", Excerpt(text),
                           "` stands where a value should");
  }

  std::string_view text;
  Kind kind;
};

// Every whole number below this is a double.
constexpr double kExactDoubles = 0x1p53;

// These return whether the word fits. A fraction may be rounded to a float, but
// nothing else may change.
template <std::integral T>
bool Convert(const Word& word, od::value& value, T& out) {
  if (word.kind == Word::kInteger && word.text != "-0") {
    return std::from_chars(word.text.data(),
                           word.text.data() + word.text.size(), out)
               .ec == std::errc();
  }
  double number;
  if (word.kind == Word::kNotFinite || value.get_double().get(number) ||
      number != std::trunc(number) || std::abs(number) >= kExactDoubles ||
      !std::in_range<T>(static_cast<int64_t>(number))) {
    return false;
  }
  out = static_cast<T>(number);
  return true;
}

template <typename T>
  requires(!std::integral<T>)
bool Convert(const Word& word, od::value& value, T& out) {
  using Limits = std::numeric_limits<double>;
  double number = word.text[0] == 'N'   ? Limits::quiet_NaN()
                  : word.text[0] == '-' ? -Limits::infinity()
                                        : Limits::infinity();
  if (word.kind != Word::kNotFinite && value.get_double().get(number)) {
    return false;
  }
  out = static_cast<T>(static_cast<ComputeType<T>>(number));
  const double kept = static_cast<ComputeType<T>>(out);
  if (word.kind != Word::kInteger) {
    return word.kind == Word::kNotFinite || std::isfinite(kept);
  }
  return std::abs(number) < kExactDoubles
             ? kept == number
             : absl::StrFormat("%.0f", kept) == word.text;
}

ABSL_ATTRIBUTE_NOINLINE absl::Status Misfit(const Column& column,
                                            std::string_view found) {
  return InvalidArgument(
      "the column '", column.name, "' has ", found, ", which does not fit its ",
      column.dtype, column.shape.is_scalar() ? "" : column.shape.ToString(),
      ". If the data is right, give another type in `schema` or leave the "
      "column out");
}

absl::Status AddWord(const Word& word, od::value& value,
                     ColumnBuilder& builder) {
  const DataType dtype = builder.column().dtype;
  if (word.kind == Word::kBool && dtype == DataType::kBool) {
    builder.Add(word.text == "true");
    return absl::OkStatus();
  }
  if (word.kind == Word::kBool || !IsIn(dtype, kRealTypes)) {
    return Misfit(builder.column(), Excerpt(word.text));
  }
  return Dispatch<kRealTypes>(dtype, [&]<typename T>() {
    T number{};
    if (!Convert(word, value, number)) {
      return Misfit(builder.column(), Excerpt(word.text));
    }
    builder.Add(number);
    return absl::OkStatus();
  });
}

simdjson::error_code GetKey(od::field& field, std::string_view& key) {
  key = field.escaped_key();
  if (!absl::StrContains(key, '\\')) return simdjson::SUCCESS;
  return field.unescaped_key(/*allow_replacement=*/true).get(key);
}

absl::Status TooDeep() {
  return InvalidArgument("the JSON is nested more than ", kMaxNesting, " deep");
}

// Checks a value that is not wanted.
absl::Status Pass(od::value& value, int nesting) {
  if (nesting > kMaxNesting) return TooDeep();
  std::string_view text;
  switch (value.type().value_unsafe()) {
    case od::json_type::object: {
      od::object object;
      HR_RETURN_IF_MALFORMED(value.get_object().get(object));
      for (auto each : object) {
        od::field field;
        HR_RETURN_IF_MALFORMED(std::move(each).get(field));
        HR_RETURN_IF_MALFORMED(GetKey(field, text));
        HR_RETURN_IF_ERROR(Pass(field.value(), nesting + 1));
      }
      return absl::OkStatus();
    }
    case od::json_type::array: {
      od::array array;
      HR_RETURN_IF_MALFORMED(value.get_array().get(array));
      for (auto each : array) {
        od::value item;
        HR_RETURN_IF_MALFORMED(std::move(each).get(item));
        HR_RETURN_IF_ERROR(Pass(item, nesting + 1));
      }
      return absl::OkStatus();
    }
    case od::json_type::string:
      HR_RETURN_IF_MALFORMED(value.get_string(true).get(text));
      return absl::OkStatus();
    default:
      return Word(value).Check();
  }
}

}  // namespace

class Parser::Walker {
 public:
  explicit Walker(const Schema& schema)
      : schema_(schema),
        builders_(schema.columns.begin(), schema.columns.end()),
        seen_in_(schema.keys.size()) {}

  absl::Span<ColumnBuilder> builders() { return absl::MakeSpan(builders_); }

  absl::Status Add(std::string_view text) {
    // simdjson reads beyond the end.
    padded_.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    od::document document;
    HR_RETURN_IF_MALFORMED(
        parser_.iterate(padded_.data(), text.size(), padded_.size())
            .get(document));
    od::object object;
    const simdjson::error_code code = document.get_object().get(object);
    if (code == simdjson::INCORRECT_TYPE) {
      return InvalidArgument("expected a JSON object, found `", Excerpt(text),
                             "`");
    }
    HR_RETURN_IF_MALFORMED(code);
    HR_RETURN_IF_ERROR(AddObject(schema_.keys[0], object, {}));
    return document.at_end() ? absl::OkStatus()
                             : Malformed(simdjson::TRAILING_CONTENT);
  }

 private:
  // What is open around a value.
  struct Place {
    int lists = 0;
    int nesting = 0;  // Objects too.
  };

  absl::Status AddValue(const Key& key, od::value& value, Place place) {
    if (place.nesting > kMaxNesting) return TooDeep();
    const od::json_type type = value.type().value_unsafe();
    if (type == od::json_type::array) return AddList(key, value, place);
    if (type == od::json_type::object) {
      if (key.is_column) return Unexpected(key, "an object");
      od::object object;
      HR_RETURN_IF_MALFORMED(value.get_object().get(object));
      return AddObject(key, object, place);
    }
    ColumnBuilder* builder =
        key.is_column ? &builders_[key.columns[0]] : nullptr;
    const bool is_due =
        builder != nullptr && builder->column().shape.rank() == place.lists;
    if (type == od::json_type::string) {
      std::string_view text;
      HR_RETURN_IF_MALFORMED(value.get_string(true).get(text));
      if (!is_due || builder->column().dtype != DataType::kString) {
        return Unexpected(key, absl::StrCat("\"", Excerpt(text), "\""));
      }
      builder->AddString(text);
      return absl::OkStatus();
    }
    const Word word(value);
    HR_RETURN_IF_ERROR(word.Check());
    if (word.kind == Word::kNull) return AddDefaults(key, place, "null");
    return is_due ? AddWord(word, value, *builder)
                  : Unexpected(key, Excerpt(word.text));
  }

  // Null unless the values within so many lists are int32 or int64.
  ColumnBuilder* BuilderOfIds(const Key& key, int lists) {
    if (!key.is_column) return nullptr;
    ColumnBuilder& builder = builders_[key.columns[0]];
    const Column& column = builder.column();
    return column.shape.rank() == lists && IsIn(column.dtype, kIndexTypes)
               ? &builder
               : nullptr;
  }

  absl::Status AddList(const Key& key, od::value& value, Place place) {
    for (const int column : key.columns) {
      if (schema_.columns[column].shape.rank() == place.lists) {
        return Misfit(schema_.columns[column],
                      place.lists == 0 ? "a list" : "one more level of lists");
      }
    }
    od::array array;
    HR_RETURN_IF_MALFORMED(value.get_array().get(array));
    ColumnBuilder* const ids = BuilderOfIds(key, place.lists + 1);
    int64_t length = 0;
    for (auto each : array) {
      od::value item;
      HR_RETURN_IF_MALFORMED(std::move(each).get(item));
      ++length;
      if (const int32_t id = ids ? SmallInteger(item.raw_json_token()) : -1;
          id >= 0) {
        ids->column().dtype == DataType::kInt32 ? ids->Add(id)
                                                : ids->Add(int64_t{id});
        continue;
      }
      HR_RETURN_IF_ERROR(
          AddValue(key, item, {place.lists + 1, place.nesting + 1}));
    }
    for (const int column : key.columns) {
      HR_RETURN_IF_ERROR(builders_[column].EndList(place.lists, length));
    }
    return absl::OkStatus();
  }

  absl::Status AddObject(const Key& key, od::object& object, Place place) {
    const uint64_t number = ++objects_;
    ++place.nesting;
    for (auto each : object) {
      od::field field;
      std::string_view name;
      HR_RETURN_IF_MALFORMED(std::move(each).get(field));
      HR_RETURN_IF_MALFORMED(GetKey(field, name));
      const auto found = key.children.find(name);
      if (found == key.children.end()) {
        HR_RETURN_IF_ERROR(PassKey(key, name, field.value(), place));
        continue;
      }
      const Key& child = schema_.keys[found->second];
      if (std::exchange(seen_in_[found->second], number) == number) {
        return InvalidArgument("the key '", child.name, "' comes twice");
      }
      HR_RETURN_IF_ERROR(AddValue(child, field.value(), place));
    }
    for (const int child : key.in_order) {
      if (seen_in_[child] == number) continue;
      HR_RETURN_IF_ERROR(AddDefaults(schema_.keys[child], place, "absent"));
    }
    return absl::OkStatus();
  }

  static absl::Status PassKey(const Key& parent, std::string_view name,
                              od::value& value, Place place) {
    const bool is_null = value.type().value_unsafe() == od::json_type::null;
    HR_RETURN_IF_ERROR(Pass(value, place.nesting));
    if (!parent.is_closed || is_null) return absl::OkStatus();
    return InvalidArgument(
        "there is a column '", parent.name, parent.name.empty() ? "" : ".",
        Excerpt(name),
        "', which the first lines lack. To read it, give a value for it in "
        "`defaults`. To leave it out, name the others in `columns`");
  }

  absl::Status AddDefaults(const Key& key, Place place, std::string_view is) {
    for (const int column : key.columns) {
      HR_RETURN_IF_ERROR(builders_[column].AddDefault(place.lists, is));
    }
    return absl::OkStatus();
  }

  absl::Status Unexpected(const Key& key, std::string_view found) const {
    if (key.is_column) return Misfit(schema_.columns[key.columns[0]], found);
    return InvalidArgument("the column '", key.name, "' has ", found,
                           " where an object should be");
  }

  const Schema& schema_;
  std::vector<ColumnBuilder> builders_;
  // For each key, the number of the last object that had it.
  std::vector<uint64_t> seen_in_;
  uint64_t objects_ = 0;
  std::string padded_;
  od::parser parser_;
};

#undef HR_RETURN_IF_MALFORMED

Parser::Parser(const Schema& schema)
    : walker_(std::make_unique<Walker>(schema)) {}

Parser::~Parser() = default;

void Parser::Start() {
  for (ColumnBuilder& builder : columns()) builder.Clear();
}

absl::Status Parser::Add(std::string_view text) { return walker_->Add(text); }

absl::Span<ColumnBuilder> Parser::columns() { return walker_->builders(); }

}  // namespace headrace::json
