#include "headrace/framework/compiler/loop_chain.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace headrace {
namespace {

absl::flat_hash_map<std::string, LoopFinder>& Finders() {
  static absl::NoDestructor<absl::flat_hash_map<std::string, LoopFinder>> map;
  return *map;
}

// Reads an array round and round.
struct Cycle {
  const char* Take(int64_t count) {
    const char* taken = data + phase * width;
    phase += count;
    if (phase >= period) phase %= period;
    return taken;
  }

  const char* data;
  size_t width;
  int64_t period;
  int64_t phase = 0;
};

}  // namespace

bool RegisterLoop(std::string_view op, LoopFinder find) {
  return Finders().emplace(op, std::move(find)).second;
}

const LoopFinder* FindLoopFinder(std::string_view op) {
  const auto found = Finders().find(op);
  return found == Finders().end() ? nullptr : &found->second;
}

const char* LoopChain::Repeat(const Tensor& operand, int64_t size,
                              size_t step) {
  if (operand.size() == size) return operand.data();
  const size_t period = operand.byte_size();
  const size_t needed = std::min(size, operand.size() - 1 + kTileSize) *
                        DataTypeSize(operand.dtype());
  std::vector<Line>& lines = repeated_[step];
  if (!steps_[step].operand_is_constant ||
      lines.size() * sizeof(Line) < needed) {
    lines.resize((needed + sizeof(Line) - 1) / sizeof(Line));
    const size_t bytes = lines.size() * sizeof(Line);
    auto* to = reinterpret_cast<char*>(lines.data());
    std::memcpy(to, operand.data(), period);
    for (size_t filled = period; filled < bytes; filled *= 2) {
      std::memcpy(to + filled, to, std::min(filled, bytes - filled));
    }
  }
  return reinterpret_cast<const char*>(lines.data());
}

void LoopChain::Run(const Tensor& in, absl::Span<const Tensor* const> operands,
                    Tensor& out) {
  const int64_t size = in.size();
  if (size == 0) return;
  absl::InlinedVector<Cycle, 8> cycles;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].loop.binary == nullptr) continue;
    const Tensor& operand = *operands[cycles.size()];
    cycles.push_back({Repeat(operand, size, i), DataTypeSize(operand.dtype()),
                      operand.size()});
  }
  const size_t in_width = DataTypeSize(in.dtype());
  const size_t out_width = DataTypeSize(out.dtype());
  for (int64_t done = 0; done < size; done += kTileSize) {
    const int64_t count = std::min(kTileSize, size - done);
    const char* from = in.data() + done * in_width;
    Cycle* cycle = cycles.data();
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      char* to = i + 1 < steps_.size() ? tiles_[i % 2]
                                       : out.mutable_data() + done * out_width;
      if (step.loop.binary == nullptr) {
        step.loop.unary(from, to, count);
      } else if (step.operand_is_left) {
        step.loop.binary(cycle++->Take(count), from, to, count);
      } else {
        step.loop.binary(from, cycle++->Take(count), to, count);
      }
      from = to;
    }
  }
}

}  // namespace headrace
