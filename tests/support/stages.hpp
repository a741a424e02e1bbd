// Each stage, as the library's and as the reference's.
//
// To test a new stage, define it in stages.cpp, and give it a line in random_cases.cpp and in cases/translate.cpp.
#pragma once

#include <functional>
#include <string>

#include "backend/arena.hpp"
#include "backend/stored_matrix.hpp"
#include "reference/row.hpp"
#include "support/argument.hpp"
#include "support/chain_builder.hpp"

namespace llmkit_test {

struct stage {
  std::string name;
  std::function<void(chain_builder& chain, arena& memory)> build;
  std::function<void(reference::row& row)> expect;
};

stage temperature(const argument<float>& t);
stage top_k(const argument<int>& k);
stage top_p(const argument<float>& p, const argument<int>& min_keep = 1, lk::crossing entry = lk::crossing::keep);
stage min_p(const argument<float>& p, const argument<int>& min_keep = 1);

// Users' stages, in the order in which a chain may hold them. Those with `on` are off for the rows where it is 0.
stage add_table(const matrix& table, const argument<int>& on = 1);
stage soft_cap(float cap, const argument<int>& on = 1);
stage top_a(const argument<float>& a, const argument<int>& on = 1);
stage fold(const argument<float>& centre);
stage remove_below(const argument<float>& limit);
stage near_best(float distance, int min_keep, const argument<int>& on = 1);

}  // namespace llmkit_test
