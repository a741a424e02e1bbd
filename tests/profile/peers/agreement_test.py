"""The comparison's checks pass for samplers, routers and selections that are right, and fail for wrong ones."""

import dataclasses
import importlib.util
import math
import sys
import unittest

if importlib.util.find_spec("torch") is None:
    print("skipped: there is no PyTorch")
    sys.exit(77)

import torch
import torch_samplers
from agreement import SamplerReference, require_same_routes, require_same_scores
from contest import DisagreementError
from ours import Sampler

TOP_K = Sampler(temperature=0.8, top_k=50, top_p=0.9)
SAMPLERS = (TOP_K, Sampler(temperature=0.8, top_p=0.9), Sampler(temperature=0.8, min_p=0.05), Sampler(temperature=0))


def apply(sampler, logits):
    """In llmkit's place, by sorting in double."""
    scores = logits / (sampler.temperature or 1)
    ranked, ids = scores.double().sort(descending=True, stable=True)
    if k := sampler.top_k if sampler.temperature else 1:
        ranked[:, k:] = -math.inf
    p = ranked.softmax(-1)
    goes = (ranked == -math.inf) | (p < sampler.min_p * p[:, :1])
    if sampler.top_p < 1:
        goes |= p.cumsum(-1) - p >= sampler.top_p
    return scores.masked_fill(torch.zeros_like(goes).scatter(1, ids, goes), -math.inf)


class Agreement(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)
        self.logits = 2 * torch.randn(64, 400)

    def check_entries(self, ours, theirs):
        SamplerReference(apply, ours, self.logits).require_same_entries(lambda own: torch_samplers.kept(theirs, own))

    def check_draws(self, ours, theirs):
        SamplerReference(apply, ours, self.logits).require_like_draws(torch_samplers.paths(theirs)[0].call)

    def test_the_same_sampler_passes_even_where_scores_tie(self):
        for dtype in (torch.float32, torch.bfloat16):
            self.logits = self.logits.to(dtype).float()
            for sampler in SAMPLERS:
                self.check_entries(sampler, sampler)
                self.check_draws(sampler, sampler)

    def test_other_entries_fail(self):
        for change, cause in (({"top_k": 51}, "keeps"), ({"top_k": 49}, "removes"), ({"top_p": 0.899}, "removes")):
            theirs = dataclasses.replace(TOP_K, **change)
            self.assertRaisesRegex(DisagreementError, f"^{cause}", self.check_entries, TOP_K, theirs)

    def test_a_tie_at_the_kth_score_excuses_only_the_tie(self):
        self.logits = self.logits[:1].clone()
        ranked = self.logits[0].topk(51)
        self.logits[0, ranked.indices[50]] = ranked.values[49]
        self.check_entries(TOP_K, dataclasses.replace(TOP_K, top_k=51))
        for top_p in (0.5, 1):
            self.assertRaises(DisagreementError, self.check_entries, TOP_K, dataclasses.replace(TOP_K, top_p=top_p))

    def test_other_draws_fail(self):
        self.assertRaisesRegex(DisagreementError, "removes", self.check_draws, TOP_K, Sampler(0.8, top_k=50))
        for ours, change in (
            (TOP_K, {"top_k": 30}),
            (TOP_K, {"top_p": 0.85}),
            (Sampler(min_p=0.05), {"min_p": 0.1}),
            (Sampler(0.8), {"temperature": 0.85}),
        ):
            theirs = dataclasses.replace(ours, **change)
            self.assertRaisesRegex(DisagreementError, "distribution", self.check_draws, ours, theirs)

    def test_selections_may_differ_only_in_order_and_among_equals(self):
        scores, ours = torch.tensor([[5.0, 1, 3, 3]]), torch.tensor([[0, 2]])
        require_same_scores(scores, ours, torch.tensor([[3, 0]]))
        for theirs in ([0, 1], [0, 0], [0], [0, -1], [0, 4]):
            self.assertRaises(DisagreementError, require_same_scores, scores, ours, torch.tensor([theirs]))

    def test_routes_may_differ_only_in_order(self):
        ours = torch.tensor([[4, 7]]), torch.tensor([[0.75, 0.25]])
        require_same_routes(ours, (ours[0].flip(1), ours[1].flip(1)))
        self.assertRaisesRegex(DisagreementError, "experts", require_same_routes, ours, (ours[0] + 1, ours[1]))
        self.assertRaisesRegex(DisagreementError, "weights", require_same_routes, ours, (ours[0], ours[1].flip(1)))


if __name__ == "__main__":
    unittest.main()
