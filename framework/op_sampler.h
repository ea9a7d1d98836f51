#ifndef HEADRACE_FRAMEWORK_OP_SAMPLER_H_
#define HEADRACE_FRAMEWORK_OP_SAMPLER_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "headrace/framework/model/node.h"
#include "headrace/framework/model/stopwatch.h"
#include "headrace/framework/op_kernel.h"

namespace headrace {

// Times the ops of one caller's function in some of its calls, so few that this
// takes about a thousandth of their time. Not thread-safe.
class OpSampler final : public OpTimer {
 public:
  // Without a stage it times nothing.
  explicit OpSampler(model::Node* stage);

  // The CallContext::timer of the next call.
  OpTimer* ForNextCall() {
    return --until_sample_ >= 0 ? nullptr : StartSample();
  }

 private:
  struct Running {
    model::Stopwatch stopwatch;
    int64_t nested_nanos = 0;  // Of the ops within it, which count apart.
  };

  OpTimer* StartSample();
  void Begin() override;
  void End(std::string_view title) override;

  model::OpProfile* const profile_;
  int64_t until_sample_ = 0;
  int weight_ = 1;  // How many calls this sample stands for.
  int64_t ops_ = 0;
  int64_t nanos_ = 0;
  std::vector<Running> running_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_OP_SAMPLER_H_
