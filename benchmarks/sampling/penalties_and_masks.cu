// What a server adds to the top-k chain: three penalties and min-p, or a grammar's mask.
#include "chains.cuh"

void bench::time_penalties_and_masks(sampling_cases& cases, inputs& in) {
  const auto with = [&](token_mix mix, int length) { return sampling(in, penalties_chain(in.past(mix, length))); };
  cases.time({"penalties chain", {15, 27, 65, 228}}, with(token_mix::zipf, 2048));
  cases.time({"penalties chain, clustered", {}, shape::clustered}, with(token_mix::zipf, 2048));
  cases.time({"penalties chain, uniform history"}, with(token_mix::uniform, 2048));
  cases.time({"penalties chain, history 20,480"}, with(token_mix::zipf, 20480));
  cases.time({"penalties chain, history 204,800"}, with(token_mix::zipf, 204800));

  cases.time({"mask chain", {11, 22, 60, 205}}, sampling(in, mask_chain(in.masks())));
  cases.time({"mask chain, 0.1% allowed"}, sampling(in, mask_chain(in.masks(0.001f))));
}
