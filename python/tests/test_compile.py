"""Every operator under `torch.library.opcheck`, `torch.compile` and CUDA graphs, on the calls that are timed."""

import sys

import llmkit_torch as lk
import torch
from support import PACKAGE, Case, needs_gpu
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

sys.path.insert(0, str(PACKAGE / "benchmarks"))
from cases import Sizes, cases

SIZES = Sizes(rows=3, vocab=512, depth=32, capacity=80)
SAMPLER = "repetition_penalty($r, $past) | mirostat(3, 0.1, $mu)"


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.namespace == "llmkit":
            self.calls.append((operator, arguments))
        return operator(*arguments, **(options or {}))


def outcome(case, call):
    """All that a call returns and changes, from the case's first state."""
    case.reset()
    return tree_map_only(Tensor, torch.clone, (call(), case.changed))


def everything(logits, r, past, mu, step):
    drawn = lk.sample(logits, SAMPLER, seed=2**64 - 1, step=step, r=r, past=past, mu=lk.MirostatState(mu))
    scored = lk.score_tokens(logits, "temperature($r)", drawn.tokens, top=3, r=r)
    routed = lk.route(logits[:, :16], lk.Chain("top_k($k)", k=2) | "softmax()", 2, shared=1)
    selected = lk.select(logits, "top_k(4)", 4, lengths=past.lengths)
    grouped = lk.group_in_blocks(routed.ids, 17, 4)
    return drawn, scored, routed, selected, grouped, lk.apply(logits, "top_p($p)", p=0.5)


class Compile(Case):
    def setUp(self):
        super().setUp()
        torch.compiler.reset()

    def batch(self, rows):
        logits = self.random(rows, 300)
        past = lk.History(logits.topk(6).indices, self.tensor([5] * rows))
        return logits, self.random(rows).exp(), past

    def test_opcheck_of_every_operator(self):
        checked = set()
        for case in cases(SIZES, self.device):
            with self.subTest(case.name):
                expected = outcome(case, case.call)
                with Recorder() as recorder:
                    self.assert_same(outcome(case, case.call), expected)
                for operator, arguments in recorder.calls:
                    torch.library.opcheck(operator, arguments)
                    checked.add(operator.name().removeprefix("llmkit::"))
        self.assertEqual(checked, set(lk._native.operators))

    def test_every_call_compiles_whole(self):
        for case in cases(SIZES, self.device):
            with self.subTest(case.name):
                torch.compiler.reset()
                self.assert_same(outcome(case, torch.compile(case.call, fullgraph=True)), outcome(case, case.call))

    def test_one_compilation_serves_every_batch_and_step(self):
        compiled = torch.compile(everything, fullgraph=True, dynamic=True)
        compiled(*self.batch(7), self.zeros(7, 2), 19)
        with torch.compiler.set_stance("fail_on_recompile"):
            for rows in (7, 9):
                batch, ours, theirs = self.batch(rows), self.zeros(rows, 2), self.zeros(rows, 2)
                for step in (20, 21):
                    self.assert_same(compiled(*batch, ours, step), everything(*batch, theirs, step))
                    self.assert_same(ours, theirs)

    def test_a_verifier_reads_the_state_that_it_writes_even_if_the_compiler_copies_it(self):
        logits, drafts = self.random(1, 1, 9).expand(1, 3, 9), self.tensor([[0, 0]])
        drafts[0] = logits[0, 0].topk(2).indices

        def verify(state):
            chain = "no_repeat_ngram(1, $past) | top_k(1)"
            return lk.verify_by_matching(logits, chain, drafts, state, seed=0, past=state.history()).accepted

        state = lk.DecodeState.from_prompts([[99]], 8, self.device)
        self.assertEqual(torch.compile(verify, fullgraph=True, backend="aot_eager")(state).tolist(), [2])
        self.assertEqual(state.tokens[0, 1:4].tolist(), logits[0, 0].topk(3).indices.tolist())

    def test_a_compiled_call_refuses_a_gradient_only_when_it_is_asked_for(self):
        weights = torch.compile(lambda gate: lk.route(gate, "top_k(2)", 2).weights, fullgraph=True, backend="aot_eager")
        gate = self.random(3, 8).requires_grad_()
        self.assert_same(weights(gate), gate.topk(2).values)
        with self.assertRaisesRegex(RuntimeError, "derivative for llmkit::route"):
            weights(gate).sum().backward()


@needs_gpu
class CompileOnGpu(Compile):
    device = "cuda"

    def test_a_graph_holds_every_call(self):
        for case in cases(Sizes(rows=3, depth=64, capacity=80), self.device):
            with self.subTest(case.name):
                expected, graph = outcome(case, case.call), torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    results = case.call()
                for _ in range(2):
                    tree_map_only(Tensor, Tensor.zero_, results)
                    case.reset()
                    graph.replay()
                    self.assert_same((results, case.changed), expected)

    def test_reduce_overhead(self):
        compiled = torch.compile(everything, mode="reduce-overhead", fullgraph=True)
        batch, ours, theirs = self.batch(7), self.zeros(7, 2), self.zeros(7, 2)
        torch._dynamo.mark_static_address(ours)  # or else its mutation turns the graphs off
        for number in range(5):
            step = self.tensor(number)
            self.assert_same(compiled(*batch, ours, step), everything(*batch, theirs, step))
        self.assert_same(ours, theirs)
