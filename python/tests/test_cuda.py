"""Streams, graphs, devices and the allocator."""

import unittest
from concurrent.futures import ThreadPoolExecutor

import llmkit_torch as lk
import torch
from support import Case, needs_gpu
from torch import Tensor

WIDTH = 128256  # so wide that the blocks which share a row meet in the scratch


def best_two(logits: Tensor) -> tuple[Tensor, ...]:
    """The same two ids, by each operation."""
    first = lk.sample(logits, "top_k(1)", seed=0, step=0, same_on_replay=True).tokens
    return (
        torch.stack(
            [
                first,
                lk.sample(logits, "ban($i) | top_k(1)", seed=0, step=0, same_on_replay=True, i=first[:, None]).tokens,
            ],
            dim=1,
        ),
        lk.score_tokens(logits, "", first, top=2).top_ids,
        lk.route(logits, "top_k(2)", 2).ids.long(),
        lk.select(logits, "top_k(2)", 2, by_rank=True).ids.long(),
    )


@needs_gpu
class Cuda(Case):
    device = "cuda"

    def assert_best_two(self, results: tuple[Tensor, ...], logits: Tensor) -> None:
        self.assert_same(results, (logits.topk(2).indices,) * 4)

    def test_work_waits_its_turn_on_the_current_stream(self) -> None:
        source, logits = self.random(2, WIDTH), self.zeros(2, WIDTH)
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(2):  # the first round loads kernels and allocates, which may synchronise
                torch.cuda.synchronize()
                logits.zero_()
                torch.cuda._sleep(200_000_000)  # on any other stream, the calls would read zeros
                logits.copy_(source)
                results = best_two(logits)
            self.assert_best_two(results, source)

    def test_a_graph_reads_new_logits_at_each_replay(self) -> None:
        logits, graph = self.random(2, WIDTH), torch.cuda.CUDAGraph()
        best_two(logits)
        with torch.cuda.graph(graph):
            results = best_two(logits)
        for _ in range(3):
            logits.copy_(self.random(2, WIDTH))
            graph.replay()
            self.assert_best_two(results, logits)

    def test_a_capture_refuses_noise_that_it_would_freeze(self) -> None:
        logits, graph = self.random(2, WIDTH), torch.cuda.CUDAGraph()
        expected = lk.sample(logits, "", seed=1, step=2).tokens
        with torch.cuda.graph(graph):
            with self.assertRaisesRegex(ValueError, "every replay would have the same noise"):
                lk.sample(logits, "", seed=1, step=2)
            drawn = lk.sample(logits, "", seed=1, step=2, same_on_replay=True)
        graph.replay()
        self.assert_same(drawn.tokens, expected)

    def test_a_graph_moves_its_step_and_its_state_on(self) -> None:
        logits, t, live = self.random(4, WIDTH), self.tensor([1.0] * 4), self.tensor(4)

        def draw(step: int | Tensor, mu: Tensor) -> Tensor:
            chain = "temperature($t) | mirostat(12, 0.1, $mu)"
            return lk.sample(logits, chain, seed=1, step=step, live_rows=live, t=t, mu=lk.MirostatState(mu)).tokens

        step, ours, theirs, graph = self.tensor(0), self.zeros(4, 2), self.zeros(4, 2), torch.cuda.CUDAGraph()
        draw(step, self.zeros(4, 2))
        with torch.cuda.graph(graph):
            tokens = draw(step, ours)
            step += 1
        for number in range(4):
            t.fill_(1 + number / 10)
            live.fill_(4 - number)
            graph.replay()
            self.assert_same(tokens, draw(number, theirs))
            self.assert_same(ours, theirs)

    def test_scratch_comes_from_the_allocator_and_goes_back(self) -> None:
        logits = self.random(64, WIDTH)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        drawn = lk.sample(logits, "top_p(0.9)", seed=0, step=0)
        self.assertGreater(torch.cuda.max_memory_allocated(), torch.cuda.memory_allocated())
        del drawn
        self.assertEqual(torch.cuda.memory_allocated(), before)

    def test_a_thread_that_has_not_used_cuda(self) -> None:
        logits = self.random(2, WIDTH)
        best_two(logits)  # so that the allocator has memory at hand, and makes no CUDA call on that thread
        with ThreadPoolExecutor(1) as pool:
            self.assert_best_two(pool.submit(best_two, logits).result(), logits)

    def test_one_graph_serves_requests_that_come_and_go(self):
        logits, slots = self.random(2, WIDTH), self.tensor([-1, -1])
        ours, theirs = (lk.Requests(2, 64, WIDTH, device="cuda") for _ in range(2))
        ours.sample(logits, slots)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            ours.sample(logits, slots)
        for settings in ({"top_k": 5, "presence_penalty": 9}, {"mirostat_tau": 9, "logit_bias": {7: 5}}):
            joined = [requests.add([1, 2], seed=4, **settings) for requests in (ours, theirs)]
            slots.copy_(self.tensor([-1, joined[0].slot]))
            for _ in range(5):
                graph.replay()
                theirs.sample(logits[1:], [joined[1].slot])
            self.assertEqual(ours.lengths.tolist(), [7, -1])
            self.assert_same(ours.tokens, theirs.tokens)
            for requests, request in zip((ours, theirs), joined, strict=True):
                requests.remove(request)

    def test_a_graph_keeps_the_lists_of_its_text(self):
        logits, graph = self.random(1, 9), torch.cuda.CUDAGraph()
        lk.apply(logits, "allow([3])")
        with torch.cuda.graph(graph):
            left = lk.apply(logits, "allow([3])")
        for number in range(2100):  # more texts than are cached
            lk.Chain(f"top_k({number})")
        lk.apply(logits, "allow([5])")
        graph.replay()
        self.assertEqual(left.isfinite().nonzero().tolist(), [[0, 3]])

    @unittest.skipUnless(torch.cuda.device_count() > 1, "there is no second GPU")
    def test_a_device_that_is_not_current(self) -> None:
        logits = self.random(2, WIDTH).to("cuda:1")
        self.assert_best_two(best_two(logits), logits)
        self.assertEqual(torch.cuda.current_device(), 0)
