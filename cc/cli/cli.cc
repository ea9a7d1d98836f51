#include "headrace/cc/cli/cli.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <istream>
#include <limits>
#include <map>
#include <optional>
#include <ostream>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "headrace/cc/cli/inspect.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/model/snapshot_proto.h"
#include "headrace/framework/model/solvers.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/report/report.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/optimizers/data/meta_optimizer.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/rewrite_config.h"
#include "headrace/kernels/data/runtime/explain.h"
#include "headrace/kernels/data/runtime/pipeline.h"
#include "re2/re2.h"

namespace headrace {
namespace {

constexpr std::string_view kUsage = R"(Usage: headrace COMMAND GRAPH [FLAGS]
       headrace inspect FILES... [FLAGS]
       headrace exec SCRIPT [ARGUMENT...]    or: exec -m MODULE [ARGUMENT...]

GRAPH is a file, or - for standard input. It holds a GraphDef, binary or as
text, or a pipeline in headrace's text form such as `range(9) | batch(2)`.

  optimize      Writes the graph after the passes.
    --passes=A,B          these passes, not those that its options choose
    --config=PASS:KEY:VALUE   a setting; may be repeated
    --format=FORMAT       text, binary or pbtxt; by default that of GRAPH
    --output=FILE         by default, standard output
  explain       Shows the graph before and after, and what each pass did.
    --format=FORMAT       text, or dot for Graphviz
  fingerprint   Prints the structural fingerprint.
    --output-key          the key that omits what does not affect the output
  run           Reads the pipeline, shows progress, and prints the report.
    --limit=N             stops after N elements
    --seconds=S           stops after S seconds
    --print               prints each element too
    --report=FORMAT       text, json, html, trace or snapshot
    --output=FILE         for the report; by default, standard output
  tune          Replays a solver. In place of GRAPH it takes a snapshot.
    --algorithm=NAME      an AutotuneAlgorithm; DEFAULT by default
    --cpus=N              in place of the snapshot's CPU budget
    --ram-bytes=N         in place of its memory budget
  inspect       Verifies and counts TFRecord files, given by name or pattern,
                and prints the feature spec that parses them. Of a checkpoint
                it prints the position, the stages and the files.
    --compression=TYPE    GZIP, ZLIB, ZSTD, XZ, BZIP2 or nothing; by default
                          it is detected
  exec          Runs a Python program, with headrace standing in for
                TensorFlow. Only the Python package's command has it.

The other commands take --set-limit=NAME=N, for a limit such as record_bytes.
)";

constexpr int64_t kMaxCpus = 4096;
constexpr std::string_view kSetLimit = "set-limit";

// Flags are per command and must be parsed many times in one process, which
// rules out Abseil's.
using Flags = std::multimap<std::string, std::string, std::less<>>;

struct Invocation {
  std::string Flag(std::string_view name, std::string_view otherwise) const {
    const auto [begin, end] = flags.equal_range(name);
    return begin == end ? std::string(otherwise) : std::prev(end)->second;
  }

  absl::StatusOr<int64_t> Count(std::string_view name, int64_t min,
                                int64_t otherwise) const {
    const std::string text = Flag(name, absl::StrCat(otherwise));
    if (int64_t count; absl::SimpleAtoi(text, &count) && count >= min)
      return count;
    return InvalidArgument("--", name, " must be a count of at least ", min,
                           ", not '", text, "'");
  }

  // To the file of --output, or else to `out`.
  absl::Status Write(std::string_view bytes, std::ostream& out) const {
    const std::string path = Flag("output", "-");
    if (path == "-") {
      out << bytes;
    } else if (!(std::ofstream(path, std::ios::binary)
                 << bytes << std::flush)) {
      return absl::ErrnoToStatus(errno, "cannot write " + path);
    }
    return absl::OkStatus();
  }

  Flags flags;
  std::vector<std::string> paths;
  std::ostream* progress = nullptr;
  std::string input;
  Output graph;
  std::string_view format;  // That of the input.
};

absl::Status ReadInput(const std::string& path, std::istream& in,
                       Invocation& call) {
  std::ifstream file;
  if (path != "-") {
    file.open(path, std::ios::binary);
    file.peek();
    if (file.fail()) return absl::ErrnoToStatus(errno, "cannot read the file");
  }
  std::istream& source = path == "-" ? in : file;
  for (std::string chunk(1 << 16, '\0'); source;) {
    source.read(chunk.data(), std::ssize(chunk));
    call.input.append(chunk, 0, source.gcount());
    if (Exceeds(Limit::kGraphBytes, call.input.size())) {
      return LimitError(
          Limit::kGraphBytes,
          absl::StrCat("the file has at least ", call.input.size(), " bytes"));
    }
  }
  return absl::OkStatus();
}

absl::Status LoadGraph(Invocation& call) {
  const std::string& bytes = call.input;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return InvalidArgument("the file is in UTF-16; save it as UTF-8");
  }
  // Every binary node has the tag of its op.
  constexpr char kOpTag = 0x12;
  static const LazyRE2 kProtoText = {
      R"(^(\xef\xbb\xbf)?(\s|#[^\n]*)*(node|library|versions?)\s*[:{<])",
      RE2::Latin1};
  call.format = bytes.find(kOpTag) != std::string::npos ? "binary"
                : RE2::PartialMatch(bytes, *kProtoText) ? "pbtxt"
                                                        : "text";
  HR_ASSIGN_OR_RETURN(call.graph,
                      call.format == "text" ? ParseGraph(bytes)
                      : call.format == "binary"
                          ? ImportGraph(bytes)
                          : ImportGraph(bytes, GraphEncoding::kProtoText));
  if (call.graph.spec().element != nullptr) return absl::OkStatus();
  return InvalidArgument("the graph yields ", call.graph.spec().ToString(),
                         ", not a dataset");
}

absl::StatusOr<std::string> Render(const Output& graph,
                                   std::string_view format) {
  if (format == "binary") return ExportGraph(graph);
  if (format == "pbtxt") return ExportGraph(graph, GraphEncoding::kProtoText);
  if (format != "text") {
    return InvalidArgument("--format must be text, binary or pbtxt, not '",
                           format, "'");
  }
  return PrintGraph(graph,
                    {.multiline = true,
                     .max_values = std::numeric_limits<int64_t>::max()}) +
         "\n";
}

absl::Status OptimizeCommand(const Invocation& call, std::ostream& out) {
  grappler::OptimizerConfig config;
  if (call.flags.contains("passes")) {
    config.optimizers =
        absl::StrSplit(call.Flag("passes", ""), ',', absl::SkipEmpty());
  } else {
    HR_ASSIGN_OR_RETURN(const proto::Options options,
                        grappler::OptionsOf(call.graph));
    config = ConfigFromOptions(options);
  }
  for (const auto& [name, value] : call.flags) {
    if (name == "config") config.optimizer_configs.push_back(value);
  }
  HR_ASSIGN_OR_RETURN(const grappler::Optimized result,
                      grappler::Optimize(call.graph, config));
  HR_ASSIGN_OR_RETURN(const std::string bytes,
                      Render(result.graph, call.Flag("format", call.format)));
  return call.Write(bytes, out);
}

absl::Status ExplainCommand(const Invocation& call, std::ostream& out) {
  const std::string format = call.Flag("format", "text");
  if (format != "text" && format != "dot") {
    return InvalidArgument("--format must be text or dot, not '", format, "'");
  }
  HR_ASSIGN_OR_RETURN(
      const std::string text,
      format == "dot" ? ExplainAsGraphviz(call.graph) : Explain(call.graph));
  out << text;
  return absl::OkStatus();
}

absl::Status FingerprintCommand(const Invocation& call, std::ostream& out) {
  HR_ASSIGN_OR_RETURN(const DatasetPtr dataset, InstantiateDataset(call.graph));
  const Output graph = ValueToGraph(DatasetBase::ToTensor(dataset));
  HR_ASSIGN_OR_RETURN(const uint64_t hash, call.flags.contains("output-key")
                                               ? OutputKey(graph)
                                               : HashNode(graph));
  out << HashToText(hash) << "\n";
  return absl::OkStatus();
}

absl::Status RunPipelineCommand(const Invocation& call, std::ostream& out) {
  HR_ASSIGN_OR_RETURN(
      const int64_t limit,
      call.Count("limit", 0, std::numeric_limits<int64_t>::max()));
  double most_seconds;
  if (const std::string text = call.Flag("seconds", "inf");
      !absl::SimpleAtod(text, &most_seconds) || !(most_seconds > 0)) {
    return InvalidArgument("--seconds must be above 0, not '", text, "'");
  }
  const std::string format = call.Flag("report", "text");
  HR_RETURN_IF_ERROR(FormatReport({}, format).status());
  HR_ASSIGN_OR_RETURN(const DatasetPtr dataset, InstantiateDataset(call.graph));
  if (dataset->cardinality() == kInfiniteCardinality &&
      !call.flags.contains("limit") && !call.flags.contains("seconds")) {
    return InvalidArgument(
        "the pipeline is endless, so it needs --limit or --seconds");
  }
  HR_ASSIGN_OR_RETURN(const auto pipeline, Pipeline::Create(dataset, {}));
  const bool print = call.flags.contains("print");
  const std::string total =
      dataset->cardinality() < 0
          ? ""
          : absl::StrCat(" of ", std::min(limit, dataset->cardinality()));
  const int64_t start = NowNanos();
  Element element;
  double seconds = 0;
  for (int64_t count = 0, shown = 0;
       count < limit && seconds < most_seconds && out;) {
    HR_ASSIGN_OR_RETURN(const bool found, pipeline->Next(element));
    if (!found) break;
    ++count;
    if (print) {
      out << absl::StrJoin(element.components, " ",
                           [](std::string* line, const Tensor& tensor) {
                             *line += SummarizeValues(tensor, 64);
                           })
          << "\n";
    }
    seconds = static_cast<double>(NowNanos() - start) / 1e9;
    if (seconds < shown + 1) continue;
    shown = static_cast<int64_t>(seconds);
    *call.progress << absl::StrFormat("%d s: %d%s elements, %.1f a second\n",
                                      shown, count, total, count / seconds);
  }
  HR_ASSIGN_OR_RETURN(const std::string report,
                      FormatReport(pipeline->Report(), format));
  return call.Write(report, out);
}

absl::Status TuneCommand(const Invocation& call, std::ostream& out) {
  HR_ASSIGN_OR_RETURN(model::StoredSnapshot stored,
                      model::DecodeSnapshot(call.input));
  const std::string name = call.Flag("algorithm", "DEFAULT");
  proto::AutotuneAlgorithm algorithm;
  if (!proto::AutotuneAlgorithm_Parse(name, &algorithm))
    return InvalidArgument("there is no algorithm '", name, "'");
  HR_ASSIGN_OR_RETURN(const int64_t cpus,
                      call.Count("cpus", 1, stored.budgets.cpus));
  HR_ASSIGN_OR_RETURN(const int64_t bytes,
                      call.Count("ram-bytes", 0, stored.budgets.ram_bytes));
  if (cpus > kMaxCpus)
    return InvalidArgument("--cpus must be at most ", kMaxCpus);
  // A stage that computes was limited to the CPUs of its own machine.
  for (model::ParameterSnapshot& parameter : stored.snapshot.parameters) {
    if (parameter.tunable && parameter.max == stored.budgets.cpus &&
        parameter.name == model::kParallelism &&
        stored.snapshot.stages[parameter.stage].kind !=
            model::Kind::kAsyncInterleave) {
      parameter.max = std::max(parameter.min, cpus);
    }
  }
  const model::Snapshot tuned =
      model::Solve(static_cast<model::Algorithm>(algorithm), stored.snapshot,
                   {static_cast<int>(cpus), bytes});
  for (const model::ParameterSnapshot& parameter : tuned.parameters) {
    if (!parameter.tunable) continue;
    out << absl::Utf8SafeCEscape(model::StageTitle(tuned, parameter.stage) +
                                 "." + parameter.name)
        << " = " << parameter.value << "\n";
  }
  return absl::OkStatus();
}

absl::Status InspectCommand(const Invocation& call, std::ostream& out) {
  std::optional<Compression> compression;
  if (call.flags.contains("compression")) {
    HR_ASSIGN_OR_RETURN(compression,
                        ParseCompression(call.Flag("compression", "")));
  }
  return InspectRecords(call.paths, compression, out);
}

absl::Status SetLimits(const Flags& flags) {
  for (const auto& [flag, setting] : flags) {
    if (flag != kSetLimit) continue;
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(setting, absl::MaxSplits('=', 1));
    HR_ASSIGN_OR_RETURN(const Limit limit, FindLimit(parts.first));
    int64_t value;
    if (!absl::SimpleAtoi(parts.second, &value)) {
      return InvalidArgument("--set-limit takes NAME=N, not '", setting, "'");
    }
    HR_RETURN_IF_ERROR(SetLimit(limit, value));
  }
  return absl::OkStatus();
}

struct Command {
  std::string_view name;
  absl::Status (*run)(const Invocation&, std::ostream&);
  std::string_view flags[4];     // These take a value,
  std::string_view switches[1];  // and these none.
};

constexpr Command kCommands[] = {
    {"optimize", OptimizeCommand, {"passes", "config", "format", "output"}, {}},
    {"explain", ExplainCommand, {"format"}, {}},
    {"fingerprint", FingerprintCommand, {}, {"output-key"}},
    {"run",
     RunPipelineCommand,
     {"limit", "seconds", "report", "output"},
     {"print"}},
    {"tune", TuneCommand, {"algorithm", "cpus", "ram-bytes"}, {}},
    {"inspect", InspectCommand, {"compression"}, {}},
};

absl::Status ParseArguments(const Command& command,
                            absl::Span<const std::string> arguments,
                            Invocation& call) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string_view argument = arguments[i];
    if (!absl::ConsumePrefix(&argument, "--")) {
      call.paths.emplace_back(argument);
      continue;
    }
    std::pair<std::string, std::string> flag =
        absl::StrSplit(argument, absl::MaxSplits('=', 1));
    if (argument.empty() ||
        std::ranges::count(command.switches, argument) == 0) {
      if (flag.first.empty() ||
          (flag.first != kSetLimit &&
           std::ranges::count(command.flags, flag.first) == 0)) {
        return InvalidArgument(command.name, " has no flag ", arguments[i]);
      }
      if (flag.first == argument) {
        if (++i == arguments.size())
          return InvalidArgument("--", argument, " needs a value");
        flag.second = arguments[i];
      }
    }
    call.flags.insert(std::move(flag));
  }
  if (command.run == InspectCommand) {
    if (call.paths.empty()) return InvalidArgument("inspect needs a file");
  } else if (call.paths.size() != 1) {
    return InvalidArgument(command.name, " takes one file");
  }
  return SetLimits(call.flags);
}

}  // namespace

int RunCommand(absl::Span<const std::string> arguments, std::istream& in,
               std::ostream& out, std::ostream& errors) {
  if (std::ranges::count(arguments, "--help") +
          std::ranges::count(arguments, "-h") >
      0) {
    out << kUsage;
    return 0;
  }
  const Command* command = std::ranges::find(
      kCommands, arguments.empty() ? "" : arguments[0], &Command::name);
  Invocation call = {.progress = &errors};
  absl::Status status =
      command == std::end(kCommands)
          ? InvalidArgument("expected a command")
          : ParseArguments(*command, arguments.subspan(1), call);
  if (!status.ok()) {
    errors << "headrace: " << status.message() << "\n\n" << kUsage;
    return 2;
  }
  std::string subject;
  if (command->run != InspectCommand) {
    subject = call.paths[0] + ": ";
    status = ReadInput(call.paths[0], in, call);
    if (status.ok() && command->run != TuneCommand) status = LoadGraph(call);
  }
  if (status.ok()) status = command->run(call, out);
  if (!out.flush())
    status.Update(absl::UnavailableError("cannot write the output"));
  if (status.ok()) return 0;
  errors << "headrace: " << subject << status.message() << "\n";
  return 1;
}

}  // namespace headrace
