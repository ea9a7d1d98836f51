// What the functions of raw_ops.h are written with.

#ifndef HEADRACE_CC_INTERNAL_OP_CALL_H_
#define HEADRACE_CC_INTERNAL_OP_CALL_H_

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "headrace/cc/value.h"
#include "headrace/framework/attr_value.h"

namespace headrace::data {

class OpCall {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  struct Input {
    Input(const Value& one) : values(&one, 1) {}
    Input(const Values& list) : values(list) {}

    absl::Span<const Value> values;
  };
  // NOLINTEND(google-explicit-constructor)

  struct Attr {
    template <typename T>
    Attr(std::string_view name, const T& one)
        : name(name), value(AttrValue(one)) {}
    template <typename T>
    Attr(std::string_view name, const std::vector<T>& list)
        : name(name), value(AttrValue::ListOf(list)) {}
    template <typename T>
    Attr(std::string_view name, const std::optional<T>& given)
        : name(name), value(given ? Attr(name, *given).value : std::nullopt) {}

    std::string_view name;
    std::optional<AttrValue> value;
  };

  OpCall(std::string_view op, std::initializer_list<Input> inputs,
         std::initializer_list<Attr> attrs);

  // What Apply returned.
  const Value& first() const { return first_; }
  // The outputs of this name. After a mistake, a list holds just that.
  Values List(std::string_view name) const;
  Value One(std::string_view name) const { return List(name)[0]; }

 private:
  static absl::StatusOr<NodePtr> MakeNode(std::string_view op,
                                          std::initializer_list<Input> inputs,
                                          std::initializer_list<Attr> attrs);

  // It names the outputs. `first_` is of another node once a draw is made.
  absl::StatusOr<NodePtr> node_;
  Value first_;
};

}  // namespace headrace::data

#endif  // HEADRACE_CC_INTERNAL_OP_CALL_H_
