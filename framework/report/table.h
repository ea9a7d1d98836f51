// The words and figures that the text and the HTML form of a report share.

#ifndef HEADRACE_FRAMEWORK_REPORT_TABLE_H_
#define HEADRACE_FRAMEWORK_REPORT_TABLE_H_

#include <string>
#include <vector>

#include "headrace/framework/proto/model.pb.h"

namespace headrace::report {

// Each has three significant digits and a unit.
std::string Count(double count);
std::string Duration(double nanos);
std::string Bytes(double bytes);
std::string Percent(double share);

// The headings, and then a row for each stage.
std::vector<std::vector<std::string>> StageTable(const proto::Report& report);
// The same for the costliest ops.
std::vector<std::vector<std::string>> OpTable(const proto::Report& report);
// The stage's parameters and their values.
std::string Settings(const proto::Report::Stage& stage);
std::vector<std::string> Summary(const proto::Report& report);

}  // namespace headrace::report

#endif  // HEADRACE_FRAMEWORK_REPORT_TABLE_H_
