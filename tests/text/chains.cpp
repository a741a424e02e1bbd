#include "text/chains.hpp"

#include <any>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <llmkit/core/rows.hpp>
#include <llmkit/text.hpp>
#include <span>

namespace llmkit_test {
namespace {

template <class T>
bool equal(const T& a, const T& b) {
  if constexpr (std::same_as<T, lk::param<float>>) {
    if (a.is_number() && b.is_number()) {
      return std::isnan(a[0]) ? std::isnan(b[0]) : a[0] == b[0] && std::signbit(a[0]) == std::signbit(b[0]);
    }
  }
  return a == b;
}

/// A stage's name, or one of its arguments.
struct part {
  std::any value;
  bool (*equals)(const std::any&, const std::any&) = nullptr;

  template <class T>
  explicit part(const T& own) : value(own) {
    equals = [](const std::any& a, const std::any& b) { return equal(std::any_cast<T>(a), std::any_cast<T>(b)); };
  }

  bool operator==(const part& other) const { return value.type() == other.value.type() && equals(value, other.value); }
};

std::vector<part> parts_of(const lk::dynamic_chain& chain) {
  std::vector<part> parts;
  auto add = [&](const char* /*name*/, const auto& member, const auto&... /*default*/) { parts.emplace_back(member); };
  lk::detail::link_traits<lk::dynamic_chain>::for_each(chain, [&](auto stage) {
    parts.emplace_back(std::string_view(stage.name));
    if constexpr (lk::detail::is_choice_edge<decltype(stage)>) {
      parts.emplace_back(std::same_as<decltype(stage), lk::detail::choice_start>);
    } else {
      stage.arguments(add);
    }
  });
  return parts;
}

/// Is given to a stage's `arguments`. It draws from few arrays, so that a chain often has one twice.
class random_arguments {
 public:
  explicit random_arguments(dice& luck) : luck_(luck) {}

  void operator()(const char* /*name*/, auto& member) { fill(member); }
  void operator()(const char* /*name*/, auto& member, const auto& otherwise) {
    member = otherwise;
    if (luck_.chance(0.5)) fill(member);
  }

 private:
  template <class T>
  std::span<T> array() {
    static std::array<T, 8> memory{};
    return std::span(memory).subspan(4 * static_cast<std::size_t>(luck_.below(2)), 4);
  }

  template <class Element, class T>
  void fill_from_memory(lk::param<T>& value) {
    const auto values = array<Element>();
    value = luck_.one_of<lk::param<T>>(
        {lk::on_device(values.data()), lk::per_row(values), lk::per_row(values.data(), array<int>())});
  }

  template <class Element, class T>
  void fill_from_memory(lk::list<T>& value) {
    const auto entries = array<Element>();
    const auto table = lk::rows(entries, 2, 2);
    value = luck_.one_of<lk::list<T>>({{}, entries, entries.first(0), table, lk::per_row(table, array<int>())});
  }

  void fill(bool& value) { value = luck_.chance(0.5); }

  void fill(int& value) { value = luck_.one_of({0, 1, -1, 8, INT32_MAX, INT32_MIN}); }

  void fill(lk::param<float>& value) {
    const auto any_bits = std::bit_cast<float>(static_cast<std::uint32_t>(luck_.bits()));
    value = luck_.one_of({any_bits, any_bits, 0.8f, 0.0f, -0.0f, 1.0f, 1e10f, FLT_MAX, FLT_TRUE_MIN, -INFINITY, NAN});
    if (luck_.chance(0.4)) fill_from_memory<float>(value);
  }

  void fill(lk::param<int>& value) {
    value = luck_.one_of({0, 1, -1, 40, INT32_MAX, INT32_MIN, static_cast<int>(luck_.bits())});
    if (luck_.chance(0.2)) fill_from_memory<int>(value);
    if (luck_.chance(0.2)) fill_from_memory<std::uint64_t>(value);
  }

  void fill(lk::id_list& value) {
    fill_from_memory<int>(value);
    if (luck_.chance(0.5)) fill_from_memory<std::int64_t>(value);
  }

  void fill(lk::value_list& value) { fill_from_memory<float>(value); }
  void fill(lk::mask_list& value) { fill_from_memory<std::uint32_t>(value); }

  void fill(lk::history& value) {
    fill(value.tokens);
    if (luck_.chance(0.5)) fill(value.length);
    if (luck_.chance(0.5)) fill(value.prompt_length);
  }

  void fill(lk::token_counts& value) {
    value.generated = lk::rows(array<std::int16_t>(), 2, 2);
    if (luck_.chance(0.5)) value.generated = lk::per_row(lk::rows(array<int>(), 2, 2), array<int>());
    if (luck_.chance(0.5)) value.prompt = lk::rows(array<std::uint32_t>(), 2, 2);
  }

  template <class T>
  void fill(lk::row_state<T>& value) {
    const auto states = array<T>();
    value = luck_.one_of<lk::row_state<T>>({states, states.data(), lk::per_row(states, array<int>())});
  }

  dice& luck_;
};

/// For either edge of a `choose_by` it gives a whole one, with up to three stages.
template <class Stage>
lk::dynamic_chain random_one(dice& luck) {
  if constexpr (lk::detail::is_choice_edge<Stage>) {
    lk::dynamic_chain inner;
    for (int left = luck.below(4); left > 0; --left) {
      const lk::dynamic_chain next = random_stage(luck, luck.below(lk::detail::built_in_stages::size));
      if (next.size() == 1) inner |= next;
    }
    return lk::choose_by(inner);
  } else {
    Stage stage{};
    random_arguments each(luck);
    stage.arguments(each);
    return lk::chain(stage);
  }
}

template <class... Stages>
constexpr auto makers_of(lk::detail::type_set<Stages...> /*stages*/) {
  return std::array{&random_one<Stages>...};
}

}  // namespace

arrays::arrays() {
  names.bind("ids", ids).bind("ends", ends).bind("values", values).bind("mask", mask);
  names.bind("mirostat", mirostat).bind("adaptive", adaptive).bind("past", past).bind("seen", seen);
}

lk::dynamic_chain parse(std::string_view text, const lk::bindings& names) { return lk::parse_chain(text, names); }

std::string print(const lk::dynamic_chain& chain, lk::bindings& names) { return lk::to_string(chain, names); }

bool same(const lk::dynamic_chain& a, const lk::dynamic_chain& b) { return parts_of(a) == parts_of(b); }

lk::dynamic_chain random_stage(dice& luck, int kind) { return makers_of(lk::detail::built_in_stages{}).at(kind)(luck); }

lk::dynamic_chain random_chain(dice& luck, int stages) {
  lk::dynamic_chain chain;
  while (chain.size() < stages) {
    const lk::dynamic_chain next = random_stage(luck, luck.below(lk::detail::built_in_stages::size));
    if (chain.size() + next.size() <= stages) chain |= next;
  }
  return chain;
}

}  // namespace llmkit_test
