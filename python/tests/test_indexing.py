"""`route` and `select`, against PyTorch's own arithmetic."""

import math
import re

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

    def test_presets(self):
        logits, correction = self.random(4, 256), self.random(256).bfloat16()
        chain = "sigmoid() | choose_by(bias($b) | top_groups(8, 4) | top_k(8)) | normalize() | scale(2.5)"
        self.assert_same(
            lk.route(logits, lk.routers.deepseek_v3(correction), 8), lk.route(logits, chain, 8, b=correction.float())
        )
        table, token_ids = self.tensor([[9, 1, 2, 3, 4, 5], [7, 6, 5, 4, 3, 2]]), self.tensor([1, 0, 0, 1])
        routed = lk.route(logits, lk.routers.deepseek_v4_by_table(table, token_ids), 6)
        self.assert_same(routed.ids, table[token_ids].int())

    def test_every_preset_is_there_and_routes(self):
        for name, text in lk._native.router_presets().items():
            if name not in ("deepseek_v3_zero_rejected", "deepseek_v4_by_table"):
                router = getattr(lk.routers, name)(*[self.zeros(64) + 1] * text.count("$"))
                k = int(re.search(r"top_k\((\d)", text)[1])
                self.assertEqual(str(router), text)
                self.assertTrue((lk.route(self.random(2, 64), router, k).weights > 0).all(), name)

    def test_a_layer_of_experts(self):
        hidden, factors = self.random(2, 5, 16), self.random(8, 1)
        ids, weights, _ = lk.route(self.random(2, 5, 8), lk.routers.mixtral(), 2)
        expected = hidden * (weights * factors[ids.long(), 0]).sum(2, keepdim=True)

        grouped = lk.group_by_expert(ids, 8)
        self.assert_same(grouped.slots, ids.flatten().argsort(stable=True).int())
        self.assert_same(grouped.counts, ids.flatten().bincount(minlength=8).int())
        self.assert_same(grouped.offsets.diff(), grouped.counts)
        self.assert_near(grouped.overload, grouped.counts.max() / 2.5 - 1)
        rows = lk.gather_rows(hidden, grouped.places) * factors.repeat_interleave(grouped.counts, 0)
        self.assert_near(lk.combine_rows(rows, grouped.places, weights), expected)

        aligned = lk.group_in_blocks(ids, 8, 4)
        self.assertEqual(aligned.padded_total, ((grouped.counts + 3) // 4 * 4).sum())
        rows = lk.gather_rows(hidden, aligned.places, out=self.zeros(len(aligned.slots), 16))
        rows *= factors[aligned.block_experts.long()].repeat_interleave(4, 0)
        self.assert_near(lk.combine_rows(rows, aligned.places, weights), expected)

    def test_local_experts_and_a_capacity(self):
        ids = self.tensor([[0, 2], [2, 3], [2, 0]])
        grouped = lk.group_by_expert(ids, 2, expert_map=self.tensor([-1, -1, 0, 1]), capacity=2)
        self.assertEqual(grouped.places.tolist(), [[-1, 0], [1, 2], [-1, -1]])

    def test_update_bias_changes_a_parameter_in_place(self):
        bias = torch.nn.Parameter(self.zeros(3))
        lk.update_bias(self.tensor([0, 2, 4]), 0.5, bias)
        self.assertEqual((bias.tolist(), bias._version), ([0.5, 0, -0.5], 1))

    def test_pools(self):
        scores = self.random(5, 100)
        for by, pooled in (("max", scores.amax(0)), ("relu_sum", scores.relu().sum(0))):
            ids = lk.select(lk.Pooled(scores, by), "top_k(7)", 7, by_rank=True).ids
            self.assert_same(ids, ranked(pooled[None])[:, :7].int())

    def test_every_form_converts_to_the_others(self):
        forms = ("ids", "counts", "pairs", "mask", "complement", "complement_counts")
        scores = self.tensor([[1.0, 0, 1, 0], [0, 0, 0, 1]])
        given = lk.select_indices(scores, "above(0)", 2, forms)
        expected = ([[0, 2], [3, -1]], [2, 1], [[[0, 0], [0, 2]], [[1, 3], [1, -1]]], [[5], [8]])
        expected += ([[1, 3, -1, -1], [0, 1, 2, -1]], [2, 3])
        self.assertEqual(tuple(getattr(given, form).tolist() for form in forms), expected)
        for form, indices in (("ids", given.ids), ("pairs", given.pairs), ("mask", given.mask), ("mask", scores > 0)):
            self.assert_same(lk.convert_indices(indices, form, forms, width=4, capacity=2), given)

    def test_random_subsets(self):
        ids = lk.random_subsets(2000, 10, 3, seed=1, device=self.device).ids
        self.assertTrue((ids.diff() > 0).all())
        self.assertLess((ids.flatten().bincount() / 2000 - 0.3).abs().max(), 0.05)  # five deviations
        self.assertEqual(lk.index_sizes(2000, 100), list(range(100, 2001, 100)))

    def test_measure_activation(self):
        self.assertEqual(lk.measure_activation(torch.eye(8, device=self.device), 2), (2, 0, 0.25, [2] * 4))


@needs_gpu
class IndexingOnGpu(Indexing):
    device = "cuda"
