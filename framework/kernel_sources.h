#ifndef HEADRACE_FRAMEWORK_KERNEL_SOURCES_H_
#define HEADRACE_FRAMEWORK_KERNEL_SOURCES_H_

#include "headrace/framework/iterator.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/source_log.h"

namespace headrace {

// The log in which a kernel notes the files that it reads. May be null.
inline SourceLog* SourcesOf(const KernelContext& ctx) {
  return ctx.call().stage == nullptr ? nullptr : ctx.call().stage->sources;
}

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_KERNEL_SOURCES_H_
