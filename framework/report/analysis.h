#ifndef HEADRACE_FRAMEWORK_REPORT_ANALYSIS_H_
#define HEADRACE_FRAMEWORK_REPORT_ANALYSIS_H_

#include "headrace/framework/model/model.h"
#include "headrace/framework/proto/model.pb.h"

namespace headrace {

// Works out the figures, the bottleneck and the advice. A pure function.
proto::Report Analyze(const model::Inspection& inspection);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_REPORT_ANALYSIS_H_
