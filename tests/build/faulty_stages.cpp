// Structs that break the stage protocol. The macro STAGE picks the one to put in a chain.
#include <llmkit/stages/dynamic_chain.hpp>

namespace lk = llmkit;

struct negate {
  float operator()(float score, lk::coord /*at*/) const { return -score; }
};

struct no_stage {
  float strength = 0;
};

// Members with the wrong form.

struct cut_not_const : negate {
  auto cut(const lk::row_stats& /*row*/) { return lk::keep_first(1); }
};

struct call_without_coord {
  auto cut(const lk::row_stats& /*row*/) const { return lk::keep_first(1); }
  float operator()(float score) const { return -score; }
};

struct off_without_row : negate {
  bool off() const { return true; }
};

struct mask_of_ids : negate {
  lk::id_view mask(int /*row*/) const { return {}; }
};

struct adapt_without_stats : negate {
  negate adapt() const { return {}; }
};

struct after_draw_not_const : negate {
  void after_draw(lk::coord /*token*/, float /*logprob*/) {}
};

struct check_not_const : negate {
  void check(const lk::checker& /*call*/) {}
};

struct bind_not_const : negate {
  negate bind(int /*row*/) { return {}; }
};

struct keeps_order_not_static : negate {
  bool keeps_order = true;
};

struct only_counts_not_static : negate {
  bool only_counts = true;
};

struct needs_not_static : negate {
  lk::stats needs = lk::stats::max;
};

struct not_trivially_copyable : negate {
  virtual ~not_trivially_copyable() = default;
};

// Members that do not go together.

struct spares_without_head : negate {
  bool spares(lk::coord /*at*/) const { return true; }
};

struct mask_alone {
  lk::mask_view mask(int /*row*/) const { return {}; }
};

struct mask_and_map : mask_alone, negate {};

struct mask_that_learns : mask_alone {
  void after_draw(lk::coord /*token*/, float /*logprob*/) const {}
};

// What `bind` and `adapt` return.

template <class Bound>
struct binds {
  Bound bind(int /*row*/) const { return {}; }
};

template <class Adapted>
struct adapts {
  Adapted adapt(const lk::row_stats& /*row*/) const { return {}; }
};

struct large_map : negate {
  float table[9] = {};
};

struct checked_map : negate {
  void check(const lk::checker& /*call*/) const {}
};

struct keeps_order_outside_bound : binds<negate> {
  static constexpr bool keeps_order = true;
};

using bound_too_large = binds<large_map>;
using check_inside_bound = binds<checked_map>;
using adapted_too_large = adapts<large_map>;
using adapted_to_a_mask = adapts<mask_alone>;

// Stages that touch ids.

struct tally_without_touches {
  float operator()(float score, lk::coord /*at*/, lk::tally seen) const { return score - seen.sum; }
};

struct touches_without_tally : negate {
  lk::each_id touches(int /*row*/) const { return {}; }
  int max_touches() const { return 0; }
};

struct touches_without_limit : tally_without_touches {
  lk::each_id touches(int /*row*/) const { return {}; }
};

struct touches_a_plain_list : negate {
  lk::id_view touches(int /*row*/) const { return {}; }
  int max_touches() const { return 0; }
};

struct call_for_others_not_const {
  lk::each_id touches(int /*row*/) const { return {}; }
  int max_touches() const { return 0; }
  float operator()(float score, lk::coord /*at*/, lk::tally /*seen*/) const { return score; }
  float operator()(float /*score*/, lk::coord /*at*/) { return 0; }
};

struct touches_in_order : touches_without_limit {
  static constexpr bool keeps_order = true;
  int max_touches() const { return 0; }
};

struct source_too_large : tally_without_touches {
  struct source : lk::each_id {
    float table[16] = {};
  };
  source touches(int /*row*/) const { return {}; }
  int max_touches() const { return 0; }
};

#if defined(STAGE)
const auto faulty = lk::top_k(5) | STAGE{};
#elif defined(IN_DYNAMIC_CHAIN)
const lk::dynamic_chain faulty = lk::top_k(5) | negate{};
#endif
