"""`route` and `select`, against PyTorch's own arithmetic."""

import math

import llmkit_torch as lk
import torch
from support import SCORE_TYPES, Case, needs_gpu, ranked


class Indexing(Case):
    def test_route_as_deepseek_v3(self) -> None:
        chain = "sigmoid() | choose_by(bias($b) | top_groups(8, 4) | top_k(8)) | normalize() | scale(2.5)"
        for dtype in SCORE_TYPES:
            with self.subTest(dtype):
                logits, bias = self.random(6, 256).to(dtype), self.random(256) / 10
                scores = logits.float().sigmoid()
                groups = (scores + bias).view(6, 8, 32)
                rejected = ranked(groups.topk(2).values.sum(2)).argsort() >= 4
                ids = ranked(groups.masked_fill(rejected[..., None], -math.inf).flatten(1))[:, :8]
                weights = scores.gather(1, ids)

                routed = lk.route(logits, chain, 8, b=bias)
                self.assert_same(routed.ids, ids.int())
                self.assert_near(routed.weights, 2.5 * weights / weights.sum(1, keepdim=True))

    def test_shared_experts_follow_the_routed_ones(self) -> None:
        logits = self.tensor([[1.0, 3, 2], [0, 0, 0]])
        routed = lk.route(
            logits, "top_k($k)", 2, shared=1, shared_weight=0.5, live_rows=self.tensor(1), k=self.tensor(2)
        )
        self.assertEqual(routed.ids.tolist(), [[1, 2, 3], [-1, -1, -1]])
        self.assertEqual(routed.weights.tolist(), [[3, 2, 0.5], [0, 0, 0]])

    def test_select_by_id_and_by_rank(self) -> None:
        for dtype in SCORE_TYPES:
            with self.subTest(dtype):
                scores = self.random(3, 20000).to(dtype)
                best = ranked(scores)[:, :2048]
                by_id = lk.select(scores, "top_k(2048)", 2048)
                self.assert_same(by_id.ids, best.sort().values.int())
                self.assertIsNone(by_id.scores)
                by_rank = lk.select(scores, "top_k(2048)", 2048, by_rank=True, return_scores=True)
                self.assert_same(by_rank.ids, best.int())
                self.assert_same(by_rank.scores, scores.gather(1, best).float())

    def test_counts_show_what_the_capacity_cut(self) -> None:
        scores = self.tensor([[1.0, 1, 1], [0, 1, 0], [0, 0, 0]])
        selected = lk.select(scores, "above(0)", 2)
        self.assertEqual(selected.ids.tolist(), [[0, 1], [1, -1], [-1, -1]])
        self.assertEqual(selected.counts.tolist(), [3, 1, 0])
        self.assertEqual(selected.status.tolist(), [lk.Status.TRUNCATED, 0, lk.Status.DEAD])
        self.assertEqual(lk.select(self.tensor([[1.0, 2, 3]]), "", 2).ids.tolist(), [[1, 2]])
        self.assertEqual(lk.select(scores, "above(0)", 0).counts.tolist(), [3, 1, 0])

    def test_windows_and_pages(self) -> None:
        scores = self.tensor([[9.0, 1, 5, 2, 4, 9], [9, 7, 8, 9, 9, 9]])
        window = {"starts": self.tensor(1), "lengths": self.tensor([4, 1], torch.int32)}
        self.assertEqual(lk.select(scores, "top_k(2)", 2, **window).ids.tolist(), [[1, 3], [0, -1]])
        pages = self.tensor([[7, 3], [5, 0]])
        for table in (pages, lk.Slotted(pages.flip(0), self.tensor([1, 0]))):
            paged = lk.select(scores, "top_k(2)", 2, pages=table, page_size=2, **window)
            self.assertEqual(paged.ids.tolist(), [[15, 7], [10, -1]])


@needs_gpu
class IndexingOnGpu(Indexing):
    device = "cuda"
