"""Loading the peers, calling vLLM and SGLang, and going on without one that fails. The packages here are fakes."""

import contextlib
import importlib.util
import io
import sys
import tempfile
import types
import unittest
from pathlib import Path
from unittest import mock

if importlib.util.find_spec("torch") is None:
    print("skipped: there is no PyTorch")
    sys.exit(77)

import contest
import peer
import routing_cases
import sampling_cases
import selection_cases
import torch
import torch_peer
from agreement_test import apply
from results import FLASHINFER, FLOOR, LLMKIT, SGLANG, VLLM

ENGINE = "raise ImportError('the whole engine was imported')"

# Each has the signatures and the imports of the real one, and does its job in PyTorch.
FAKE_VLLM = {
    "triton/__init__.py": "__version__ = '3.10.0+git1'",
    "triton/language.py": "",
    "vllm-9.1.dist-info/METADATA": "Name: vllm\nVersion: 9.1",
    "vllm/__init__.py": ENGINE,
    "vllm/v1/__init__.py": ENGINE,
    "vllm/platforms/__init__.py": ENGINE,
    "vllm/v1/sample/ops/topk_topp_triton.py": """
import agreement_test, ours
from vllm.platforms import current_platform
from vllm.triton_utils import HAS_TRITON, tl, triton
def apply_top_k_top_p_triton(logits, k, p):
    cuts = ours.Sampler(top_k=0 if k is None else int(k[0]), top_p=1 if p is None else float(p[0]))
    return logits.copy_(agreement_test.apply(cuts, logits))
""",
    "vllm/v1/worker/gpu/sample/min_p.py": """
def apply_min_p(logits, expanded_idx_mapping, min_p):
    logits[logits < logits.amax(-1, keepdim=True) + min_p[expanded_idx_mapping, None].log()] = float("-inf")
""",
    "vllm/v1/worker/gpu/sample/gumbel.py": """
import torch
from vllm.v1.worker.gpu.spec_decode.draft_logits import draft_logits_row
def apply_temperature(logits, expanded_idx_mapping, temperature):
    logits /= temperature[expanded_idx_mapping, None]
def gumbel_sample(logits, expanded_idx_mapping, temperature, seed, pos, apply_temperature, is_drafting):
    if temperature[0] == 0:
        return logits.argmax(-1)
    scores = logits / temperature[:, None] if apply_temperature else logits
    streams = [torch.Generator().manual_seed(int(each)) for each in seed * 1000 + pos]
    return torch.cat([row.softmax(-1).multinomial(1, generator=stream) for row, stream in zip(scores, streams)])
""",
}
FAKE_SGLANG = {
    "tvm_ffi.py": "",
    "sglang/__init__.py": ENGINE,
    "sglang/srt/utils/__init__.py": ENGINE,
    "sglang/kernels/ops/__init__.py": ENGINE,
    "sglang/kernels/jit/__init__.py": "load_jit = None",
    "sglang/kernels/ops/attention/dsv4/topk.py": """
from sglang.kernels.jit import load_jit
from sglang.srt.utils import is_xpu
def plan_topk_v2(seq_lens):
    return len(seq_lens)
def topk_transform_paged_v2(scores, seq_lens, page_tables, out_page_indices, page_size, metadata):
    assert metadata == len(scores) and page_tables is None
    topk_transform_ragged_v2(scores, seq_lens, out_offsets=0 * seq_lens, out_indices=out_page_indices)
def topk_transform_ragged_v2(scores, seq_lens, *, out_offsets, out_indices):
    out_indices.copy_(scores[:, : seq_lens[0]].topk(out_indices.shape[1]).indices + out_offsets[:, None])
""",
    "sglang/kernels/ops/moe/moe_route_warp.py": """
import torch_peer
def moe_route_warp(scores, bias, topk, scoring_func="sigmoid", renormalize=True, routed_scaling_factor=1.0,
                   apply_routed_scaling_factor_on_output=False, num_expert_group=1, topk_group=1):
    assert (topk, num_expert_group, topk_group) == (8, 8, 4)
    ids, weights = torch_peer._route(scores, bias)
    return weights / 2.5 * (routed_scaling_factor if apply_routed_scaling_factor_on_output else 1), ids
""",
}

LLMKIT_ON_THE_CPU = types.SimpleNamespace(
    apply=apply,
    sample=lambda sampler, logits, _: apply(sampler, logits).softmax(-1).multinomial(1),
    route=torch_peer._route,
    select=lambda scores, k: scores.topk(k).indices,
    rows=lambda _shape, _first, count, width: 2 * torch.randn(count, width),
    read_once=lambda _: None,
)


class Contests(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.said = self.enterContext(contextlib.redirect_stderr(io.StringIO()))
        self.omissions = contest.Omissions()
        for patch in (
            mock.patch.object(contest, "POOL_BYTES", 1),
            mock.patch.object(sampling_cases, "VOCABULARY", 1100),
            mock.patch("agreement.DRAWS", 1024),
        ):
            self.enterContext(patch)

    def load(self, files, *libraries):
        """Only the files given are installed."""
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        importlib.invalidate_caches()
        path = [str(self.folder), *(entry for entry in sys.path if not entry.endswith("-packages"))]
        with mock.patch.object(sys, "path", path), mock.patch.dict(sys.modules):
            for name in [name for name in sys.modules if name.startswith(("triton", "tvm_ffi"))]:
                del sys.modules[name]
            return peer.installed(libraries, self.omissions)

    def timed(self, case):
        results = contest.run(case, LLMKIT_ON_THE_CPU, self.omissions, lambda *_: 1.0)
        return [(each.column, each.library) for each in results]

    def sampled_by(self, peers):
        """The names of the cases that have a time for vLLM. That with penalties would compile a function."""
        cases = sampling_cases.cases(LLMKIT_ON_THE_CPU, peers, torch.randn(3, 100), [32])
        return [case.name for case in cases if "penalties" not in case.name and ("batch 32", VLLM) in self.timed(case)]

    def test_each_missing_peer_takes_one_line(self):
        peers = self.load(FAKE_SGLANG, FLASHINFER, VLLM, SGLANG)
        self.assertEqual([each.title for each in peers], ["SGLang of an unknown version"])
        self.assertEqual(
            self.said.getvalue(), "FlashInfer is left out: it is not installed\nvLLM is left out: it is not installed\n"
        )

    def test_a_peer_that_does_not_load_is_named_with_the_cause(self):
        files = FAKE_VLLM | FAKE_SGLANG | {"vllm/v1/worker/gpu/sample/min_p.py": "raise OSError('one\\ntwo')"}
        del files["tvm_ffi.py"]
        self.assertEqual(self.load(files, VLLM, SGLANG), [])
        self.assertEqual(
            self.said.getvalue().splitlines(),
            [
                "vLLM is left out: it does not load: OSError: one",
                "SGLang is left out: it does not load: ModuleNotFoundError: No module named 'tvm_ffi'",
            ],
        )

    def test_vllm_agrees_in_every_case(self):
        peers = self.load(FAKE_VLLM, VLLM)
        self.assertEqual(peers[0].title, "vLLM 9.1 (Triton 3.10.0+git1)")
        self.assertEqual(len(self.sampled_by(peers)), 12)
        self.assertEqual(self.said.getvalue(), "")

    def test_an_old_triton_leaves_out_top_k_and_top_p(self):
        peers = self.load(FAKE_VLLM | {"triton/__init__.py": "__version__ = '3.7.1'"}, VLLM)
        self.assertEqual(self.sampled_by(peers), ["greedy", "temperature alone", "temperature, min-p"])
        self.assertRegex(self.said.getvalue(), r"\AvLLM's .*top-p is left out: Triton 3\.7\.1 .* 3\.8 or newer\n\Z")

    def test_a_path_of_vllm_says_whether_it_overwrites(self):
        (vllm,) = self.load(FAKE_VLLM, VLLM)
        for options in ({}, {"top_k": 5}, {"top_p": 0.5}, {"min_p": 0.5}):
            (path,) = vllm.samplers(sampling_cases.Sampler(temperature=0.8, **options), 2)
            logits = torch.randn(2, 50)
            path.call(used := logits.clone(), 0)
            self.assertEqual(path.overwrites, not torch.equal(used, logits))

    def test_sglang_routes_and_selects_up_to_its_largest_k(self):
        peers = self.load(FAKE_SGLANG, SGLANG)
        self.assertIn(("5 tokens", SGLANG), self.timed(*routing_cases.cases(LLMKIT_ON_THE_CPU, peers, [5])))
        with mock.patch.object(selection_cases, "PROBLEMS", [(2, 4096, 2048), (2, 4096, 2049)]):
            timed = self.timed(*selection_cases.cases(LLMKIT_ON_THE_CPU, peers, []))
        self.assertEqual([column for column, library in timed if library == SGLANG], ["2, 4096, 2048"] * 2)
        self.assertEqual(self.said.getvalue(), "")

    def test_a_path_that_fails_or_disagrees_costs_no_other(self):
        calls = {
            "broken": lambda *_: 1 / 0,
            "wrong": lambda scores, _: (-scores).topk(2048).indices,
            "right": lambda scores, _: scores.topk(2048).indices,
        }
        some = peer.Peer("some", selectors=lambda *_: [contest.Path(name, "f", call) for name, call in calls.items()])
        timed = self.timed(*selection_cases.cases(LLMKIT_ON_THE_CPU, [some], [1, 2]))
        self.assertEqual([library for _, library in timed], [FLOOR, LLMKIT, "right"] * 2)
        self.assertEqual(self.omissions.disagreements, 2)
        self.assertEqual(self.said.getvalue().count("broken's `f` is left out: it fails with ZeroDivisionError"), 1)
        self.assertIn("wrong's `f` is left out: in top-k, 2, 131072, 2048, it selects other", self.said.getvalue())

    def test_a_failure_of_llmkit_stops_the_run(self):
        with mock.patch.object(LLMKIT_ON_THE_CPU, "select", side_effect=RuntimeError("no memory")):
            self.assertRaises(RuntimeError, self.timed, *selection_cases.cases(LLMKIT_ON_THE_CPU, [], [1]))


class Timing(unittest.TestCase):
    """A call takes 2 microseconds and overwrites its input, and a read of the weights takes 40."""

    def setUp(self):
        self.clock, self.seen = 0, []  # what each call finds, and the events between
        self.path = contest.Path(VLLM, "f", self.call, overwrites=True)
        self.inputs = list(torch.tensor([1, 2, 3]))
        self.enterContext(mock.patch.object(contest, "_captured", self.captured))
        self.enterContext(mock.patch.object(contest, "WEIGHT_BYTES", 4))
        self.enterContext(mock.patch("torch.cuda.Event", self.event))

    def call(self, scores, _):
        self.seen.append(int(scores))
        self.clock += 2
        scores.zero_()

    def read_once(self, _):
        self.clock += 40

    def captured(self, work, steps):
        return mock.Mock(replay=lambda: [work(step) for step in range(steps)])

    def event(self, **_):
        def record():
            event.time = self.clock
            self.seen.append("event")

        event = mock.Mock(record=record, elapsed_time=lambda stop: (stop.time - event.time) / 1000)
        return event

    def test_back_to_back_a_path_that_overwrites_gets_fresh_inputs(self):
        self.assertAlmostEqual(contest.back_to_back(self.path, self.inputs), 2)
        self.assertEqual(" ".join(map(str, self.seen)).count("event 1 2 3 event"), contest.REPLAYS)

    def test_in_a_step_only_the_call_counts(self):
        self.assertAlmostEqual(contest.in_step(self)(self.path, self.inputs), 2)
        self.assertEqual(set(self.seen), {1, 2, 3, "event"})


if __name__ == "__main__":
    unittest.main()
