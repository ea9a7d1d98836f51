#ifndef HEADRACE_CC_CLI_FEATURE_CENSUS_H_
#define HEADRACE_CC_CLI_FEATURE_CENSUS_H_

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/tstring.h"

namespace headrace {

// Learns which features a set of Examples or SequenceExamples has.
class FeatureCensus {
 public:
  // What is known of one feature, or of the steps of one feature list.
  struct Tally {
    void Merge(const Tally& other);

    int64_t records = 0;
    uint32_t kinds = 0;  // Bit n is for field n of the Feature message.
    int64_t min_size = std::numeric_limits<int64_t>::max();
    int64_t max_size = 0;
  };

  void Add(const String& record);

  // Python code for the spec that parses every record that is such a message.
  std::string Spec() const;

 private:
  using Tallies = absl::flat_hash_map<std::string, Tally>;

  std::string Dictionary(std::string_view name, const Tallies& tallies,
                         bool of_lists) const;

  int64_t messages_ = 0;
  int64_t others_ = 0;
  bool has_more_names_ = false;
  Tallies features_;
  Tallies lists_;
};

}  // namespace headrace

#endif  // HEADRACE_CC_CLI_FEATURE_CENSUS_H_
