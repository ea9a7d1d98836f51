#include "headrace/cc/cli/feature_census.h"

#include <algorithm>
#include <bit>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "headrace/cc/cli/printable.h"
#include "headrace/kernels/parsing/value_list.h"
#include "headrace/kernels/parsing/wire.h"

namespace headrace {
namespace {

using Tally = FeatureCensus::Tally;
using RecordTallies = absl::flat_hash_map<std::string_view, Tally>;

// Records whose keys are data would otherwise fill the memory.
constexpr size_t kMaxNames = 100'000;

// By the number of their field in the Feature message.
constexpr DataType kKinds[] = {DataType::kInvalid, DataType::kString,
                               DataType::kFloat32, DataType::kInt64};

// Calls `visit` with the number and contents of each field, while it returns
// true. In these messages every field is a string or a message.
template <typename Visit>
bool EachField(std::string_view message, uint32_t last_number, Visit visit) {
  wire::Reader reader(message);
  for (wire::Field field; reader.Next(field);) {
    if (field.number() > last_number ||
        field.tag != wire::Tag(field.number(), wire::kBytes) ||
        !visit(field.number(), field.payload)) {
      return false;
    }
  }
  return reader.done();
}

bool AddFeature(const String& record, std::string_view feature, Tally& tally) {
  uint32_t kind = 0;
  ValueList values;
  if (!EachField(feature, 3,
                 [&](uint32_t number, std::string_view) {
                   return (kind = number) != 0;
                 }) ||
      (kind != 0 && !values.Open(record, feature, kKinds[kind]).ok())) {
    return false;
  }
  tally.Merge({.kinds = kind == 0 ? 0 : 1u << kind,
               .min_size = values.size(),
               .max_size = values.size()});
  return true;
}

// Reads a Features or FeatureLists message. Of entries with one key the last
// counts.
bool ReadMap(const String& record, std::string_view map, bool of_lists,
             RecordTallies& tallies) {
  return EachField(map, 1, [&](uint32_t, std::string_view entry) {
    std::string_view key;
    std::string_view value;
    const auto keep = [&](uint32_t number, std::string_view payload) {
      (number == 1 ? key : value) = payload;
      return true;
    };
    if (!EachField(entry, 2, keep)) return false;
    Tally& tally = tallies[key] = {.records = 1};
    if (!of_lists) return AddFeature(record, value, tally);
    return EachField(value, 1, [&](uint32_t, std::string_view step) {
      return AddFeature(record, step, tally);
    });
  });
}

std::string KindNames(uint32_t kinds) {
  std::vector<std::string> names;
  for (uint32_t kind = 1; kind < std::size(kKinds); ++kind) {
    if ((kinds >> kind & 1) != 0)
      names.push_back(absl::StrCat("tf.", kKinds[kind]));
  }
  return names.empty() ? "tf.string" : absl::StrJoin(names, " and ");
}

std::string Entry(std::string_view name, const Tally& tally, int64_t records,
                  bool is_list) {
  const std::string key = PythonLiteral(name);
  const std::string dtype = KindNames(tally.kinds);
  if (!IsUtf8(name))
    return absl::StrCat("# ", key, " is left out, since it is not UTF-8.");
  if (std::popcount(tally.kinds) > 1) {
    return absl::StrCat("# ", key, " cannot be parsed, since it holds ", dtype,
                        ".");
  }
  const bool is_fixed = tally.min_size == tally.max_size && tally.max_size > 0;
  const bool is_always_there = tally.records == records;
  const std::string fixed =
      absl::StrCat("[", tally.max_size == 1 ? "" : absl::StrCat(tally.max_size),
                   "], ", dtype);
  std::string feature = absl::StrCat("VarLenFeature(", dtype);
  if (is_fixed && is_list) {
    feature = absl::StrCat("FixedLenSequenceFeature(", fixed,
                           is_always_there ? "" : ", allow_missing=True");
  } else if (is_fixed && is_always_there) {
    feature = absl::StrCat("FixedLenFeature(", fixed);
  }

  std::vector<std::string> notes;
  if (tally.max_size == 0) {
    notes.emplace_back("always empty");
  } else if (!is_fixed) {
    notes.push_back(absl::StrCat(tally.min_size, " to ", tally.max_size,
                                 is_list ? " values a step" : " values"));
  }
  if (!is_always_there)
    notes.push_back(
        absl::StrCat("in ", tally.records, " of ", records, " records"));
  return absl::StrCat(key, ": tf.io.", feature, "),",
                      notes.empty() ? "" : "  # ", absl::StrJoin(notes, ", "));
}

}  // namespace

void FeatureCensus::Tally::Merge(const Tally& other) {
  records += other.records;
  kinds |= other.kinds;
  min_size = std::min(min_size, other.min_size);
  max_size = std::max(max_size, other.max_size);
}

void FeatureCensus::Add(const String& record) {
  RecordTallies features;
  RecordTallies lists;
  const auto read = [&](uint32_t number, std::string_view map) {
    return ReadMap(record, map, number == 2, number == 2 ? lists : features);
  };
  if (!EachField(record, 2, read)) {
    ++others_;
    return;
  }
  ++messages_;
  const auto merge = [&](const RecordTallies& from, Tallies& to) {
    for (const auto& [name, tally] : from) {
      if (to.size() < kMaxNames || to.contains(name)) {
        to[name].Merge(tally);
      } else {
        has_more_names_ = true;
      }
    }
  };
  merge(features, features_);
  merge(lists, lists_);
}

std::string FeatureCensus::Dictionary(std::string_view name,
                                      const Tallies& tallies,
                                      bool of_lists) const {
  std::string text = absl::StrCat(name, " = {\n");
  for (const auto& [key, tally] :
       std::map<std::string_view, Tally>(tallies.begin(), tallies.end())) {
    absl::StrAppend(&text, "    ", Entry(key, tally, messages_, of_lists),
                    "\n");
  }
  return text + "}\n";
}

std::string FeatureCensus::Spec() const {
  if (features_.empty() && lists_.empty()) {
    return "# No record is an Example or a SequenceExample with features.\n";
  }
  std::string text = lists_.empty() ? "# For tf.io.parse_example.\n"
                                    : "# For tf.io.parse_sequence_example.\n";
  if (others_ > 0) {
    absl::StrAppend(&text, "# ", others_, " of ", others_ + messages_,
                    " records hold something else.\n");
  }
  if (has_more_names_)
    absl::StrAppend(&text, "# Only the first ", kMaxNames,
                    " names are listed.\n");
  if (lists_.empty()) return text + Dictionary("features", features_, false);
  return text + Dictionary("context_features", features_, false) +
         Dictionary("sequence_features", lists_, true);
}

}  // namespace headrace
