"""The examples, the benchmarks, and the Python in the docs."""

import contextlib
import io
import json
import os
import re
import runpy
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import llmkit_torch as lk
import torch
import transformers
from support import PACKAGE, ROOT, Case, downloads, needs_gpu

sys.path.insert(0, str(PACKAGE / "benchmarks"))


def output_of(script, *arguments):
    """In this process, which has imported PyTorch already."""
    with mock.patch.object(sys, "argv", [script, *arguments]), contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(str(PACKAGE / script))["main"]()
    return output.getvalue()


@downloads
class RealModel(unittest.TestCase):
    def setUp(self):
        transformers.logging.disable_progress_bar()

    def test_the_seed_fixes_the_text(self):
        arguments = ("My cat", "--tokens", "8", "--device", "cpu")
        texts = [output_of("examples/generate.py", *arguments, "--seed", seed) for seed in ("1", "1", "2")]
        self.assertRegex(texts[0], "^My cat.")
        self.assertEqual(texts[0], texts[1])
        self.assertNotEqual(texts[0], texts[2])

    def test_the_server_gives_each_request_the_tokens_that_it_gets_alone(self):
        path, steps, prompts = PACKAGE / "examples/serve.py", {}, {}
        self.assertLess(len(path.read_text().splitlines()), 100)

        class Recorded(lk.Requests):
            def add(self, prompt, **settings):
                request = super().add(prompt, **settings)
                prompts[request] = prompt
                return request

            def sample(self, logits, slots, mask, top):
                step = super().sample(logits, slots, mask=mask, top=top)
                for slot, *row in zip(slots, logits, mask, step.tokens.tolist(), strict=True):
                    steps.setdefault(self._requests[slot], []).append(row)
                return step

        example = runpy.run_path(str(path))
        with mock.patch.object(lk, "Requests", Recorded):
            events = list(example["serve"]("cpu"))
        model = example["Batcher"]("cpu").model
        self.assertEqual(len(steps), len(example["CHATS"]))
        for number, (request, rows) in enumerate(steps.items()):
            alone = lk.Requests(1, 256, model.config.vocab_size, end_tokens=model.config.eos_token_id)
            alone.add(prompts[request], request.params, seed=request.seed)
            tokens = [token for _, _, token in rows]
            self.assertEqual([alone.sample(row[None], [0], mask=mask).tokens.item() for row, mask, _ in rows], tokens)

            # Packing the requests into one sequence has not mixed them.
            with torch.inference_mode():
                logits = model(torch.tensor([prompts[request] + tokens[:-1]]), logits_to_keep=len(tokens)).logits[0]
            logprobs = torch.tensor([logprob for chat, _, logprob in events if chat == number])
            torch.testing.assert_close(logprobs, logits.log_softmax(1)[range(len(tokens)), tokens], rtol=0, atol=1e-3)

        texts = ["".join(text for chat, text, _ in events if chat == number) for number in range(len(steps))]
        self.assertEqual(list(json.loads(texts[0])), ["city"])
        self.assertTrue(list(steps)[1].stops.stopped, texts[1])
        self.assertNotRegex(texts[1], "(?i)five")


class Timing(Case):
    def test_both_sides_draw_from_the_same_distribution(self):
        arguments = ("--device", self.device, "--batches", "4", "--seconds", "0.01")
        table = output_of(
            "benchmarks/beside_transformers.py", str(ROOT / "examples/demo/data/gpt2_logits.npy"), *arguments
        )
        distances = [float(distance) for distance in re.findall(r"(\S+e[-+]\d+) \|$", table, re.MULTILINE)]
        self.assertEqual(len(distances), 4, table)
        self.assertLess(max(distances), 1e-2, table)  # float16 has ties, which the two cut differently

    def test_every_operation_is_timed(self):
        sizes = ("--rows", "1", "--vocab", "128", "--depth", "8", "--rounds", "1")
        table = output_of("benchmarks/operations.py", "--device", self.device, *sizes)
        self.assertGreater(len(re.findall(r"\| 1 \| \d+\.\d \|", table)), len(lk._native.operators), table)


@needs_gpu
class TimingOnGpu(Timing):
    device = "cuda"


class Docs(unittest.TestCase):
    def test_the_python_blocks_run(self):
        """They share their names. One that starts with a comment needs a model or several processes."""
        self.addCleanup(torch.set_default_device, None)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(ROOT)
        for page in sorted((ROOT / "docs").glob("pytorch*.md")):
            blocks = re.findall(r"```python\n([^#].*?)```", page.read_text(), re.DOTALL)
            self.assertTrue(blocks)
            torch.compiler.reset()
            with self.subTest(page.name), tempfile.NamedTemporaryFile("w", suffix=".py") as script:
                print(*blocks, sep="\n", file=script, flush=True)
                runpy.run_path(script.name, run_name="blocks")
