// Which files a part of a pipeline has read, so that a cache can tell later
// whether they have changed.

#ifndef HEADRACE_FRAMEWORK_SOURCE_LOG_H_
#define HEADRACE_FRAMEWORK_SOURCE_LOG_H_

#include <string_view>

namespace headrace {

struct FileInfo;

// Thread-safe.
class SourceLog {
 public:
  // An op calls this before it opens the file, so that a change while it reads
  // is seen too. `log` may be null. One that yields what it read earlier gives
  // the file's state at that time, if it knows it.
  static void NoteFile(SourceLog* log, std::string_view path,
                       const FileInfo* as_read = nullptr) {
    if (log != nullptr) log->AddFile(path, as_read);
  }
  // The same, for a pattern whose matches it is about to list.
  static void NotePattern(SourceLog* log, std::string_view pattern) {
    if (log != nullptr) log->AddPattern(pattern);
  }

 protected:
  ~SourceLog() = default;

 private:
  virtual void AddFile(std::string_view path, const FileInfo* as_read) = 0;
  virtual void AddPattern(std::string_view pattern) = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_SOURCE_LOG_H_
