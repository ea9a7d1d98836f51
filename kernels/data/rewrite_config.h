// From a pipeline's options to the passes that it gets.

#ifndef HEADRACE_KERNELS_DATA_REWRITE_CONFIG_H_
#define HEADRACE_KERNELS_DATA_REWRITE_CONFIG_H_

#include <string>
#include <vector>

#include "headrace/framework/proto/dataset_options.pb.h"
#include "headrace/grappler/optimizers/data/meta_optimizer.h"

namespace headrace {

// The default passes, and those that the options turn on or off.
grappler::OptimizerConfig ConfigFromOptions(const proto::Options& options);

// The names and settings of those among them that do not keep the output.
std::vector<std::string> ChoicesThatChangeOutput(const proto::Options& options);

// While this is on, every new pipeline gets make_deterministic, and none gets
// make_sloppy.
void SetOpDeterminism(bool enabled);
bool OpDeterminism();

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_REWRITE_CONFIG_H_
