// The methods of Dataset that gather elements, or carry a state through them.

#include "headrace/cc/dataset.h"
#include "headrace/cc/internal/composing.h"
#include "headrace/cc/internal/tracing.h"
#include "headrace/cc/raw_ops.h"

namespace headrace::data {

Dataset Dataset::Window(int64_t size, std::optional<int64_t> shift,
                        int64_t stride, bool drop_remainder) const {
  return Dataset(raw::WindowDataset(value_, size, shift.value_or(size), stride,
                                    drop_remainder));
}

Dataset Dataset::GroupByWindow(const Fn& key, const Fn& reduce,
                               const Fn& window_size) const {
  return GroupWindows(*this, key, reduce, window_size, {});
}

Dataset Dataset::GroupByReducer(const Fn& key, const Fn& init, const Fn& step,
                                const Fn& finalize) const {
  return Derive(*this, [&](const ElementSpec& element) -> Value {
    const Fn as_integer = [&](const Values& x) {
      return IntegerOf(key, x, "a key");
    };
    HR_ASSIGN_OR_RETURN(const Function::Closure keying,
                        as_integer.Trace(element));
    HR_ASSIGN_OR_RETURN(const Function::Closure first,
                        init.Trace({{DataType::kInt64, {}}}));
    ElementSpec state = first.function->result_specs();
    HR_ASSIGN_OR_RETURN(const Function::Closure next,
                        TraceStep(state, element, step));
    HR_ASSIGN_OR_RETURN(const Function::Closure last, finalize.Trace(state));
    return raw::GroupByReducerDataset(
        value_, CapturesOf(keying), CapturesOf(first), CapturesOf(next),
        CapturesOf(last), keying.function, first.function, next.function,
        last.function);
  });
}

Dataset Dataset::Scan(const Values& initial_state, const Fn& step) const {
  return Derive(*this, [&](const ElementSpec& element) -> Value {
    HR_ASSIGN_OR_RETURN(ElementSpec state, SpecsOf(initial_state));
    HR_ASSIGN_OR_RETURN(const Function::Closure next,
                        TraceStep(state, element, step));
    return raw::ScanDataset(value_, initial_state, CapturesOf(next),
                            next.function, {.preserve_cardinality = true});
  });
}

Values Dataset::Reduce(const Values& initial_state, const Fn& step) const {
  return OrMistake(initial_state.size(), [&]() -> absl::StatusOr<Values> {
    HR_ASSIGN_OR_RETURN(const ElementSpec element, Spec());
    HR_ASSIGN_OR_RETURN(ElementSpec state, SpecsOf(initial_state));
    HR_ASSIGN_OR_RETURN(const Function::Closure next,
                        TraceStep(state, element, step));
    return raw::ReduceDataset(value_, initial_state, CapturesOf(next),
                              TypesIn(state), next.function);
  }());
}

Values Dataset::GetSingleElement() const {
  return raw::DatasetToSingleElement(value_,
                                     TypesIn(Spec().value_or(ElementSpec())));
}

Values Dataset::At(const Value& index) const {
  return raw::GetElementAtIndex(value_, index,
                                TypesIn(Spec().value_or(ElementSpec())));
}

}  // namespace headrace::data
