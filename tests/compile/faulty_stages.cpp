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

#if defined(STAGE)
const auto faulty = lk::top_k(5) | STAGE{};
#endif
