#ifndef HEADRACE_FRAMEWORK_IO_LOCAL_FILE_SYSTEM_H_
#define HEADRACE_FRAMEWORK_IO_LOCAL_FILE_SYSTEM_H_

#include <memory>

#include "headrace/framework/io/file_system.h"

namespace headrace {

// The operating system's files. Paths may start with "file://".
std::shared_ptr<FileSystem> LocalFileSystem();

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_LOCAL_FILE_SYSTEM_H_
