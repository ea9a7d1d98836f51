#ifndef HEADRACE_CC_FN_H_
#define HEADRACE_CC_FN_H_

#include <cstddef>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/cc/lambda.h"
#include "headrace/cc/value.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/function.h"

namespace headrace::data {

class Dataset;

// The function of a stage. A callable with one parameter for each component of
// an element converts to it, and its types say which of two kinds it is:
//
//   [](Value x) { return x * 2; }
//
// is called once, to compose ops. It returns a Value, Values or a Dataset. A
// parameter may be a Dataset, as for a window. One parameter of type Values
// takes all the components.
//
//   [](int64_t x) { return x * 2; }
//
// is called for each element. Its parameters and its result are numbers, bool
// or strings, and the result may be in an absl::StatusOr.
//
// For plain code on whole tensors, use CallLambda within the first kind.
class Fn {
 public:
  template <typename Callable>
    requires(!std::is_same_v<Callable, Fn>)
  Fn(Callable callable, LambdaOptions options = {})  // NOLINT
      : body_(Adapt(std::function(std::move(callable)), std::move(options))) {}

  // Composes its ops here, on these arguments.
  Values operator()(const Values& arguments) const { return body_(arguments); }
  // For an op of raw_ops.h that takes a function and its captures. `captures`
  // are as for Function::Close.
  absl::StatusOr<Function::Closure> Trace(
      const ElementSpec& parameters, std::vector<Output> captures = {}) const;

 private:
  using Body = std::function<Values(absl::Span<const Value>)>;

  template <typename T>
  static constexpr bool kIsGraph = std::is_same_v<std::decay_t<T>, Value> ||
                                   std::is_same_v<std::decay_t<T>, Dataset>;

  template <typename Result>
  static Values AsValues(const Result& result) {
    if constexpr (std::is_same_v<Result, Values>) {
      return result;
    } else {
      return {Value(result)};
    }
  }

  template <typename T>
  using Stored = std::conditional_t<std::is_convertible_v<T, std::string_view>,
                                    String, std::decay_t<T>>;

  template <typename T>
  static absl::StatusOr<T> Fallible(T result) {
    return result;
  }
  template <typename T>
  static absl::StatusOr<T> Fallible(absl::StatusOr<T> result) {
    return result;
  }

  template <typename Result, typename Parameter>
    requires std::is_same_v<std::decay_t<Parameter>, Values>
  static Body Adapt(std::function<Result(Parameter)> function,
                    const LambdaOptions&) {
    return [function = std::move(function)](absl::Span<const Value> element) {
      return AsValues(function(Values(element.begin(), element.end())));
    };
  }

  template <typename Result, typename... Parameters>
    requires(!(std::is_same_v<std::decay_t<Parameters>, Values> || ...))
  static Body Adapt(std::function<Result(Parameters...)> function,
                    LambdaOptions options) {
    return [function = std::move(function), options = std::move(options)](
               absl::Span<const Value> element) -> Values {
      if (element.size() != sizeof...(Parameters)) {
        return {InvalidArgument("the function takes ", sizeof...(Parameters),
                                " components, but the elements have ",
                                element.size())};
      }
      constexpr auto kIndices = std::index_sequence_for<Parameters...>();
      if constexpr ((kIsGraph<Parameters> && ...)) {
        return Compose(function, element, kIndices);
      } else {
        using Scalar = decltype(Fallible(std::declval<Result>()))::value_type;
        const Values scalars =
            AsScalars(element, {kDataTypeOf<Stored<Parameters>>...});
        return CallLambda(OnScalars(function, kIndices), scalars,
                          {{kDataTypeOf<Stored<Scalar>>, {}}}, options);
      }
    };
  }

  template <typename Result, typename... Parameters, size_t... kIndex>
  static Values Compose(const std::function<Result(Parameters...)>& function,
                        [[maybe_unused]] absl::Span<const Value> element,
                        std::index_sequence<kIndex...>) {
    return AsValues(function(std::decay_t<Parameters>(element[kIndex])...));
  }

  template <typename Result, typename... Parameters, size_t... kIndex>
  static TensorFunction OnScalars(std::function<Result(Parameters...)> function,
                                  std::index_sequence<kIndex...>) {
    return [function](absl::Span<const Tensor> tensors)
               -> absl::StatusOr<std::vector<Tensor>> {
      // One expression, since the result may be a view of an argument.
      return AsTensors(Fallible(function(std::decay_t<Parameters>(
          tensors[kIndex].template scalar<Stored<Parameters>>())...)));
    };
  }

  template <typename T>
  static absl::StatusOr<std::vector<Tensor>> AsTensors(
      const absl::StatusOr<T>& result) {
    if (!result.ok()) return result.status();
    return std::vector{Tensor::Scalar(*result)};
  }

  // Checks now what is known of the components, and the rest when they come.
  static Values AsScalars(absl::Span<const Value> element,
                          absl::Span<const DataType> types);

  Body body_;
};

}  // namespace headrace::data

#endif  // HEADRACE_CC_FN_H_
