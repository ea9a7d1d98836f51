#ifndef HEADRACE_GRAPPLER_OPTIONS_H_
#define HEADRACE_GRAPPLER_OPTIONS_H_

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"
#include "headrace/framework/proto/dataset_options.pb.h"

namespace headrace::grappler {

// The options that hold for a dataset: those of all the stages that it reads,
// of which a later stage wins, and of two inputs the second. Those of datasets
// that functions make or capture have no effect.
absl::StatusOr<proto::Options> OptionsOf(const Output& dataset);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_OPTIONS_H_
