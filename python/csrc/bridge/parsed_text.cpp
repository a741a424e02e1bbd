#include "bridge/parsed_text.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <unordered_map>

namespace llmkit_torch {
namespace {

namespace text = lk::detail::text;

constexpr std::size_t most_cached_texts = 1024;

using forms = lk::detail::type_set<lk::param<float>, lk::param<int>, lk::param<std::uint64_t>, lk::id_list,
                                   lk::value_list, lk::mask_list, lk::history, lk::row_state<lk::mirostat_state>,
                                   lk::row_state<lk::adaptive_p_state>>;

/// Stands for one name while the text is parsed. In each form it points at itself, which tells it from all others.
struct placeholder {
  std::int32_t word = 0;
  float real = 0;
  lk::mirostat_state mirostat = {};
  lk::adaptive_p_state adaptive_p = {};

  template <class Form>
  Form as() {
    if constexpr (std::same_as<Form, lk::param<float>>) {
      return lk::on_device(&real);
    } else if constexpr (text::is_param<Form>) {
      return lk::on_device(&word);
    } else if constexpr (std::same_as<Form, lk::value_list>) {
      return std::span(&real, 1);
    } else if constexpr (text::is_list<Form>) {
      return std::span(&word, 1);
    } else if constexpr (std::same_as<Form, lk::history>) {
      return {.tokens = as<lk::id_list>()};
    } else if constexpr (std::same_as<Form, lk::token_counts>) {
      return {.generated = lk::rows(&word, 1, 1)};
    } else if constexpr (std::same_as<Form, lk::row_state<lk::mirostat_state>>) {
      return std::span(&mirostat, 1);
    } else {
      return std::span(&adaptive_p, 1);
    }
  }
};

template <class... Forms>
void bind_placeholder(lk::bindings& names, std::string_view name, value_kind kind, placeholder& own,
                      lk::detail::type_set<Forms...> /*forms*/) {
  const auto bind = [&](const auto& value) {
    text::binding_access::entries(names).push_back(text::binding::of(name, value));
  };
  if (kind == value_kind::other || kind == value_kind::unknown) (bind(own.as<Forms>()), ...);
  if (kind == value_kind::counts) bind(own.as<lk::token_counts>());
  if (kind == value_kind::yes || kind == value_kind::no || kind == value_kind::unknown) bind(kind == value_kind::yes);
}

template <class Form>
void write_form(std::byte* chain, std::span<const std::size_t> offsets, const argument& value, const indexing& rows) {
  const Form form = form_of<Form>(value, rows);
  for (const std::size_t offset : offsets) std::memcpy(chain + offset, &form, sizeof form);
}

std::ptrdiff_t offset_in(const auto& whole, const auto& part) {
  return reinterpret_cast<const std::byte*>(&part) - reinterpret_cast<const std::byte*>(&whole);
}

std::vector<parsed_text::site> find_sites(const lk::dynamic_chain& chain, std::span<placeholder> placeholders) {
  using site = parsed_text::site;
  std::vector<site> sites;
  const auto site_like = [&](const site& wanted) -> site& {
    const auto found = std::ranges::find_if(
        sites, [&](const site& known) { return known.name == wanted.name && known.write == wanted.write; });
    return found != sites.end() ? *found : sites.emplace_back(wanted);
  };
  lk::detail::link_traits<lk::dynamic_chain>::for_each(chain, [&]<class Stage>(const Stage& stage) {
    Stage copy = stage;  // `arguments` is not const
    const auto look_at = [&]<class Form>(const char* /*name*/, Form& member, const auto&... /*otherwise*/) {
      if constexpr (forms::contains<Form> || std::same_as<Form, lk::token_counts>) {
        const auto offset = static_cast<std::size_t>(offset_in(chain, stage) + offset_in(copy, member));
        for (std::size_t i = 0; i < placeholders.size(); ++i) {
          if (member == placeholders[i].as<Form>()) site_like({i, &write_form<Form>}).offsets.push_back(offset);
        }
      }
    };
    if constexpr (!lk::detail::is_choice_edge<Stage>) copy.arguments(look_at);
  });
  return sites;
}

}  // namespace

std::shared_ptr<parsed_text> parsed_text::of(std::string_view text) {
  // It is never destroyed, since Python and CUDA may have shut down by then.
  static auto& cache = *new std::unordered_map<std::string_view, std::shared_ptr<parsed_text>>;
  static std::size_t kept = 0;
  if (const auto found = cache.find(text); found != cache.end()) return found->second;
  if (cache.size() >= kept + most_cached_texts) {
    std::erase_if(cache,
                  [](const auto& entry) { return !entry.second->is_in_graph_ && entry.second.use_count() == 1; });
    kept = cache.size();
  }
  const auto made = std::make_shared<parsed_text>(text);
  return cache[made->text_] = made;
}

parsed_text::parsed_text(std::string_view text) : has_lists_(text.find('[') != std::string_view::npos) {
  if (text.size() > lk::max_chain_bytes) (void)lk::parse_chain(text);  // which says so
  text_ = text;
  const auto is_space = [](unsigned char c) { return std::isspace(c) != 0; };
  const auto is_in_name = [](unsigned char c) { return c < 128 && (std::isalnum(c) != 0 || c == '_'); };
  for (auto at = std::ranges::find(text, '$'); at != text.end(); at = std::find(at, text.end(), '$')) {
    const auto first = std::find_if_not(at + 1, text.end(), is_space);
    at = std::find_if_not(first, text.end(), is_in_name);
    const std::string_view name(first, at);
    const auto known = std::ranges::find_if(names_, [&](const auto& other) { return text::same_name(other, name); });
    if (known == names_.end()) {
      names_.emplace_back(name);
      keys_.push_back(to_python(name));
    } else if (*known != name) {
      raise(PyExc_ValueError, "the chain has both $", *known, " and $", name, "; names must differ in more than case");
    }
  }
}

std::shared_ptr<const parsed_text::variant> parsed_text::parsed_for(const std::string& kinds, const call& caller) {
  const device where = has_lists_ ? caller.where() : device{};
#if LLMKIT_TORCH_CUDA
  if (where.type == device::cuda && !is_in_graph_) {
    is_in_graph_ = lk::detail::is_capturing(static_cast<cudaStream_t>(gpu_scope(where.index, 0).stream()));
  }
#endif
  for (const auto& known : variants_) {
    if (known->kinds == kinds && known->where == where) return known;
  }
  const call on_host(nullptr, nullptr, call::route::direct);
  auto made = parse(kinds, has_lists_ ? caller : on_host);
  return variants_.emplace_back(std::move(made));
}

std::shared_ptr<const parsed_text::variant> parsed_text::parse(const std::string& kinds, const call& caller) const {
  std::vector<placeholder> placeholders(names_.size());
  lk::bindings names;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    bind_placeholder(names, names_[i], static_cast<value_kind>(kinds[i]), placeholders[i], forms{});
  }
  const auto made = std::make_shared<variant>(variant{kinds, caller.where(), {}, {}});
  caller.run([&](auto& on) { made->parsed = lk::parsed_chain(on, text_, names); });
  made->sites = find_sites(made->parsed.chain(), placeholders);
  return made;
}

}  // namespace llmkit_torch
