#include "options.hpp"

#include <charconv>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <system_error>

namespace demo {
namespace {

namespace lk = llmkit;

/// An option and the value that came with it, if any.
struct setting {
  std::string_view name;
  std::optional<std::string_view> value;

  [[nodiscard]] std::string_view text() const {
    if (!value) throw std::invalid_argument(std::string(name) + " needs a value");
    return *value;
  }

  [[noreturn]] void refuse(const std::string& wanted) const {
    throw std::invalid_argument(std::string(name) + " is '" + std::string(text()) + "'; it must be " + wanted);
  }

  template <class Number>
  [[nodiscard]] std::optional<Number> parse() const {
    const std::string_view digits = text();
    Number number{};
    const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (problem != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
    return number;
  }

  /// The range is left to the library, which checks a stage's parameters when the chain runs.
  [[nodiscard]] float real() const {
    const auto number = parse<float>();
    if (!number) refuse("a number that fits a float, such as 0.9");
    return *number;
  }

  template <class Integer>
  [[nodiscard]] Integer whole(Integer least, Integer most = std::numeric_limits<Integer>::max()) const {
    const auto number = parse<Integer>();
    if (!number || *number < least || *number > most) {
      refuse("a whole number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    return *number;
  }

  [[nodiscard]] processor device() const {
    if (text() == "cpu") return processor::cpu;
    if (text() == "gpu") return processor::gpu;
    refuse("cpu or gpu");
  }
};

void apply_setting(options& chosen, const setting& given) {
  const auto append = [&](std::string_view name, const auto& stage) {
    chosen.chain |= stage;
    if (!chosen.chain_text.empty()) chosen.chain_text += " | ";
    chosen.chain_text.append(name).append("(").append(given.text()).append(")");
  };

  if (given.name == "--temperature") {
    append("temperature", lk::temperature(given.real()));
  } else if (given.name == "--top-k") {
    append("top_k", lk::top_k(given.whole(0)));
  } else if (given.name == "--top-p") {
    append("top_p", lk::top_p(given.real()));
  } else if (given.name == "--min-p") {
    append("min_p", lk::min_p(given.real()));
  } else if (given.name == "--on") {
    chosen.on = given.device();
  } else if (given.name == "--seed") {
    chosen.seed = given.whole<std::uint64_t>(0);
  } else if (given.name == "--draws") {
    chosen.draws = given.whole(1, 10000);
  } else if (given.name == "--rows") {
    chosen.rows_shown = given.whole(1);
  } else if (given.name == "--entries") {
    chosen.entries_shown = given.whole(1);
  } else {
    throw std::invalid_argument("there is no option " + std::string(given.name) + "; see --help");
  }
}

}  // namespace

std::string_view usage() {
  return R"(usage: llmkit-demo [FILE.npy] [options]

Samples from rows of logits, and shows what the chain kept, the draws and the time a call takes.

FILE.npy is an array of float16, float32 or float64 written by numpy.save. Its last dimension is the
vocabulary, and the others count rows. Without it, the demo uses GPT-2's logits for four prompts.

Stages run in the order given, and may be repeated. With none, the chain is
--temperature 0.8 --top-k 50 --top-p 0.9 --min-p 0.05.
  --temperature T  divide the logits by T; 0 is greedy
  --top-k K        keep the K likeliest tokens; 0 keeps all
  --top-p P        keep the likeliest tokens until their probabilities reach P
  --min-p P        keep the tokens that are at least P times as likely as the likeliest

Other options:
  --on cpu|gpu     where to run (the GPU if there is one)
  --seed N         the seed of the draws (42)
  --draws N        draws from each row (8)
  --rows N         rows to show; the timed call samples them all (8)
  --entries N      kept entries to show for each row (8)
  -h, --help       print this text
)";
}

options parse_options(std::span<const std::string_view> arguments) {
  options chosen;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--help" || argument == "-h") {
      chosen.help = true;
    } else if (!argument.starts_with('-')) {
      if (chosen.file) throw std::invalid_argument("'" + std::string(argument) + "' is a second file; give only one");
      chosen.file = argument;
    } else if (const std::size_t equals = argument.find('='); equals != std::string_view::npos) {
      apply_setting(chosen, {argument.substr(0, equals), argument.substr(equals + 1)});
    } else {
      apply_setting(chosen, {argument, ++i < arguments.size() ? std::optional(arguments[i]) : std::nullopt});
    }
  }
  if (chosen.chain.size() == 0) {
    for (const setting& stage :
         {setting{"--temperature", "0.8"}, {"--top-k", "50"}, {"--top-p", "0.9"}, {"--min-p", "0.05"}}) {
      apply_setting(chosen, stage);
    }
  }
  return chosen;
}

}  // namespace demo
