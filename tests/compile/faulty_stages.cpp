// Structs that break the stage protocol. The macro STAGE picks the one to put in a chain.
#include <llmkit/stages/truncation.hpp>

namespace lk = llmkit;

struct no_stage {
  float strength = 0;
};

struct off_without_row {
  float operator()(float score, lk::coord /*at*/) const { return -score; }
  bool off() const { return true; }
};

struct negate {
  float operator()(float score, lk::coord /*at*/) const { return -score; }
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

struct keeps_order_outside_bound {
  static constexpr bool keeps_order = true;
  negate bind(int /*row*/) const { return {}; }
};

#if defined(STAGE)
const auto faulty = lk::top_k(5) | STAGE{};
#endif
