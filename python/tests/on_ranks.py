"""What each rank runs for test_sharding.py. It compares calls on its slice with those on the whole logits."""

import os
import sys
import unittest

import llmkit_torch as lk
import torch
import torch.distributed as dist
from support import SCORE_TYPES, Case

VOCAB, BORDER = 5000, 1977
CHAINS = ("temperature(0.8) | top_k(20) | top_p(0.9)", "min_p(0.05)", "top_p(0.9)")  # one for each protocol


class Sharded(Case):
    device = sys.argv[1]

    def setUp(self):
        super().setUp()
        self.own = slice(0, BORDER) if dist.get_rank() == 0 else slice(BORDER, VOCAB)
        self.shard = lk.Shard(self.own.start, VOCAB)

    def test_every_rank_gets_the_results_of_the_whole_rows(self):
        for dtype in SCORE_TYPES:
            logits = 3 * self.random(3, VOCAB).to(dtype)
            sources = (self.shard(logits[:, self.own]), logits)
            for chain in CHAINS:
                with self.subTest(dtype=dtype, chain=chain):
                    ours, theirs = (lk.sample(each, chain, seed=1, step=2, top=3) for each in sources)
                    self.assert_same(ours.tokens, theirs.tokens)
                    self.assert_near(ours, theirs)
                    self.assert_near(*(lk.score_tokens(each, chain, ours.top_ids) for each in sources))

    def test_a_slice_of_a_head(self):
        weights, hidden = self.random(VOCAB, 32).bfloat16(), self.random(1, 32)
        sources = (self.shard(lk.LmHead(weights[self.own])(hidden)), lk.LmHead(weights)(hidden))
        for chain in CHAINS:
            self.assert_same(*(lk.sample(each, chain, seed=1, step=2) for each in sources))

    def test_requests(self):
        logits, ours, theirs = self.random(2, VOCAB), *(lk.Requests(2, 8, VOCAB, device=self.device) for _ in range(2))
        for requests, source in ((ours, self.shard(logits[:, self.own])), (theirs, logits)):
            requests.add([1], seed=1, top_k=3, frequency_penalty=1)
            requests.add([2], seed=2, mirostat_tau=9)
            for slots in ([0, 1], [1, 0], [0, 1]):
                requests.sample(source, slots)
        self.assert_same((ours.tokens, ours._states), (theirs.tokens, theirs._states))

    def test_a_request_needs_a_seed(self):
        requests, source = lk.Requests(2, 8, VOCAB, device=self.device), self.shard(self.random(1, VOCAB)[:, self.own])
        request = requests.add([1])
        with self.raises(ValueError, "each request needs a seed"):
            requests.sample(source, [request.slot])
        requests.remove(request)
        requests.sample(source, [requests.add([1], seed=1).slot])
        with self.raises(ValueError, "each request needs a seed"):
            requests.add([1])

    def test_compiled_and_in_a_graph(self):
        logits, step = self.random(2, VOCAB), self.tensor(0)
        expected = lk.sample(logits, CHAINS[0], seed=1, step=step).tokens

        def draw():
            return lk.sample(self.shard(logits[:, self.own]), CHAINS[0], seed=1, step=step).tokens

        self.assert_same(torch.compile(draw, fullgraph=True, backend="aot_eager")(), expected)
        if self.device == "cuda":
            graph = torch.cuda.CUDAGraph()
            self.addCleanup(graph.reset)  # NCCL cannot shut down while a graph holds its kernels
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                tokens = draw()
            graph.replay()
            self.assert_same(tokens, expected)

    def test_every_rank_hears_of_slices_that_overlap(self):
        with self.raises(ValueError, "both have the id 0"):
            lk.sample(lk.Shard(0, VOCAB)(self.zeros(1, BORDER)), "", seed=0, step=0)


if __name__ == "__main__":
    if Sharded.device == "cuda" and torch.cuda.device_count() > 1:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    elif Sharded.device == "cuda":  # NCCL takes two ranks on one GPU only if they seem to be on two hosts
        os.environ["NCCL_HOSTID"] = "llmkit-rank-" + os.environ["RANK"]
    dist.init_process_group("nccl" if Sharded.device == "cuda" else "gloo")
    result = unittest.main(argv=sys.argv[:1], exit=False).result
    if Sharded.device == "cpu":  # Gloo's threads need the interpreter to free the last call's tensors
        dist.barrier()
    dist.destroy_process_group()
    sys.exit(not result.wasSuccessful())
