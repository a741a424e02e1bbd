// The kernel that reads a rank's slice of each row, and writes its message.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/engine/wide/list_scorer.hpp>
#include <llmkit/sharded/partial_row.hpp>

namespace llmkit::detail {

enum class slice_task : std::uint8_t {
  list,   ///< A note with the candidates.
  peak,   ///< A note with the keys of the given tokens.
  weigh,  ///< Figures for the given tokens.
  draw,   ///< Figures for the slice's winner.
};

struct slice_request {
  slice_task task = slice_task::list;
  bool is_raw = false;     ///< Whether the chain is left out.
  bool may_force = false;  ///< Whether the candidates have room for a forced token.
  bool has_peaks = false;  ///< Whether the notes of all ranks have arrived.
  bool needs_total = false;
  bool needs_rank = false;
  bool needs_entropy = false;
  figures_body body = {};
  input_array tokens = {};
  list_scorer listed = {};  ///< It writes into the figures.
};

template <class T>
struct slice_job {
  static constexpr bool has_own_input = true;

  rng noise;
  matrix<const T> scores;
  int first = 0;
  int vocab = 0;
  param<int> live_rows;
  slice_request asked;
  mailbox<slice_note> notes;
  mailbox<slice_figures> figures;

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return false; }

  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const {
    if (asked.task == slice_task::draw) shared.noise = row_noise(noise, row);
    shared.given_id = asked.tokens.given() ? asked.tokens.template read<int>(row) : -1;
  }

  template <class Team, class Chain>
  LLMKIT_DETAIL_INLINE void run(const Team& team, row_storage& shared, const Chain& chain, int index,
                                const row_share& share) const {
    // A rank that takes this row for a live one must refuse it.
    if (index >= live_rows[0]) return write_empty(team, index, refused_status);

    const auto input = slice_input<T>::of(scores.row(index), first, scores.width);
    // First, so that binding hides behind the loads.
    tile_stream<Team, T> stream(team, input.origin, input.end, input.own_tiles(), larger(share.turns_ahead, 2));
    if (team.thread_rank() == 0) prefetch(scores.row(index));
    const int stages = asked.is_raw ? 0 : link_traits<Chain>::size(chain, index);
    auto row = bind_partial_row<features_of<Chain>, T>(team, shared, chain, stages, input, vocab, *this, index, share);
    const int forced = take_forced_token(row);
    start_partial_row(row, share);
    if (row.has_overlay()) stream.reload();
    const bool saw_nan = read(row, stream);
    const bool gave_way = give_way_if_dead(row);

    const int count = entries_wanted(row);
    if (row.is_refused || count < 0) {
      write_empty(team, index, status_of_input(saw_nan) | refused_status);
    } else {
      const int listed = count > 0 && row.best != removed ? list_first(row, count) : 0;
      if (writes_note()) {
        write_note(row, listed, forced, status_of_input(saw_nan), gave_way);
      } else {
        write_figures(row, listed, status_of_input(saw_nan), gave_way);
      }
    }
    if constexpr (features_of<Chain>::may_overlay) end_lease(team, shared);
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool writes_note() const {
    return asked.task == slice_task::list || asked.task == slice_task::peak;
  }

  /// Collective. If the row opens with a step that forces a token, turns that off and returns the token; or else -1.
  /// The step does nothing if the token has been removed, which only one slice can see.
  template <class Row>
  LLMKIT_DETAIL_INLINE int take_forced_token([[maybe_unused]] Row& row) const {
    using watchers = typename Row::features::span_watchers;
    int token = -1;
    if constexpr (watchers::size > 0) {
      const step_set rules = row.steps.rules();
      if (!asked.may_force || rules == 0) return token;
      step& own = row.steps.first_step(rules);
      if (!own.is(step::reads_stats) || !row.steps.template holds<watchers>(rules)) return token;
      row.steps.template visit<watchers>(rules, [&](const auto& bound) { token = bound.adapt(row_stats{}).id; });
      change_step(row.team, [&] { own.roles = own.bound_roles = 0; });
      row.steps.read_roles(row.team);
    }
    return token;
  }

  /// Collective. Summarises the row, and returns whether the slice holds a NaN.
  template <class Row, class Stream>
  LLMKIT_DETAIL_INLINE bool read(Row& row, const Stream& stream) const {
    using team_type = typename Row::team_type;
    const tile_span touched{tile_of(first), row.input.own_tiles().end};
    for_each_index(row.team, row.tiles(), [&](int tile) {
      if (tile < touched.begin || tile >= touched.end) row.summaries.maxima[tile] = removed;
    });

    bool saw_nan = false;
    if (!Row::features::may_reorder || row.base_maps == 0 || row.is_plain_overlay) {
      // The last warp has the fewest tiles, so it takes the one that the slice starts in the middle of.
      if (first % tile_width != 0 && row.team.thread_rank() >= team_type::size() - team_type::warp_size) {
        const auto bits = row.load(touched.begin);
        saw_nan = std::isnan(bits.raw_max());
        const int tile = row.team.warp().thread_rank() == 0 ? touched.begin : -1;
        tile_summariser<Row>(row, row.summaries).write_maximum(tile, row.plain_scores(bits).max());
      }
      saw_nan = summarise(row, stream, row.summaries) || saw_nan;
    } else if constexpr (Row::features::may_reorder) {
      saw_nan = summarise_mapped(row, touched, row.summaries, {});
    }
    saw_nan = row.team.any(saw_nan);
    adopt_summaries(row, row.summaries);
    return saw_nan;
  }

  /// Collective. A dead slice cannot know whether the others are dead too, so it gives way in case they are.
  template <class Row>
  LLMKIT_DETAIL_INLINE static bool give_way_if_dead([[maybe_unused]] Row& row) {
    if constexpr (Row::features::may_give_way) {
      const step_set later = row.steps.maps() & ~(row.base_maps | row.lead_maps | row.steps.reordering());
      const bool gives_way_so_far = row.steps.with_role(row.team, row.base_maps, step::gives_way) != 0;
      if (gives_way_so_far && !row.is_refused && row.steps.map_in_order(later, row.best) == removed) {
        row.steps.give_way(row.team);
        start_again(row, false);
        return true;
      }
    }
    return false;
  }

  /// It is -1 if the row does not open with a count that fits the message.
  template <class Row>
  [[nodiscard]] LLMKIT_DETAIL_INLINE int entries_wanted(const Row& row) const {
    if (asked.task != slice_task::list) return asked.task == slice_task::peak ? 1 : asked.body.top;
    if (row.steps.rules() == 0) return -1;
    const step& rule = row.steps.first_step(row.steps.rules());
    const int most = notes.words - (asked.may_force ? 1 : 0);
    return rule.request.kind == cut_kind::first && rule.request.count <= most ? rule.request.count : -1;
  }

  /// Collective. Puts the base keys of the first `count` entries among the storage's candidates, in any order.
  template <class Row>
  LLMKIT_DETAIL_INLINE static int list_first(Row row, int count) {
    const int size = wide_cut(row, cut_access::unwrap(keep_first(count)), {}, false).run();
    if (size == 0) return smaller(row.gather(row.floor), count);
    for_each_index(row.team, size, [&](int i) {
      const int id = row.shared().list().first_ids[i];
      row.shared().search().candidates[i] = make_key(row.base_score(id), id);
    });
    row.team.sync();
    return size;
  }

  /// The base key of one of the row's given tokens, or 0 if the slice lacks it.
  template <class Row>
  [[nodiscard]] LLMKIT_DETAIL_INLINE key key_of_given(const Row& row, int column) const {
    int id = row.shared().given_id;
    if (asked.body.listed > 0) {
      const id_view own = asked.listed.tokens[row.steps.row()];
      id = own.given() ? input_array::saturate(own[column]) : -1;
    }
    return row.input.has(id) ? make_key(row.base_score(id), id) : 0;
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void write_empty(const Team& team, int row, row_status status) const {
    key* body = writes_note() ? notes.own_body(row) : figures.own_body(row);
    for_each_index(team, writes_note() ? notes.words : figures.words, [&](int i) { body[i] = no_entry(); });
    if (team.thread_rank() != 0) return;
    if (writes_note()) {
      notes.own_head(row) = {.status = status};
    } else {
      figures.own_head(row) = {.status = status};
    }
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void write_note(const Row& row, int listed, int forced, row_status status, bool gave_way) const {
    key* body = notes.own_body(row.steps.row());
    key peak = 0;
    if (asked.task == slice_task::list) {
      write_candidates(row, listed, forced, body);
    } else {
      for_each_index(row.team, notes.words, [&](int column) { body[column] = key_of_given(row, column); });
      if (listed > 0) peak = row.shared().search().candidates[0];
    }
    if (row.team.thread_rank() == 0)
      notes.own_head(row.steps.row()) = {peak, first, row.input.end, status, gave_way ? 1u : 0u};
  }

  /// Collective. Writes the listed entries and the `forced` one by ascending id, with their input scores.
  template <class Row>
  LLMKIT_DETAIL_INLINE void write_candidates(const Row& row, int listed, int forced, key* body) const {
    const key* entries = row.shared().search().candidates;
    const auto count_where = [&](auto test) {
      int own = 0;
      for_each_index(row.team, listed, [&](int i) { own += test(id_of(entries[i])) ? 1 : 0; });
      return row.team.total(own);
    };
    const bool adds = Row::features::span_watchers::size > 0 && row.input.has(forced) &&
                      count_where([&](int id) { return id == forced; }) == 0;
    if (adds) {
      const int position = count_where([&](int id) { return id < forced; });
      if (row.team.thread_rank() == 0) body[position] = make_key(row.input_score(forced), forced);
    }
    const auto by_id = [&](int i) { return key{static_cast<std::uint32_t>(entries[i])}; };
    for_each_prefix(row.team, listed, by_id, count_each{}, [&](int i, int position) {
      const int id = id_of(entries[i]);
      body[position + (adds && id > forced ? 1 : 0)] =
          row.base_maps == 0 ? entries[i] : make_key(row.input_score(id), id);
    });
    const int used = listed + (adds ? 1 : 0);
    for_each_index(row.team, notes.words - used, [&](int i) { body[used + i] = no_entry(); });
  }

  /// Whether every slice of the row has given way. If not, those that have are dead.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool all_gave_way(int row) const {
    bool all = true;
    LLMKIT_DETAIL_NO_UNROLL
    for (int rank = 0; rank < notes.ranks; ++rank) all = all && notes.head(rank, row).gave_way != 0;
    return all;
  }

  /// The largest `key_of(rank)` of the slices that have given way, or of the others.
  template <class KeyOf>
  [[nodiscard]] LLMKIT_DETAIL_INLINE key largest_noted(int row, bool gave_way, KeyOf key_of) const {
    key largest = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int rank = 0; rank < notes.ranks; ++rank) {
      if ((notes.head(rank, row).gave_way != 0) == gave_way) largest = larger(largest, key_of(rank));
    }
    return largest;
  }

  /// Collective over each warp. Runs the rest of the chain, whose cuts need to know no more of the row than its peak.
  template <class Row>
  LLMKIT_DETAIL_INLINE static void cut_below(Row& row, key peak) {
    row.best_base = peak == 0 ? removed : score_of(peak);
    row.best = row.mapped(row.best_base);
    LLMKIT_DETAIL_NO_UNROLL
    for (step_set rules = row.steps.rules(); rules != 0 && row.best != removed; take_maps_before(row, rules)) {
      const cut_request request = row.steps.first_step(rules).request;
      key lowest = peak;
      if (Row::features::may_cut_threshold && request.is_threshold()) lowest = lowest_admitted(row, request);
      row.floor = larger(row.floor, lowest);
      rules &= rules - 1;
    }
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE static float score_left(const Row& row, key entry) {
    return entry >= row.floor ? row.mapped(score_of(entry)) : removed;
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void write_figures(Row& row, int listed, row_status status, bool gave_way) const {
    const int index = row.steps.row();
    if (asked.has_peaks) {
      const bool is_dead = gave_way && !all_gave_way(index);
      cut_below(row,
                is_dead ? 0 : largest_noted(index, gave_way, [&](int rank) { return notes.head(rank, index).peak; }));
    }
    if (row.best == removed) return write_empty(row.team, index, status);
    write_top_list(row, listed);
    row.team.sync();  // the list's storage is about to be put to other uses

    slice_figures own{.best = row.best, .status = status};
    const auto find = [&](int column) {
      const auto noted = [&](int rank) { return notes.body(rank, index)[column]; };
      const key given = asked.needs_rank ? largest_noted(index, gave_way, noted) : key_of_given(row, column);
      return found_entry{given, score_left(row, given)};
    };
    key entry = asked.tokens.given() ? find(0).base_key : 0;
    if (asked.task == slice_task::draw) {
      const int id = gumbel_max<Row>(row, row.shared().noise).run();
      if (id != last_id) entry = make_key(row.base_score(id), id);
    }
    own.score = score_left(row, entry);
    if (asked.task == slice_task::draw && own.score != removed)
      own.winner = gumbel_key(row.shared().noise, own.score - row.best, id_of(entry));
    if (asked.needs_total) own.total = row.mass_of_entries(row.floor);
    if (asked.needs_entropy) own.depth = depth_of(row);
    if (asked.needs_rank && own.score != removed) own.ahead = row.count_down_to(entry);
    if (row.team.thread_rank() == 0) figures.own_head(index) = own;
    if (asked.body.listed > 0) asked.listed.score_found(row, 0, find);
  }

  /// Collective.
  template <class Row>
  LLMKIT_DETAIL_INLINE static mass depth_of(const Row& row) {
    mass own = 0;
    row.visit_down_to(row.floor, [&](const typename Row::part& base) {
      const auto live = row.mapped(base, row.floor);
      auto terms = live.weights(row.best);
      live.in.for_all([&](int i, bool /*is_in*/) {
        terms.scores[i] = terms.scores[i] > 0 ? terms.scores[i] * (row.best - clean(live.values.scores[i])) : 0;
      });
      own += to_mass(terms.sum());
    });
    return row.team.sum(own);
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void write_top_list(const Row& row, int listed) const {
    key* keys = figures.own_body(row.steps.row());
    const figures_body& body = asked.body;
    float* mapped = reinterpret_cast<float*>(keys) + body.top_scores();
    for_each_rank(row.team, row.shared().search().candidates, listed, [&](key entry, int rank) {
      mapped[rank] = score_left(row, entry);
      keys[rank] = mapped[rank] != removed ? entry : no_entry();
    });
    for_each_index(row.team, body.top - listed, [&](int i) { keys[listed + i] = no_entry(); });
    for_each_index(row.team, 2 * figures.words - body.top_scores() - listed,
                   [&](int i) { mapped[listed + i] = removed; });
  }
};

}  // namespace llmkit::detail
