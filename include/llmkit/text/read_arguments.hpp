// Reads a stage's arguments, by position and by name.
#pragma once

#include <concepts>
#include <cstddef>
#include <llmkit/text/argument_types.hpp>
#include <llmkit/text/bindings.hpp>
#include <llmkit/text/foreign_names.hpp>
#include <llmkit/text/names.hpp>
#include <llmkit/text/read_value.hpp>
#include <llmkit/text/scanner.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace llmkit::detail::text {

/// A member of a stage. Its type is erased, so that the rules for arguments are compiled once for all stages.
struct argument {
  std::string_view name = {};
  void* member = nullptr;
  void (*read)(void* member, scanner& in, const text_scope& scope, std::string_view role) = nullptr;
  bool is_real = false;
  bool required = true;
  bool given = false;
};

/// Is given to a stage's `arguments`, and then fills the members that it was shown.
///
/// It is a template only so that a program which parses nothing does not compile it.
template <class Argument = argument>
class argument_reader {
 public:
  argument_reader(std::string_view stage, scanner& in, const text_scope& scope)
      : stage_(stage), in_(in), scope_(scope) {}

  template <class T>
  void operator()(const char* name, T& member) {
    arguments_.push_back(Argument{name, &member, &read_into<T>, std::floating_point<inner_t<T>>});
  }

  template <class T, class Default>
  void operator()(const char* name, T& member, const Default& otherwise) {
    member = otherwise;
    (*this)(name, member);
    arguments_.back().required = false;
  }

  /// Reads from the opening bracket through the closing one.
  void read() {
    if (!in_.take('(')) in_.expected("'(' after ", stage_);
    std::size_t end = in_.position();
    if (!in_.take(')')) {
      do {
        if (in_.take('{')) {
          read_options();
        } else {
          read_argument();
        }
        end = in_.position();
      } while (in_.take(','));
      if (!in_.take(')')) in_.expected("',' or ')'");
    }
    for (const Argument& each : arguments_) {
      if (each.required && !each.given) refuse_at(end, "expected ", stage_, "'s ", each.name, ", but found ')'");
    }
  }

 private:
  template <class T>
  static void read_into(void* member, scanner& in, const text_scope& scope, std::string_view role) {
    *static_cast<T*>(member) = read_value<T>(in, scope, role);
  }

  void read_argument() {
    scanner ahead = in_;
    const word first = ahead.take_word();
    const bool is_named = !first.text.empty() && ahead.take('=');
    Argument& target = is_named ? by_name(first) : by_position(first);
    if (is_named) in_ = ahead;
    read_value_of(target);
  }

  /// Reads the rest of `{.min_keep = 2}`, which is how code gives options.
  void read_options() {
    any_named_ = true;
    while (!in_.take('}')) {
      if (!in_.take('.')) in_.expected(".name = value, or '}'");
      Argument& target = by_name(in_.take_word());
      if (!in_.take('=')) in_.expected("'=' after .", target.name);
      read_value_of(target);
      if (in_.take('}')) return;
      if (!in_.take(',')) in_.expected("',' or '}'");
    }
  }

  void read_value_of(Argument& target) {
    const word value = in_.next_word();
    target.read(target.member, in_, scope_, text_of(stage_, "'s ", target.name));
    target.given = true;
    after_zero_ = target.is_real && value.text == "0" ? value.position + 2 : 0;
  }

  Argument& by_name(const word& name) {
    Argument* const target = find_named(arguments_, name.text);
    if (arguments_.empty()) in_.expected("')', as ", stage_, " has no arguments");
    if (target == nullptr) {
      refuse_at(name.position, stage_, " has no argument ", in_quotes(name.text), "; ", advice_for(name.text));
    }
    if (target->given) refuse_at(name.position, stage_, "'s ", target->name, " is given twice");
    any_named_ = true;
    return *target;
  }

  [[nodiscard]] std::string advice_for(std::string_view typed) const {
    const foreign_name* foreign = find_foreign(typed);
    if (foreign != nullptr && find_named(arguments_, foreign->argument) != nullptr) return foreign->advice;
    if (const std::string_view nearest = nearest_name(arguments_, typed); !nearest.empty()) {
      return text_of("the nearest is ", nearest);
    }
    std::string all;
    for (const Argument& each : arguments_) all += text_of(all.empty() ? "it takes " : ", ", each.name);
    return all;
  }

  Argument& by_position(const word& value) {
    if (any_named_) in_.expected("name=value, as the argument before has a name");
    if (next_ == arguments_.size()) {
      in_.expected("no more than ", next_, next_ == 1 ? " argument" : " arguments", " for ", stage_);
    }
    Argument& target = arguments_[next_++];
    // `top_p(0,9)` would otherwise be read as p=0, min_keep=9.
    if (!target.required && value.position == after_zero_ && !value.text.empty() && is_digit(value.text[0])) {
      refuse_at(value.position - 1, "this may be a decimal comma; write a point, or else ", target.name,
                "= before the next value");
    }
    return target;
  }

  std::string_view stage_;
  scanner& in_;
  const text_scope& scope_;
  std::vector<Argument> arguments_;
  std::size_t next_ = 0;        ///< The argument that a value without a name goes to.
  std::size_t after_zero_ = 0;  ///< If the last value was a float written `0`, the position just past "0,".
  bool any_named_ = false;
};

}  // namespace llmkit::detail::text
