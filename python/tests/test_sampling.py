"""`sample` and `score_tokens`, against PyTorch's own arithmetic."""

import copy
import math

import llmkit_torch as lk
import torch
from support import SCORE_TYPES, Case, needs_gpu, ranked


class Sampling(Case):
    def test_each_row_draws_among_its_own_top_k(self) -> None:
        k, t = self.tensor([1, 5, 40]), self.tensor([0.5, 1.0, 2.0])
        for dtype in SCORE_TYPES:
            with self.subTest(dtype):
                logits = self.random(3, 50257).to(dtype)
                drawn = lk.sample(logits, "top_k($k) | temperature($t)", seed=1, step=2, return_logprobs=True, k=k, t=t)
                kept = ranked(logits).argsort() < k[:, None]
                expected = (logits.float() / t[:, None]).masked_fill(~kept, -math.inf).log_softmax(1)
                self.assert_near(drawn.logprobs, expected.gather(1, drawn.tokens[:, None])[:, 0])

    def test_draws_follow_the_softmax(self) -> None:
        probabilities = self.tensor([0.5, 0.3, 0.15, 0.05])
        drawn = lk.sample(probabilities.log().expand(10000, 4), "", seed=3, step=0)
        self.assertLess((drawn.tokens.bincount() / 10000 - probabilities).abs().max(), 0.02)  # four deviations
        self.assertIsNone(drawn.logprobs)

    def test_seeds_and_steps_are_numbers_or_tensors(self) -> None:
        logits = self.random(8, 1000)

        def draw(seed: int | torch.Tensor, step: int | torch.Tensor) -> list[int]:
            return lk.sample(logits, "", seed=seed, step=step).tokens.tolist()

        self.assertEqual(draw(5, 6), draw(self.tensor(5), self.tensor(6, torch.int32)))
        self.assertEqual(draw(5, 6), draw(5, self.tensor([6] * 8)))
        self.assertEqual(draw(2**64 - 2, 6), draw(self.tensor(-2), 6))
        self.assertNotEqual(draw(5, 6), draw(5, 7))
        self.assertNotEqual(draw(5, 6), draw(5 + 2**32, 6))

    def test_a_row_with_its_own_seed_draws_the_same_anywhere(self) -> None:
        logits, seeds = self.random(8, 1000), self.tensor(range(8))
        backwards = lk.sample(logits.flip(0), "", seed=seeds.flip(0), step=0).tokens
        self.assert_same(backwards.flip(0), lk.sample(logits, "", seed=seeds, step=0).tokens)

    def test_any_strides_give_the_same(self) -> None:
        views = {
            "the last position": self.random(4, 3, 301)[:, -1],
            "an odd start": self.random(4, 301)[:, 1:],
            "transposed": self.random(300, 4).T,
            "expanded": self.random(300).expand(4, 300),
            "one transposed row": self.random(300, 1).T,
        }
        for name, logits in views.items():
            with self.subTest(name):
                t, tokens = self.random(len(logits), 2).exp()[:, 0], ranked(logits)[:, 7]
                scored = lk.score_tokens(logits, "temperature($t)", tokens, t=t)
                self.assert_near(scored.logprobs, (logits / t[:, None]).log_softmax(1).gather(1, tokens[:, None])[:, 0])

    def test_dead_nan_and_padding_rows(self) -> None:
        logits = self.tensor([[0, 9], [-math.inf, -math.inf], [math.nan, 1], [0, 9]])
        drawn = lk.sample(logits, "top_k(1)", seed=0, step=0, live_rows=self.tensor(3))
        self.assertEqual(drawn.tokens.tolist(), [1, lk.DEAD_TOKEN, 1, -1])
        self.assertEqual(drawn.status.tolist(), [0, lk.Status.DEAD, lk.Status.SAW_NAN, 0])

    def test_a_batch_may_have_no_rows(self) -> None:
        logits, past = self.zeros(0, 10), self.zeros(0, 4).long()
        drawn = lk.sample(logits, "dry($m, $past)", seed=0, step=0, return_logprobs=True, m=self.zeros(0), past=past)
        self.assertEqual(drawn.logprobs.shape, (0,))
        self.assertEqual(lk.score_tokens(logits, "", drawn.tokens, top=2).top_ids.shape, (0, 2))
        self.assertEqual(lk.route(logits, "top_k(2)", 2).ids.shape, (0, 2))
        self.assertEqual(lk.select(logits, "top_k(2)", 2).ids.shape, (0, 2))

    def test_score_tokens_gives_logprobs_ranks_and_the_best(self) -> None:
        tokens = self.tensor([0, 77, 2999], torch.int32)
        for dtype in SCORE_TYPES:
            with self.subTest(dtype):
                logits = self.random(3, 3000).to(dtype)
                logprobs, order, at = logits.float().log_softmax(1), ranked(logits), tokens.long()[:, None]
                scored = lk.score_tokens(logits, "", tokens, top=5)
                self.assert_near(scored.logprobs, logprobs.gather(1, at)[:, 0])
                self.assert_same(scored.ranks, order.argsort().gather(1, at)[:, 0] + 1)
                self.assert_same(scored.top_ids, order[:, :5])
                self.assert_near(scored.top_logprobs, logprobs.gather(1, order[:, :5]))

    def test_sample_scores_its_token_before_its_state_changes(self) -> None:
        logits, state = self.random(50, 3000), lk.MirostatState(self.zeros(50, 2))
        drawn = lk.sample(logits, "mirostat(5, 1, $mu)", seed=1, step=0, top=3, mu=state)
        kept = logits.masked_fill(logits.softmax(1) < 2**-10, -math.inf).log_softmax(1)
        self.assert_near(drawn.logprobs, kept.gather(1, drawn.tokens[:, None])[:, 0])
        self.assert_same(drawn.ranks, ranked(logits).argsort().gather(1, drawn.tokens[:, None])[:, 0] + 1)
        self.assert_near(drawn.top_logprobs, kept.topk(3).values)
        with self.assertRaisesRegex(ValueError, "ask sample for"):
            lk.score_tokens(logits, "mirostat(5, 1, $mu)", drawn.tokens, mu=state)

    def test_raw_figures_are_the_models_own(self) -> None:
        logits = self.random(4, 50257)
        drawn = lk.sample(logits, "temperature(0.5) | top_k(9)", seed=1, step=0, top=20, raw=True)
        self.assert_same(drawn.tokens, lk.sample(logits, "temperature(0.5) | top_k(9)", seed=1, step=0).tokens)
        self.assert_near(drawn.logprobs, logits.log_softmax(1).gather(1, drawn.tokens[:, None])[:, 0])
        self.assert_same(drawn.top_ids, ranked(logits)[:, :20])

    def test_what_would_be_a_guess_is_refused(self) -> None:
        logits, tokens = self.random(2, 9), self.tensor([0, 1])
        with self.assertRaisesRegex(ValueError, "needs its step"):
            lk.score_tokens(logits, "xtc(0.2, 0.5)", tokens)
        with self.assertRaisesRegex(ValueError, "needs the prompt_length"):
            lk.sample(logits, "min_tokens(3, $ids, $past)", seed=0, step=0, ids=tokens, past=tokens[:, None])

    def test_a_row_that_dies_is_run_without_its_min_tokens(self) -> None:
        end, past = self.tensor([4]), lk.History(self.tensor([[1]]), prompt_lengths=self.tensor([1]))
        drawn = lk.sample(
            self.random(1, 9), "allow($end) | min_tokens(5, $end, $past)", seed=0, step=0, end=end, past=past
        )
        self.assertEqual(drawn.tokens.tolist(), [4])

    def test_score_tokens_sees_the_coin_that_sample_tossed(self) -> None:
        logits = self.tensor([2.0, 1.5, 0.0]).expand(64, 3)
        drawn = lk.sample(logits, "xtc(0.2, 0.5)", seed=4, step=9, return_logprobs=True)
        self.assert_near(
            lk.score_tokens(logits, "xtc(0.2, 0.5)", drawn.tokens, seed=4, step=9).logprobs, drawn.logprobs
        )

    def test_apply_gives_the_scores_that_are_left(self):
        for dtype in SCORE_TYPES:
            with self.subTest(dtype):
                logits = self.random(3, 500).to(dtype)
                expected = (2 * logits).masked_fill(ranked(logits).argsort() >= 5, -math.inf)
                chain = "temperature(0.5) | top_k(5)"
                self.assert_same(lk.apply(logits, chain), expected)
                self.assert_same(lk.apply(logits, chain, out=self.zeros(3, 500)), expected.float())
                self.assertIs(lk.apply(logits, chain, out=logits), logits)
                self.assert_same(logits, expected)

    def test_logits_may_have_a_batch_and_a_length(self):
        for logits in (self.random(2, 3, 50), self.random(2, 4, 50)[:, 1:]):
            flat, t = logits.flatten(0, 1), self.random(2, 3).exp()
            drawn = lk.sample(logits, "temperature($t)", seed=1, step=0, top=2, t=t)
            expected = lk.sample(flat, "temperature($t)", seed=1, step=0, top=2, t=t.flatten())
            self.assert_same(list(drawn), [each.unflatten(0, (2, 3)) for each in expected])
            self.assert_same(lk.score_tokens(logits, "temperature($t)", drawn.tokens, t=t).ranks, drawn.ranks)
            self.assert_same(lk.apply(logits, "top_k(3)"), lk.apply(flat, "top_k(3)").view(2, 3, 50))

    def test_slotted_seeds(self):
        logits, seeds, slots = self.random(3, 1000), self.tensor([5, 6, 7, 8]), self.tensor([3, 0, 1])
        slotted = lk.sample(logits, "", seed=lk.Slotted(seeds, slots), step=lk.Slotted(seeds, slots))
        self.assert_same(slotted.tokens, lk.sample(logits, "", seed=seeds[slots], step=seeds[slots]).tokens)

    def test_a_list_of_tokens_and_the_entropy(self):
        logits, tokens = self.random(2, 300), self.tensor([[4, 9, 4], [0, 299, 7]])
        scored, logprobs = lk.score_tokens(logits, "", tokens, return_entropy=True), logits.log_softmax(1)
        self.assert_near(scored.logprobs, logprobs.gather(1, tokens))
        self.assert_same(scored.ranks, ranked(logits).argsort().gather(1, tokens) + 1)
        self.assert_near(scored.entropy, -(logprobs * logprobs.exp()).sum(1))

    def test_a_head_stands_for_its_logits(self):
        for dtype in SCORE_TYPES:
            with self.subTest(dtype):
                weights = torch.nn.Parameter(self.random(3000, 64).to(dtype) / 4)
                bias, hidden = self.random(3000).to(dtype), self.random(2, 2, 64).to(dtype)
                head = lk.LmHead(weights, bias)
                for _ in range(2):
                    logits = lk.apply(head(hidden), "")
                    self.assert_near(logits, (hidden.double() @ weights.double().T + bias).float())
                    for chain in ("top_k(20) | top_p(0.9)", "min_p(0.1)"):
                        ours, theirs = (
                            lk.sample(each, chain, seed=3, step=1).tokens for each in (head(hidden), logits)
                        )
                        self.assert_same(ours, theirs)
                    self.assert_near(*(lk.score_tokens(each, "", ours, top=2) for each in (head(hidden), logits)))
                    weights.data.neg_()
                    head.refresh()
        for moved in [copy.deepcopy(head) for _ in range(8)]:  # wherever its copy of the weights lies
            self.assert_same(*(lk.sample(each(hidden), "top_k(5)", seed=3, step=1) for each in (moved, head)))
        with self.raises(ValueError, "hidden has shape [2, 63]; it must have the head's depth, 64"):
            lk.sample(head(self.zeros(2, 63)), "", seed=0, step=0)


@needs_gpu
class SamplingOnGpu(Sampling):
    device = "cuda"
