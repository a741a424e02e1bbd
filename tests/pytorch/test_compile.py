"""The operators under `torch.library.opcheck` and `torch.compile`."""

import llmkit_torch as lk
import torch
from support import Case, needs_gpu
from torch import Tensor

SAMPLER = "repetition_penalty($r, $past) | mirostat(3, 0.1, $mu)"


def everything(logits: Tensor, r: Tensor, past: lk.History, mu: Tensor, step: int | Tensor) -> tuple[object, ...]:
    drawn = lk.sample(logits, SAMPLER, seed=1, step=step, r=r, past=past, mu=lk.MirostatState(mu))
    scored = lk.score_tokens(logits, "temperature($r)", drawn.tokens, top=3, r=r)
    routed = lk.route(logits[:, :16], "top_k(2) | softmax()", 2, shared=1)
    selected = lk.select(logits, "top_k(4)", 4, lengths=past.lengths)
    return drawn, scored, routed, selected, lk.sample(logits, "", seed=2, step=step, top=2, raw=True)


class Compile(Case):
    def setUp(self) -> None:
        super().setUp()
        torch.compiler.reset()

    def batch(self, rows: int) -> tuple[Tensor, Tensor, lk.History]:
        logits = self.random(rows, 300)
        past = lk.History(logits.topk(6).indices, self.tensor([5] * rows))
        return logits, self.random(rows).exp(), past

    def test_opcheck(self) -> None:
        logits, r, past = self.batch(5)
        names = ["r", "past.tokens", "past.lengths", "mu.mirostat"]
        plain = (logits, "top_k(2)", [], [], [], 1, 2, False)
        bound = (logits, SAMPLER, names, [r, past.tokens, past.lengths], [self.zeros(5, 2)], 1, 2, False)
        operators = torch.ops.llmkit
        for operator, arguments in [
            (operators.sample, (*plain, False, None, False)),
            (operators.sample, (*bound, True, 2, True)),
            (operators.score_tokens, (*plain, past.lengths, 3)),
            (operators.route, (*plain, 2, 1, 0.5)),
            (operators.select, (*plain, 4, False, 0, False)),
            (operators.select, (*bound, 4, True, 0, True)),
        ]:
            with self.subTest(operator, chain=arguments[1]):
                torch.library.opcheck(operator.default, arguments)

    def test_one_compilation_serves_every_batch_and_step(self) -> None:
        compiled = torch.compile(everything, fullgraph=True, dynamic=True)
        compiled(*self.batch(7), self.zeros(7, 2), 19)
        with torch.compiler.set_stance("fail_on_recompile"):
            for rows in (7, 9):
                batch, ours, theirs = self.batch(rows), self.zeros(rows, 2), self.zeros(rows, 2)
                for step in (20, 21):
                    self.assert_same(compiled(*batch, ours, step), everything(*batch, theirs, step))
                    self.assert_same(ours, theirs)


@needs_gpu
class CompileOnGpu(Compile):
    device = "cuda"

    def test_reduce_overhead(self) -> None:
        compiled = torch.compile(everything, mode="reduce-overhead", fullgraph=True)
        batch, ours, theirs = self.batch(7), self.zeros(7, 2), self.zeros(7, 2)
        torch._dynamo.mark_static_address(ours)  # or else its mutation turns the graphs off
        for number in range(5):
            step = self.tensor(number)
            self.assert_same(compiled(*batch, ours, step), everything(*batch, theirs, step))
        self.assert_same(ours, theirs)
