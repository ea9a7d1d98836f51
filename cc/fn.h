#ifndef HEADRACE_CC_FN_H_
#define HEADRACE_CC_FN_H_

#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "headrace/cc/lambda.h"
#include "headrace/cc/value.h"
#include "headrace/framework/errors.h"

namespace headrace::data {

// The function of a stage. A callable with one parameter for each component of
// an element converts to it, and its types say which of two kinds it is:
//
//   [](Value x) { return x * 2; }      Called once, to compose ops. It returns
//   a
//                                      Value, Values or a Dataset.
//   [](int64_t x) { return x * 2; }    Called for each element. Its parameters
//                                      and result are numbers, bool or strings.
//
// For plain code on whole tensors, use CallLambda within the first kind.
class Fn {
 public:
  template <typename Callable>
    requires(!std::is_same_v<Callable, Fn>)
  Fn(Callable callable, LambdaOptions options = {})  // NOLINT
      : body_(Adapt(std::function(std::move(callable)), std::move(options))) {}

  Values operator()(absl::Span<const Value> element) const {
    return body_(element);
  }

 private:
  using Body = std::function<Values(absl::Span<const Value>)>;

  template <typename T>
  using Stored = std::conditional_t<std::is_convertible_v<T, std::string_view>,
                                    String, std::decay_t<T>>;

  template <typename Result, typename... Parameters>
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
      if constexpr ((std::is_same_v<std::decay_t<Parameters>, Value> && ...)) {
        return Compose(function, element, kIndices);
      } else {
        return CallLambda(OnScalars(function, kIndices),
                          Values(element.begin(), element.end()),
                          {{kDataTypeOf<Stored<Result>>, {}}}, options);
      }
    };
  }

  template <typename Result, typename... Parameters, size_t... kIndex>
  static Values Compose(const std::function<Result(Parameters...)>& function,
                        absl::Span<const Value> element,
                        std::index_sequence<kIndex...>) {
    if constexpr (std::is_same_v<Result, Values>) {
      return function(element[kIndex]...);
    } else {
      return {Value(function(element[kIndex]...))};
    }
  }

  template <typename Result, typename... Parameters, size_t... kIndex>
  static TensorFunction OnScalars(std::function<Result(Parameters...)> function,
                                  std::index_sequence<kIndex...>) {
    return [function](absl::Span<const Tensor> tensors)
               -> absl::StatusOr<std::vector<Tensor>> {
      constexpr DataType kTypes[] = {kDataTypeOf<Stored<Parameters>>...};
      for (size_t i = 0; i < tensors.size(); ++i) {
        if (tensors[i].dtype() == kTypes[i] && tensors[i].rank() == 0) continue;
        return InvalidArgument("parameter ", i, " of the lambda is a scalar ",
                               kTypes[i], ", not ",
                               TensorSpec::Of(tensors[i]).ToString());
      }
      return std::vector{Tensor::Scalar(function(std::decay_t<Parameters>(
          tensors[kIndex].template scalar<Stored<Parameters>>())...))};
    };
  }

  Body body_;
};

}  // namespace headrace::data

#endif  // HEADRACE_CC_FN_H_
