#include "options.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <system_error>

namespace demo {
namespace {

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
  static std::optional<Number> parse(std::string_view digits) {
    while (digits.starts_with(' ')) digits.remove_prefix(1);
    while (digits.ends_with(' ')) digits.remove_suffix(1);
    Number number{};
    const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (problem != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
    return number;
  }

  /// The range is left to the library, which checks a stage's parameters when the chain runs.
  [[nodiscard]] float real() const {
    const auto number = parse<float>(text());
    if (!number) refuse("a number that fits a float, such as 0.9");
    return *number;
  }

  template <class Integer>
  [[nodiscard]] Integer whole(Integer least, Integer most = std::numeric_limits<Integer>::max()) const {
    const auto number = parse<Integer>(text());
    if (!number || *number < least || *number > most) {
      refuse("a whole number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    return *number;
  }

  template <class Number>
  [[nodiscard]] std::vector<Number> list(const std::string& wanted) const {
    std::vector<Number> numbers;
    for (std::size_t begin = 0; begin <= text().size();) {
      const std::size_t end = std::min(text().find(',', begin), text().size());
      const auto number = parse<Number>(text().substr(begin, end - begin));
      if (!number) refuse(wanted);
      numbers.push_back(*number);
      begin = end + 1;
    }
    return numbers;
  }

  [[nodiscard]] processor device() const {
    if (text() == "cpu") return processor::cpu;
    if (text() == "gpu") return processor::gpu;
    refuse("cpu or gpu");
  }
};

/// A chain may be given whole or a stage at a time.
struct chain_settings {
  std::optional<std::string> whole;
  std::string stages;

  void set(const setting& given) {
    if (whole) throw std::invalid_argument("--chain is given twice; join the stages with |");
    whole = given.text();
  }

  template <class Number>
  void append(const std::string& stage, Number value) {
    std::array<char, 32> digits{};
    std::to_chars(digits.data(), digits.data() + digits.size(), value);
    stages += (stages.empty() ? "" : " | ") + stage + "(" + digits.data() + ")";
  }

  [[nodiscard]] std::string text() const {
    if (whole && !stages.empty()) {
      throw std::invalid_argument("--chain takes the place of the stages' own options; put " + stages + " into it");
    }
    return whole.value_or(stages.empty() ? "temperature(0.8) | top_k(50) | top_p(0.9) | min_p(0.05)" : stages);
  }
};

void apply_setting(options& chosen, chain_settings& chain, const setting& given) {
  if (given.name == "--chain") {
    chain.set(given);
  } else if (given.name == "--temperature") {
    chain.append("temperature", given.real());
  } else if (given.name == "--top-k") {
    chain.append("top_k", given.whole(0));
  } else if (given.name == "--top-p") {
    chain.append("top_p", given.real());
  } else if (given.name == "--min-p") {
    chain.append("min_p", given.real());
  } else if (given.name == "--history") {
    chosen.history = given.list<int>("token ids with commas between them, such as 464,1992,286");
  } else if (given.name == "--ids") {
    chosen.ids = given.list<int>("token ids with commas between them, such as 464,1992,286");
  } else if (given.name == "--ends") {
    chosen.ends = given.list<int>("whole numbers with commas between them, such as 2,5");
  } else if (given.name == "--values") {
    chosen.values = given.list<float>("numbers with commas between them, such as 1.5,-inf");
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

The chain, whose stages run in the order given:
  --chain TEXT     the default is 'temperature(0.8) | top_k(50) | top_p(0.9) | min_p(0.05)'

Its stages, without their optional arguments (docs/text.md has those):
  temperature(t)   dynamic_temperature(t, delta)   top_k(k)   top_p(p)   min_p(p)   typical(p)
  top_n_sigma(n)   epsilon_cutoff(epsilon)   eta_cutoff(epsilon)   above(threshold)
  xtc(threshold, probability)   dry(multiplier, $history)   no_repeat_ngram(n, $history)
  repetition_penalty(penalty, $history), and likewise presence_penalty and frequency_penalty
  ban($ids)   allow($ids)   bitmask($ids)   logit_bias($ids, $values)
  min_tokens(count, $ids, $history)   sequence_bias($ids, $ends, $values, $history)
  thinking_budget(budget, [open ids], [close ids], $history)
  mirostat(tau, eta, $mirostat)   adaptive_p(target, decay, $adaptive_p)   softcap(cap)

A list may be spelled out, as in ban([2, 7]). What the $names stand for, in every row:
  --history I,J,.. $history, the ids of the tokens so far; the draws are not added to it
  --ids I,J,..     $ids: token ids, or the 32-bit words of a bitmask
  --values X,Y,..  $values: a bias for each id, or for each sequence
  --ends I,J,..    $ends: where in $ids each sequence ends
$mirostat and $adaptive_p are always there. They start fresh and learn from each draw, as XTC tosses
a new coin for each; the kept entries that are shown are those of the first draw.

Shorthands in place of --chain, which may be repeated:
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
  chain_settings chain;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--help" || argument == "-h") {
      chosen.help = true;
    } else if (!argument.starts_with('-')) {
      if (chosen.file) throw std::invalid_argument("'" + std::string(argument) + "' is a second file; give only one");
      chosen.file = argument;
    } else if (const std::size_t equals = argument.find('='); equals != std::string_view::npos) {
      apply_setting(chosen, chain, {argument.substr(0, equals), argument.substr(equals + 1)});
    } else {
      apply_setting(chosen, chain, {argument, ++i < arguments.size() ? std::optional(arguments[i]) : std::nullopt});
    }
  }
  chosen.chain = chain.text();
  return chosen;
}

}  // namespace demo
