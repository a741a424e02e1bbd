#include "support/index_checks.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "support/text.hpp"

namespace llmkit_test {
namespace {

std::size_t table_size(int rows, int width, int gap) { return width < 0 ? 0 : std::size_t{1} * rows * (width + gap); }

stored_ids blank(arena& memory, std::size_t size, bool wide) { return {memory, ids(size, unwritten), wide}; }

std::int64_t slot_of(const output_choice& choice, int row, std::int64_t id) {
  if (choice.page_size == 0) return id;
  const ids& table = choice.pages[row];
  const std::int64_t page = id / choice.page_size < std::ssize(table) ? table[id / choice.page_size] : -1;
  if (page < 0 || page > INT32_MAX) return -1;
  const std::int64_t slot = page * choice.page_size + id % choice.page_size;
  return choice.wide || slot <= INT32_MAX ? slot : -1;
}

/// Appends a row of a table: `values` cut or padded to `width`, and then the gap.
template <class T>
void append(std::vector<T>& table, std::vector<T> values, int width, T padding, int gap) {
  if (width < 0) return;
  values.resize(width, padding);
  values.resize(width + gap, unwritten);
  table.insert(table.end(), values.begin(), values.end());
}

template <class T>
std::string first_difference(const char* name, const std::vector<T>& got, const std::vector<T>& right) {
  const auto [wrong, wanted] = std::ranges::mismatch(got, right);
  if (wrong == got.end() && wanted == right.end()) return "";
  if (wrong == got.end() || wanted == right.end()) return text(name, " has another size. ");
  return text(name, "[", wrong - got.begin(), "] is ", *wrong, ", not ", *wanted, ". ");
}

/// The first `count` entries, by id.
whole_list front_by_id(const whole_list& list, int count) {
  std::map<std::int64_t, float> front;
  for (int i = 0; i < count && i < std::ssize(list.listed); ++i) front[list.listed[i]] = list.scores[i];
  whole_list sorted;
  for (const auto& [id, score] : front) {
    sorted.listed.push_back(id);
    sorted.scores.push_back(score);
  }
  return sorted;
}

struct expected_outputs {
  ids listed, pairs, complement, mask, counts, complement_counts, status;
  std::vector<float> scores;

  void add(const output_choice& choice, int row, const whole_list& list, const whole_list& written) {
    std::vector<bool> is_listed(list.width);
    ids words(std::max(choice.mask_words, (list.width + 31) / 32));
    for (const std::int64_t id : list.listed) {
      is_listed.at(id) = true;
      words[id / 32] = static_cast<std::int32_t>(words[id / 32] | std::int64_t{1} << id % 32);
    }
    ids slots;
    for (const std::int64_t id : written.listed) slots.push_back(slot_of(choice, row, id));
    ids others;
    for (int id = 0; id < list.width; ++id) {
      if (!is_listed[id]) others.push_back(slot_of(choice, row, id));
    }
    counts.push_back(std::ssize(list.listed));
    complement_counts.push_back(std::ssize(others));
    const bool is_cut = (choice.has_list() && std::ssize(list.listed) > choice.capacity) ||
                        (choice.complement >= 0 && std::ssize(others) > choice.complement);
    status.push_back(static_cast<int>(is_cut ? list.status | lk::row_status::truncated : list.status));
    if (choice.has_ids) append<std::int64_t>(listed, slots, choice.capacity, -1, choice.gap);
    if (choice.has_scores) append(scores, written.scores, choice.capacity, -INFINITY, choice.gap);
    append<std::int64_t>(complement, others, choice.complement, -1, choice.gap);
    append<std::int64_t>(mask, words, choice.mask_words, 0, choice.gap);
    for (int i = 0; choice.has_pairs && i < choice.capacity; ++i) {
      append<std::int64_t>(pairs, {row, i < std::ssize(slots) ? slots[i] : -1}, 2, 0, choice.gap);
    }
  }
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const output_choice& self) {
  return out << "capacity " << self.capacity << (self.has_ids ? ", ids" : "") << (self.has_pairs ? ", pairs" : "")
             << (self.has_scores ? ", scores" : "") << (self.by_rank ? ", by rank" : "") << ", complement "
             << self.complement << ", mask " << self.mask_words << ", pages of " << self.page_size;
}

output_choice random_outputs(dice& random, int rows, int width, int length, bool is_scored) {
  const auto near = [&](int size) {
    return random.one_of({size, size, size + 3, std::max(size - 1, 0), size / 2, random.below(size + 1), 1, 0});
  };
  output_choice choice{.capacity = near(length), .has_ids = random.chance(0.8), .has_pairs = random.chance(0.3)};
  choice.has_scores = is_scored && (choice.has_ids || choice.has_pairs) && random.chance(0.5);
  choice.by_rank = is_scored && random.chance(0.4);
  if (random.chance(0.4)) choice.complement = near(std::max(width - length, 0));
  if (random.chance(0.4)) choice.mask_words = (width + 31) / 32 + random.one_of({0, 0, 2});
  choice.wide = random.chance(0.4);
  choice.gap = random.one_of({0, 0, 3});
  if (random.chance(0.7)) return choice;

  choice.page_size = random.one_of({1, 3, 64, 1000, INT32_MAX});
  const int needed = (width - 1) / choice.page_size + 1;
  choice.pages.assign(rows, ids(random.one_of({needed, needed, needed / 2})));
  for (ids& table : choice.pages) {
    for (std::int64_t& page : table) {
      page = random.chance(0.9) ? random.below(5000) : random.one_of<std::int64_t>({-1, -5, INT32_MAX, INT64_MAX});
    }
  }
  return choice;
}

whole_list list_of(ids listed, int width) {
  const lk::row_status status = listed.empty() ? lk::row_status::dead : lk::row_status::ok;
  return {std::move(listed), {}, width, status};
}

stored_indices::stored_indices(arena& memory, int rows, const output_choice& choice)
    : memory_(&memory),
      rows_(rows),
      choice_(choice),
      ids_(blank(memory, choice.has_ids ? table_size(rows, choice.capacity, choice.gap) : 0, choice.wide)),
      pairs_(blank(memory, choice.has_pairs ? table_size(rows * choice.capacity, 2, choice.gap) : 0, choice.wide)),
      complement_(blank(memory, table_size(rows, choice.complement, choice.gap), choice.wide)),
      mask_(blank(memory, table_size(rows, choice.mask_words, choice.gap), false)),
      counts_(blank(memory, rows, choice.wide)),
      complement_counts_(blank(memory, rows, choice.wide)),
      scores_(memory.filled<float>(choice.has_scores ? table_size(rows, choice.capacity, choice.gap) : 0, unwritten)),
      status_(memory.filled(rows, static_cast<lk::row_status>(unwritten))) {
  const auto table = [&](auto& into, const stored_ids& stored, int count, int width) {
    if (width >= 0) stored.visit([&](auto data) { into = lk::rows(data, count, width, width + choice.gap); });
  };
  if (choice.has_ids) table(outputs_.ids, ids_, rows, choice.capacity);
  if (choice.has_pairs) table(outputs_.pairs, pairs_, rows * choice.capacity, 2);
  if (choice.has_scores) outputs_.scores = lk::rows(scores_, rows, choice.capacity, choice.capacity + choice.gap);
  table(outputs_.complement, complement_, rows, choice.complement);
  table(outputs_.mask, mask_, rows, choice.mask_words);
  counts_.visit([&](auto data) { outputs_.counts = data; });
  complement_counts_.visit([&](auto data) { outputs_.complement_counts = data; });
  outputs_.status = status_;
  if (choice.by_rank) outputs_.order = lk::index_order::by_rank;
  if (choice.page_size == 0) return;
  ids pages;
  for (const ids& row : choice.pages) pages.insert(pages.end(), row.begin(), row.end());
  outputs_.pages = {lk::rows(memory.copy_of(pages), rows, std::ssize(choice.pages[0])), choice.page_size};
}

std::string stored_indices::fault(const std::vector<whole_list>& lists) const {
  expected_outputs right;
  for (int row = 0; row < rows_; ++row) {
    const whole_list& list = lists.at(row);
    right.add(choice_, row, list, list.scores.empty() || choice_.by_rank ? list : front_by_id(list, choice_.capacity));
  }
  ids status;
  for (const lk::row_status flags : memory_->read(status_)) status.push_back(static_cast<int>(flags));
  return first_difference("ids", ids_.read(), right.listed) + first_difference("pairs", pairs_.read(), right.pairs) +
         first_difference("scores", memory_->read(scores_), right.scores) +
         first_difference("complement", complement_.read(), right.complement) +
         first_difference("mask", mask_.read(), right.mask) + first_difference("counts", counts_.read(), right.counts) +
         first_difference("complement_counts", complement_counts_.read(), right.complement_counts) +
         first_difference("status", status, right.status);
}

std::vector<whole_list> stored_indices::read() const {
  const ids listed = ids_.read();
  const ids counts = counts_.read();
  const std::vector<float> scores = memory_->read(scores_);
  const std::vector<lk::row_status> status = memory_->read(status_);
  std::vector<whole_list> lists(rows_);
  for (int row = 0; row < rows_; ++row) {
    const std::int64_t first = std::int64_t{row} * (choice_.capacity + choice_.gap);
    const std::int64_t end = first + std::clamp<std::int64_t>(counts[row], 0, choice_.capacity);
    lists[row] = {
        {listed.begin() + first, listed.begin() + end}, {scores.begin() + first, scores.begin() + end}, 0, status[row]};
  }
  return lists;
}

}  // namespace llmkit_test
