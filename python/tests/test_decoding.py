"""The decode loop, the verifiers of drafts, perplexity and stop strings."""

import copy
import math

import llmkit_torch as lk
import torch
from support import Case, needs_gpu

CHAIN = "frequency_penalty(2, $past) | top_k(8)"


class Decoding(Case):
    def state(self, prompts=([1], [2, 3]), **members):
        return lk.DecodeState.from_prompts(prompts, 12, self.device, **members)

    def plain_decoding(self, logits):
        """The tokens that `[2, positions, vocab]` logits give, one at a time."""
        state, drawn = self.state(), []
        for position in logits.unbind(1):
            drawn.append(lk.sample(position, CHAIN, seed=7, step=state.step(), past=state.history()).tokens)
            lk.advance(drawn[-1], state)
        return torch.stack(drawn, 1)

    def test_advance_appends_counts_and_finishes(self):
        slots, counts = self.tensor([3, 2, 1, 0]), lk.TokenCounts.zeros(4, 10, self.device)
        stops = {"end_tokens": self.tensor([9]), "stop_tokens": self.tensor([5, 6]), "stop_ends": self.tensor([2])}
        limits = self.tensor([9, 9, 2, 9])
        state = self.state([[0]] * 4, slots=slots, counts=counts._replace(slots=slots), max_new_tokens=limits, **stops)
        for tokens in ([lk.DEAD_TOKEN, 4, 5, 9], [1, 4, 6, 1]):
            lk.advance(self.tensor(tokens), state)
        reasons = [lk.Finish.END_TOKEN, lk.Finish.STOP_SEQUENCE, lk.Finish.LENGTH, lk.Finish.NO_TOKEN]
        self.assertEqual(state.finished.tolist(), reasons)
        self.assertEqual(state.tokens[:, :3].tolist(), [[0, 9, 0], [0, 5, 6], [0, 4, 4], [0, 0, 0]])
        self.assertEqual(counts.generated[2, 4], 2)

    def test_matching_gives_the_text_of_plain_decoding(self):
        logits = self.random(2, 4, 20)
        text = self.plain_decoding(logits)
        drafts = text[:, :3].clone()
        drafts[1, 1] = (drafts[1, 1] + 1) % 20
        ragged = lk.Ragged(drafts.flatten()[:5], self.tensor([0, 3, 5]), 3)
        for rows, given in ((logits, drafts), (logits.flatten(0, 1)[:7], ragged)):
            state = self.state()
            verified = lk.verify_by_matching(rows, CHAIN, given, state, seed=7, past=state.history())
            self.assertEqual(verified.accepted.tolist(), [3, 1])
            self.assertEqual(verified.next.tolist(), [text[0, 3], text[1, 1]])
            self.assert_same(state.tokens[0, 1:5], text[0])

    def test_a_tree_is_walked_along_that_text(self):
        logits = self.random(2, 4, 20)
        text = self.plain_decoding(logits[:, [0, 2, 3]])
        tokens = torch.stack([self.tensor([1, 3]), (text[:, 0] + 1) % 20, text[:, 0], text[:, 1]], 1)
        parents, state = self.tensor([[-1, 0, 0, 2]] * 2), self.state()
        verified = lk.verify_tree(logits, CHAIN, tokens, parents, state, depth=3, seed=7, past=state.history())
        self.assertEqual(verified.path.tolist(), [[0, 2, 3, -1]] * 2)
        self.assert_same(verified.next, text[:, 2])

    def test_a_mask_for_each_node(self):
        masks = lk.PerNode(torch.eye(9, dtype=torch.bool, device=self.device)[[4, 5, 6, 7]])
        verified = lk.verify_by_matching(
            self.random(2, 2, 9), "bitmask($m)", self.tensor([[4], [0]]), self.state(), seed=0, m=masks
        )
        self.assertEqual((verified.accepted.tolist(), verified.next.tolist()), ([1, 0], [5, 6]))

    def test_rejection_keeps_the_targets_distribution(self):
        rows, p, q = 4000, self.tensor([0.5, 0.3, 0.15, 0.05]), self.tensor([0.1, 0.2, 0.3, 0.4])
        logits, draft_logits = p.log().expand(rows, 2, 4), q.log().expand(rows, 1, 4)
        backwards = self.tensor([3, 2, 1, 0])
        for chain, options in (("", {}), ("top_k(3)", {}), ("", {"by_block": True}), ("", {"target_ids": backwards})):
            with self.subTest(chain=chain, options=options):
                drafts = lk.sample(draft_logits, chain, seed=1, step=0).tokens
                drafts = backwards[drafts] if "target_ids" in options else drafts
                source, state = lk.Drafter(chain, draft_logits) if chain else draft_logits, self.state([[0]] * rows)
                verified = lk.verify_by_rejection(logits, "", drafts, source, state, seed=2, **options)
                self.assertLess((state.tokens[:, 1].bincount() / rows - p).abs().max(), 0.035)  # four deviations
                self.assertGreater(verified.accepted.float().mean(), 0.35)

    def test_perplexity(self):
        logits, labels = self.random(2, 6, 50), torch.randint(50, (2, 6)).to(self.device)
        mask = self.tensor([[1] * 6, [1, 1, 1, 0, 0, 0]])
        ignored = labels.masked_fill(mask == 0, -100)
        loss = torch.nn.functional.cross_entropy(logits[:, :-1].transpose(1, 2), ignored[:, 1:])
        total = lk.Perplexity(self.device)
        with self.raises(ValueError, "no token was predicted"):
            total.perplexity()
        for arguments in ((ignored,), (labels, mask), (labels.int(), mask.bool())):
            total.add(logits, *arguments)
        self.assertEqual(total.tokens(), 21)
        self.assertAlmostEqual(math.log(total.perplexity()), loss.item(), places=4)

    def test_pad_mask(self):
        self.assertEqual(lk.pad_mask(self.tensor([1, 3]), 2, 4).int().tolist(), [[1, 0, 0, 1], [0, 0, 0, 0]])


@needs_gpu
class DecodingOnGpu(Decoding):
    device = "cuda"


class Stops(Case):
    def test_no_part_of_a_stop_is_let_out(self):
        matcher = lk.StopMatcher(["\nUser:", "</answer>"])
        other = copy.copy(matcher)
        shown = [matcher.feed(piece) for piece in ("4.", "\nUs", "ually</", "answer> more")]
        self.assertEqual((shown, matcher.matched_stop), (["4.", "", "\nUsually", ""], 1))
        self.assertEqual((other.feed("a</"), other.flush(), other.stopped), ("a", "</", False))

    def test_bytes_may_end_inside_a_character(self):
        matcher = lk.StopMatcher("end", include_stop=True)
        self.assertEqual([matcher.feed(b"\xc3"), matcher.feed(b"\xa9 end", may_stop=False)], ["", "\u00e9 end"])
        self.assertEqual((matcher.feed(b"\xff end."), matcher.stopped), ("\ufffd end", True))
