#include <vector>

#include "headrace/framework/compiler/program.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/dataset_reader.h"
#include "headrace/kernels/data/element_specs.h"

namespace headrace {
namespace {

struct ReduceScratch final : KernelScratch {
  explicit ReduceScratch(const Program& program) : frame(program) {}

  Frame frame;
};

// The specs of the function's parameters between the state and the captures.
absl::StatusOr<ElementSpec> ExpectedElement(const Node& node) {
  const FunctionPtr function = node.attr("f").function();
  const int first = node.input_range("initial_state").size;
  const int end = static_cast<int>(function->parameters().size()) -
                  node.input_range("other_arguments").size;
  if (end < first) return InvalidArgument("f has too few parameters");
  ElementSpec element;
  for (int i = first; i < end; ++i) {
    element.push_back(function->parameters()[i].spec());
  }
  return element;
}

absl::Status ReduceShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec element, ExpectedElement(c.node()));
  if (c.input_spec(0).element != nullptr) element = InputElement(c);
  const ElementSpec initial = ArgumentSpecs(c, "initial_state");
  HR_ASSIGN_OR_RETURN(const ElementSpec next,
                      CheckCall(c, "f", JoinedElement(initial, element)));
  HR_ASSIGN_OR_RETURN(const ElementSpec state, CommonElement(initial, next));
  if (c.attr("output_types") != c.attr("Tstate")) {
    return InvalidArgument("output_types must be those of the state (",
                           ToString(state), ")");
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output_spec(i, state[i]);
  return absl::OkStatus();
}

absl::Status Reduce(KernelContext& ctx, const Program& program,
                    const ElementSpec& expected) {
  HR_ASSIGN_OR_RETURN(DatasetPtr dataset,
                      DatasetBase::FromTensor(ctx.input(0)));
  HR_RETURN_IF_ERROR(CheckDtypes(*dataset, expected));
  HR_ASSIGN_OR_RETURN(DatasetReader reader,
                      DatasetReader::Open(std::move(dataset), ctx.call()));
  absl::InlinedVector<Tensor, 2> state;
  for (int i = 0; i < ctx.num_outputs(); ++i) state.push_back(ctx.input(1 + i));
  const auto captures = ctx.inputs().subspan(1 + state.size());

  Frame& frame = ctx.scratch<ReduceScratch>(program).frame;
  const RandomState random = ctx.call().random.Within(SiteOf(ctx.node()));
  Element element;
  CallContext call = ctx.call();
  call.origin = &element.origin;
  for (int64_t position = 0;; ++position) {
    HR_ASSIGN_OR_RETURN(const bool found, reader.GetNext(element));
    if (!found) break;
    int index = 0;
    for (Tensor& value : state) frame.argument(index++) = std::move(value);
    for (Tensor& value : element.components) {
      frame.argument(index++) = std::move(value);
    }
    for (const Tensor* value : captures) frame.argument(index++) = *value;
    call.random = random.At(position);
    const absl::Status status = frame.Run(call, absl::MakeSpan(state));
    if (!status.ok()) return element.origin.Blame(status);
  }
  for (int i = 0; i < ctx.num_outputs(); ++i) {
    ctx.set_output(i, std::move(state[i]));
  }
  return absl::OkStatus();
}

// It is external because the dataset, which is just a value here, may read
// files.
HR_REGISTER_OP(
    "ReduceDataset(input_dataset: variant, initial_state: [Tstate], "
    "other_arguments: [Targuments]) -> (components: [output_types])")
    .Attr("f: func")
    .Attr("output_shapes: list(shape)?")
    .Attr("use_inter_op_parallelism: bool = true")
    .Attr("metadata: string = ''")
    .Traits(kExternal)
    .Shape(ReduceShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      HR_ASSIGN_OR_RETURN(const Program* program,
                          node.attr("f").function()->Compiled());
      HR_ASSIGN_OR_RETURN(ElementSpec expected, ExpectedElement(node));
      return [program, expected = std::move(expected)](KernelContext& ctx) {
        return Reduce(ctx, *program, expected);
      };
    });

}  // namespace
}  // namespace headrace
