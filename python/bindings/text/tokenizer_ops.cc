// The ops that call a tokenizer library through its Python package. Unlike a
// user's callback, that is known to be a pure function of its vocabulary, to be
// thread-safe and to wait for nothing. headrace/_ops/text/libraries.py has the
// other side.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/storable_value.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/strings/tokens.h"
#include "headrace/python/bindings/callbacks/interpreter.h"
#include "nanobind/ndarray.h"

namespace headrace::python {
namespace {

nb::bytes ToBytes(std::string_view text) {
  return nb::bytes(text.data(), text.size());
}

String ToString(nb::handle bytes) {
  const auto checked = nb::cast<nb::bytes>(bytes);
  return String({checked.c_str(), checked.size()});
}

// The name of a library and the contents of one of its files. Those are all
// that graphs, fingerprints and checkpoints know of it.
class Tokenizer final : public StorableValue, public UserCode {
 public:
  static absl::StatusOr<Variant> Create(std::vector<Tensor> parts) {
    if (parts.size() != 2 || !std::ranges::all_of(parts, [](const Tensor& t) {
          return t.dtype() == DataType::kString && t.rank() == 0;
        })) {
      return InvalidArgument("a tokenizer is made of two scalar strings");
    }
    HR_ASSIGN_OR_RETURN(const uint64_t hash, HashTensor(parts[1]));
    return std::make_shared<Tokenizer>(std::move(parts), hash);
  }

  Tokenizer(std::vector<Tensor> parts, uint64_t hash)
      : stored_(std::move(parts)),
        described_{{"its tokenizer's vocabulary", HashToText(hash)}} {}

  std::string_view type_name() const override { return "tokenizer"; }
  std::vector<Tensor> Parts() const override { return stored_; }
  const std::vector<Part>& parts() const override { return described_; }
  const std::string& doubt() const override { return no_doubt_; }
  std::optional<std::string> IdentityOfFormat1() const override {
    return std::nullopt;
  }

  // Loads it on first use. Only within ComputeInPython.
  nb::object Method(const char* name) const {
    if (!loaded_.get().is_valid()) {
      nb::object loaded = Call(
          nb::module_::import_("headrace._ops.text.libraries").attr("load"),
          nb::make_tuple(ToPythonText(stored_[0].scalar<String>()),
                         ToBytes(stored_[1].scalar<String>())));
      // Another thread may have had the GIL meanwhile.
      if (!loaded_.get().is_valid()) loaded_ = PythonRef(std::move(loaded));
    }
    return loaded_.get().attr(name);
  }

 private:
  const std::vector<Tensor> stored_;
  const std::vector<Part> described_;
  const std::string no_doubt_;
  mutable PythonRef loaded_;  // The GIL guards it.
};

[[maybe_unused]] const bool kLoadable =
    StorableValue::Register("tokenizer", Tokenizer::Create);

HR_REGISTER_OP(
    "_Tokenizer(library: string, contents: string) -> (tokenizer: resource)")
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(Variant tokenizer,
                          Tokenizer::Create({ctx.input(0), ctx.input(1)}));
      ctx.set_output(0, Tensor::Resource(std::move(tokenizer)));
      return absl::OkStatus();
    });

// Calls a method of the tokenizer in input 1, with what `make_rows` returns and
// the node's options. `take` gets the list that it returns.
absl::Status CallLibrary(
    KernelContext& ctx, const char* method,
    absl::FunctionRef<nb::list()> make_rows,
    absl::FunctionRef<absl::Status(const nb::list&)> take) {
  HR_ASSIGN_OR_RETURN(const Variant handle, ctx.ScalarInput<Variant>(1));
  const auto* tokenizer = dynamic_cast<const Tokenizer*>(handle.get());
  if (tokenizer == nullptr) return InvalidArgument("expected a tokenizer");
  HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
  const WaitingFor waiting(ctx.call().cancellation);
  return ComputeInPython([&] {
    nb::list options;
    for (const AttrValue& option : ctx.attr("options").list()) {
      options.append(ToPythonText(option.s()));
    }
    return take(nb::cast<nb::list>(
        Call(tokenizer->Method(method), nb::make_tuple(make_rows(), options))));
  });
}

// Threads that call for each short text spend their time on handing the GIL
// to each other.
void CallsLibrary(OpBuilder& op) {
  op.Attr("options: list(string) = []").Traits(kCostlyCalls);
}

// What the library made of one text: a list, or an array of int32 or int64.
class Row {
 public:
  explicit Row(nb::handle row) {
    if (PyList_Check(row.ptr())) {
      list_ = row;
    } else {
      array_ = nb::cast<Array>(row);
    }
  }

  int64_t size() const {
    return static_cast<int64_t>(list_ ? nb::len(list_) : array_.size());
  }

  template <typename T>
  void CopyTo(T* out) const {
    if (list_) {
      for (const nb::handle item : list_) *out++ = nb::cast<T>(item);
    } else if (array_.dtype() == nb::dtype<int64_t>()) {
      std::copy_n(static_cast<const int64_t*>(array_.data()), size(), out);
    } else if (array_.dtype() == nb::dtype<int32_t>()) {
      std::copy_n(static_cast<const int32_t*>(array_.data()), size(), out);
    } else {
      throw nb::type_error("the library's ids are neither int32 nor int64");
    }
  }
  void CopyTo(String* out) const {
    if (!list_) throw nb::type_error("the library's pieces are no list");
    for (const nb::handle item : list_) *out++ = ToString(item);
  }

 private:
  using Array = nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

  nb::handle list_;
  Array array_;
};

// Joins the rows of `column` into that output. The first sets `counts`.
template <typename T>
absl::Status JoinRows(KernelContext& ctx, int output, nb::handle column,
                      absl::Span<int64_t> counts) {
  std::vector<Row> rows;
  for (const nb::handle row : nb::cast<nb::list>(column))
    rows.emplace_back(row);
  if (rows.size() != counts.size()) return Internal("the library lost a text");
  int64_t total = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (output == 0) counts[i] = rows[i].size();
    if (counts[i] != rows[i].size()) return Internal("a token has no offset");
    total += counts[i];
  }
  HR_ASSIGN_OR_RETURN(const absl::Span<T> values,
                      ctx.Allocate<T>(output, {total}));
  T* next = values.data();
  for (const Row& row : rows) {
    row.CopyTo(next);
    next += row.size();
  }
  return absl::OkStatus();
}

absl::Status TakeColumns(KernelContext& ctx, const nb::list& columns) {
  const int last = ctx.num_outputs() - 1;
  if (last == 0 || std::cmp_not_equal(columns.size(), last)) {
    return InvalidArgument("Tout needs ", columns.size(), " types, not ", last);
  }
  HR_ASSIGN_OR_RETURN(const absl::Span<int64_t> counts,
                      ctx.Allocate<int64_t>(last, ctx.input(0).shape()));
  for (int i = 0; i < last; ++i) {
    const DataType dtype = ctx.node().output(i).spec.dtype;
    const auto join = dtype == DataType::kInt32    ? JoinRows<int32_t>
                      : dtype == DataType::kInt64  ? JoinRows<int64_t>
                      : dtype == DataType::kString ? JoinRows<String>
                                                   : nullptr;
    if (join == nullptr) return InvalidArgument("tokens cannot be ", dtype);
    HR_RETURN_IF_ERROR(join(ctx, i, columns[i], counts));
  }
  return absl::OkStatus();
}

absl::Status Tokenize(KernelContext& ctx) {
  // Constant folding would otherwise do all the work before it gave up.
  size_t bytes = 0;
  for (const String& text : ctx.input(0).flat<String>()) bytes += text.size();
  if (bytes > ctx.call().max_output_bytes / sizeof(int32_t)) {
    return ResourceExhausted("the tokens may be too many");
  }
  return CallLibrary(
      ctx, "tokenize",
      [&] {
        nb::list texts;
        for (const String& text : ctx.input(0).flat<String>()) {
          texts.append(ToBytes(text));
        }
        return texts;
      },
      [&](const nb::list& columns) { return TakeColumns(ctx, columns); });
}

HR_REGISTER_OP(
    "_Tokenize(input: string, tokenizer: resource) -> "
    "(columns: [Tout], counts: int64)")
    .With(CallsLibrary)
    .With(MakesTokens)
    .Compute(Tokenize);

absl::Status DetokenizeShape(InferenceContext& c) {
  if (c.num_inputs() > 3) return InvalidArgument("N must be 0 or 1");
  c.set_output(0, c.num_inputs() == 3 ? c.input(2) : TensorShape{});
  return c.WithRank(0, 1).status();
}

absl::Status Detokenize(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * texts, ctx.AllocateInferred());
  const Tensor& tokens = ctx.input(0);
  const int64_t all[] = {tokens.size()};
  const absl::Span<const int64_t> counts = ctx.num_inputs() == 3
                                               ? ctx.input(2).flat<int64_t>()
                                               : absl::MakeConstSpan(all);
  int64_t left = tokens.size();
  for (const int64_t count : counts) {
    left = count < 0 || count > left ? -1 : left - count;
  }
  if (left != 0) {
    return InvalidArgument("the counts do not add up to ", tokens.size(),
                           " tokens");
  }
  return CallLibrary(
      ctx, "detokenize",
      [&] {
        nb::list rows;
        int64_t next = 0;
        for (const int64_t count : counts) {
          nb::list row;
          for (const int64_t end = next + count; next < end; ++next) {
            if (tokens.dtype() == DataType::kString) {
              row.append(ToBytes(tokens.flat<String>()[next]));
            } else {
              row.append(tokens.flat<int64_t>()[next]);
            }
          }
          rows.append(row);
        }
        return rows;
      },
      [&](const nb::list& results) {
        if (results.size() != counts.size()) {
          return Internal("the library lost a text");
        }
        Row(results).CopyTo(texts->mutable_flat<String>().data());
        return absl::OkStatus();
      });
}

batching::RunOutputs DetokenizeRun(const Node& node, batching::RunInputs in,
                                   batching::RunBuilder& builder) {
  if (in.size() != 2 || !batching::OnlyOneVaries(in, 0)) return {};
  const Output splits =
      in[0].is_ragged()
          ? in[0].splits
          : builder.EvenSplits(node.input(0).shape().num_elements());
  return {batching::RunValue::Stacked(
      builder.Op("_Detokenize",
                 {builder.Reshape(in[0].values, {}), in[1].values,
                  builder.Lengths(splits, DataType::kInt64)},
                 {{"options", node.attr("options")}}))};
}

// `counts` says how many of the tokens each text has. Without it there is one
// text.
HR_REGISTER_OP(
    "_Detokenize(tokens: T, tokenizer: resource, counts: N*int64) -> "
    "(text: string)")
    .Attr("T: {int64, string}")
    .With(CallsLibrary)
    .Shape(DetokenizeShape)
    .Batching(DetokenizeRun)
    .Compute(Detokenize);

}  // namespace
}  // namespace headrace::python
