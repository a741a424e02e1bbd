"""Each thing that a `$name` may stand for."""

import math

import llmkit_torch as lk
import numpy as np
import torch
from support import Case, needs_gpu

GONE = -math.inf


class Bindings(Case):
    def left(self, chain: str, **bindings: lk.Binding) -> list[list[float]]:
        """What the chain leaves of two rows of 1, 2, 3, 4, in the order of their ids."""
        scores = self.tensor([[1.0, 2, 3, 4]] * 2)
        return lk.select(scores, chain, 4, return_scores=True, **bindings).scores.tolist()

    def test_parameters(self) -> None:
        self.assertEqual(self.left("scale($f)", f=self.tensor(2.0)), [[2, 4, 6, 8]] * 2)
        self.assertEqual(self.left("scale($f) | scale($ f)", f=self.tensor([1.0, 2])), [[1, 2, 3, 4], [4, 8, 12, 16]])
        slotted = lk.Slotted(self.tensor([1, 1, 3], torch.int32), self.tensor([2, -1]))
        self.assertEqual(self.left("top_k($k)", k=slotted), [[2, 3, 4, GONE], [1, 2, 3, 4]])

    def test_a_name_that_starts_another_is_its_own(self) -> None:
        left = self.left("scale($f) | above($floor)", floor=self.tensor(5.0), f=self.tensor(2.0))
        self.assertEqual(left, [[6, 8, GONE, GONE]] * 2)

    def test_a_vector_is_one_list_even_if_it_is_as_long_as_the_batch(self) -> None:
        self.assertEqual(self.left("ban($ids)", ids=self.tensor([0, 2])), [[2, 4, GONE, GONE]] * 2)
        self.assertEqual(self.left("ban($ids)", ids=self.tensor([1])), [[1, 3, 4, GONE]] * 2)
        self.assertEqual(self.left("ban($ids)", ids=self.tensor([], torch.int64)), [[1, 2, 3, 4]] * 2)

    def test_tables(self) -> None:
        ids, values = self.tensor([[0, -1], [1, 3]]), self.tensor([[10.0, 0], [20, 30]])
        self.assertEqual(self.left("logit_bias($i, $v)", i=ids, v=values), [[11, 2, 3, 4], [1, 22, 3, 34]])
        masks = lk.Slotted(self.tensor([[0b0001], [0b0110], [0b1101]], torch.int32), self.tensor([2, 1], torch.int32))
        self.assertEqual(self.left("bitmask($m)", m=masks), [[1, 3, 4, GONE], [2, 3, GONE, GONE]])

    def test_histories(self) -> None:
        tokens = self.tensor([[0, 0, 1], [3, 3, 3], [2, 1, 1]])
        chain = "frequency_penalty(1, $past)"
        self.assertEqual(self.left(chain, past=tokens[:2]), [[-1, 1, 3, 4], [1, 2, 3, 1]])
        self.assertEqual(self.left(chain, past=tokens[:2, :0]), [[1, 2, 3, 4]] * 2)
        past = lk.History(tokens[:2].int(), lengths=self.tensor([1, 2]))
        self.assertEqual(self.left(chain, past=past), [[0, 2, 3, 4], [1, 2, 3, 2]])
        chain = "frequency_penalty(1, $past, skip_prompt=true)"
        with self.assertRaisesRegex(ValueError, "needs the prompt_length"):
            self.left(chain, past=past)
        past = lk.History(tokens, self.tensor([2, 3, 3]), self.tensor([0, 0, 1]), slots=self.tensor([2, 0]))
        self.assertEqual(self.left(chain, past=past), [[1, 0, 3, 4], [-1, 2, 3, 4]])

    def test_sample_updates_mirostat(self) -> None:
        state = lk.MirostatState(self.zeros(3, 2), slots=self.tensor([2, 0]))
        logits, mu = self.random(2, 100), 2 * 3.0
        for step in range(3):
            drawn = lk.sample(logits, "mirostat(3, 0.1, $s)", seed=0, step=step, return_logprobs=True, s=state)
            mu = mu - 0.1 * (-drawn.logprobs / math.log(2) - 3)
            self.assert_near(state.values[state.slots, 0], mu)
        self.assertFalse(state.values[1].any())
        self.assertEqual(state.values._version, 3)

    def test_only_sample_updates_adaptive_p(self) -> None:
        logits, state = self.random(2, 100), lk.AdaptivePState(self.zeros(2, 2))
        lk.select(logits, "adaptive_p(0.3, 0.5, $s)", 100, s=state)
        with self.assertRaisesRegex(ValueError, "a chain with state"):
            lk.score_tokens(logits, "adaptive_p(0.3, 0.5, $s)", self.tensor([0, 0]), s=state)
        self.assertFalse(state.values.any())
        tokens = lk.sample(logits, "adaptive_p(0.3, 0.5, $s)", seed=0, step=0, s=state).tokens
        self.assert_near(state.values[:, 0], 0.3 + logits.softmax(1).gather(1, tokens[:, None])[:, 0])

    def test_numbers_and_flags(self):
        self.assertEqual(self.left("scale($f) | top_k($k)", f=2, k=np.int64(3)), [[4, 6, 8, GONE]] * 2)
        for drops, count in ((False, 2), (True, 1)):
            left = self.left("top_p($p, drop_crossing=$drops)", p=np.float32(0.7), drops=drops)
            self.assertEqual(left[0].count(GONE), 4 - count)

    def test_masks_of_bool_int32_and_uint32(self):
        logits, allowed = self.random(3, 70), self.random(3, 70) > 0
        words = lk.pack_mask(allowed)
        for mask in (allowed, words, words.view(torch.uint32)):
            self.assert_same(lk.apply(logits, "bitmask($m)", m=mask), logits.masked_fill(~allowed, GONE))
        self.assert_same(lk.apply(logits, "bitmask($m)", m=allowed[0]), logits.masked_fill(~allowed[0], GONE))

    def test_biases_of_any_real_type(self):
        for dtype in (torch.bfloat16, torch.float16, torch.float64):
            self.assertEqual(self.left("bias($b)", b=self.tensor([0.5, 0, 0, 2], dtype)), [[1.5, 2, 3, 6]] * 2)

    def test_lists_in_the_text(self):
        self.assertEqual(self.left("ban([0, 2]) | logit_bias([1], [0.5])"), [[2.5, 4, GONE, GONE]] * 2)

    def test_token_counts_stand_for_a_history(self):
        past = lk.History(self.tensor([[0, 3, 3, 1], [2, 2, 2, 2]]), prompt_lengths=1)
        seen = lk.TokenCounts.zeros(2, 4, self.device)
        for slot, tokens in enumerate(past.tokens):
            lk.fill_counts(seen, slot, tokens[:1], tokens[1:])
        chain = "repetition_penalty(2, $past) | frequency_penalty(1, $past, skip_prompt=true)"
        self.assertEqual(self.left(chain, past=seen), [[0.5, 0, 3, 0], [1, 2, -1.5, 4]])
        self.assertEqual(self.left(chain, past=seen), self.left(chain, past=past))


@needs_gpu
class BindingsOnGpu(Bindings):
    device = "cuda"
