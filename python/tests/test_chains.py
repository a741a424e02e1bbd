"""`Chain` and `RowChains`."""

import gc
from concurrent.futures import ThreadPoolExecutor

import llmkit_torch as lk
import torch
from support import Case, needs_gpu


class Chains(Case):
    def test_a_mistake_is_raised_where_the_chain_is_made(self):
        with self.raises(ValueError, "the nearest is top_p"):
            lk.Chain("topp($p)")
        with self.raises(TypeError, "q is not used"):
            lk.Chain("top_p($p)", q=0.9)

    def test_values_are_bound_early_or_late_and_read_at_the_call(self):
        logits, f = self.random(2, 9), self.tensor(2.0)
        chain = lk.Chain("scale($f) | scale($g)", f=f)
        self.assertEqual(chain.names, ["f", "g"])
        self.assert_same(lk.apply(logits, chain, g=2), 4 * logits)
        f.fill_(4)
        self.assert_same(lk.apply(logits, chain.bind(g=2)), 8 * logits)
        self.assert_same(lk.apply(logits, chain.bind(g=2), f=1), 2 * logits)
        with self.raises(ValueError, "nothing is bound to 'g'"):
            lk.apply(logits, chain)

    def test_chains_join_in_order(self):
        chain = "" | ("scale(-1);" | lk.Chain("top_k($k)", k=1)) | lk.Chain() | "scale(2)"
        self.assertEqual(str(chain), "scale(-1) | top_k($k) | scale(2)")
        self.assertEqual(lk.select(self.tensor([[1.0, 3]]), chain, 1, return_scores=True).scores.tolist(), [[-2]])
        with self.raises(ValueError, "different values for $k"):
            chain | lk.Chain("top_k($k)", k=2)

    def test_none_is_left_out_and_equal_numbers_agree(self):
        logits, chain = self.random(1, 9), lk.Chain("scale($f)", f=float("2"))
        self.assert_same(lk.apply(logits, chain, f=None), 2 * logits)
        self.assert_same(lk.apply(logits, chain.bind(f=None)), 2 * logits)
        for f in (float("2"), None):
            self.assert_same(lk.apply(logits, chain | lk.Chain("scale($f)", f=f)), 4 * logits)

    def test_a_mask_of_zeros_and_ones_is_refused(self):
        logits = self.random(1, 9)
        mask = (logits > 0).int()
        masked = lk.Chain("Bitmask(words = $m)", m=mask)
        chains = lk.RowChains([masked], self.device)
        for call in (
            lambda: lk.apply(logits, "bitmask($m)", m=lk.Slotted(mask, self.tensor([0]))),
            lambda: lk.select(logits, masked, 2),
            lambda: lk.apply(logits, chains),
            lambda: lk.apply(logits, lk.RowChains(1, self.device) | masked),
            lambda: lk.convert_indices(mask, "mask", ["ids"], width=9),
        ):
            with self.raises(ValueError, "pack_mask"):
                call()
        chains[0] = ""
        self.assert_same(lk.apply(logits, chains), logits)

    def test_a_chain_for_each_row(self):
        logits = self.random(3, 50)
        texts = ["top_k(3) | scale(-1)", "ban([1, 2]) | min_p(0.2)", ""]
        chains = lk.RowChains(texts, self.device)
        alone = [
            lk.apply(row[None], f"top_k(20) | {text or 'scale(1)'} | top_k(2)")
            for row, text in zip(logits, texts, strict=True)
        ]
        self.assert_same(lk.apply(logits, "top_k(20)" | chains.by(None) | "top_k(2)"), torch.cat(alone))
        self.assert_same(lk.apply(logits, chains.by(self.tensor([2, -1, 7]))), logits)
        with self.raises(ValueError, "there are 3 chains, for 2 rows"):
            lk.apply(logits[:2], chains)
        with self.raises(ValueError, "only one RowChains"):
            chains.by(None) | chains

    def test_a_stored_chain_keeps_its_memory(self):
        chains = lk.RowChains(2, self.device)
        chains[0], chains[1] = lk.Chain("allow($ids)", ids=self.tensor([4])), "allow([6])"
        for number in range(2100):  # more texts than are cached
            lk.Chain(f"top_k({number})")
        gc.collect()
        others = [self.tensor([1]) for _ in range(100)]
        self.assertEqual(lk.sample(self.random(2, 9), chains, seed=others[0][0], step=0).tokens.tolist(), [4, 6])

    def test_a_chain_that_cannot_be_stored_leaves_the_old_one(self):
        chains = lk.RowChains(["allow([6])"], self.device, max_touches=2)
        for error, message, chain in (
            (ValueError, "temperature is -1", "temperature(-1)"),
            (ValueError, "touches up to 3 ids, but max_touches is 2", "ban([1, 2, 3])"),
            (ValueError, "b must have dtype float32", lk.Chain("bias($b)", b=self.zeros(9).half())),
            (ValueError, "cannot stand in a RowChains", chains.by(None)),
        ):
            with self.subTest(message), self.raises(error, message):
                chains[0] = chain
        self.assertEqual(lk.sample(self.random(1, 9), chains, seed=0, step=0).tokens.tolist(), [6])

    def test_threads_share_a_chain(self):
        logits, chain = self.random(4, 2000), lk.Chain("ban([3]) | top_k($k)")
        with ThreadPoolExecutor(4) as pool:
            counts = pool.map(lambda k: int(lk.apply(logits, chain, k=k).isfinite().sum()), range(1, 41))
        self.assertEqual(list(counts), list(range(4, 161, 4)))


@needs_gpu
class ChainsOnGpu(Chains):
    device = "cuda"
