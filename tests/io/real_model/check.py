#!/usr/bin/env python3
"""Checks llmkit against PyTorch on a real model: its settings, its tensors and its perplexity.

Needs `pip install torch transformers`, and the program llmkit-real-model, which `make test` builds.
"""

import argparse
import io
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

TOLERANCE = 1e-4  # of a perplexity, relative
IGNORED_LABEL = -100
PROMPT_TOKENS = 3
TEXTS = [
    "The ferry left the harbour a little after seven, and by then most of its passengers were asleep.",
    "Two and two make four.",
    "def mean(values):\n    return sum(values) / len(values)",
    "She ordered a café au lait, read the timetable twice, and missed the train all the same.",
]

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    text: str


@dataclass(frozen=True)
class Llmkit:
    program: Path

    def ask(self, command: str, path: Path) -> bytes:
        result = subprocess.run([self.program, command, path], stdout=subprocess.PIPE, check=False)
        if result.returncode != 0:
            sys.exit(f"FAILED  {self.program.name} {command} {path}")
        return result.stdout

    def tensors(self, folder: Path) -> dict[str, tuple[str, list[int], bytes]]:
        output = io.BytesIO(self.ask("tensors", folder))
        tensors = {}
        while line := output.readline():
            info = json.loads(line)
            tensors[info["name"]] = (f"torch.{info['type']}", info["shape"], output.read(info["bytes"]))
        return tensors

    def perplexity(self, batch: Tensors) -> tuple[float, int]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "batch.safetensors"
            save_file(batch, file)
            answer = json.loads(self.ask("perplexity", file))
        return answer["perplexity"], answer["tokens"]


def check_settings(llmkit: Llmkit, folder: Path, config: GenerationConfig) -> Verdict:
    ours = json.loads(llmkit.ask("settings", folder))
    ends = [config.eos_token_id] if isinstance(config.eos_token_id, int) else config.eos_token_id or []
    theirs = {"do_sample": bool(config.do_sample), "end_tokens": ends}
    return Verdict(ours == theirs, f"settings: {ours}, and Transformers has {theirs}")


def check_tensors(llmkit: Llmkit, folder: Path, label: str) -> Verdict:
    files = sorted(folder.glob("model*.safetensors"))
    theirs = {
        name: (str(tensor.dtype), list(tensor.shape), tensor.flatten().view(torch.uint8).numpy().tobytes())
        for file in files
        for name, tensor in load_file(file).items()
    }
    ours = llmkit.tensors(folder)
    wrong = sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))
    size = sum(len(data) for _, _, data in theirs.values())
    text = f"{label}: {len(theirs)} tensors of {size:,} bytes in {len(files)} file(s); differing: {wrong or 'none'}"
    return Verdict(bool(theirs) and not wrong, text)


def unpadded_perplexity(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, first_label: int
) -> tuple[float, int]:
    """By Transformers' own loss on one text at a time, so that it shares no handling of padding with what it checks."""
    loss, tokens = 0.0, 0
    for text in TEXTS:
        ids = tokenizer(text, return_tensors="pt").input_ids
        labels = ids.clone()
        labels[:, :first_label] = IGNORED_LABEL
        count = ids.shape[1] - first_label
        loss += model(ids, labels=labels).loss.item() * count
        tokens += count
    return math.exp(loss / tokens), tokens


def check_perplexities(llmkit: Llmkit, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Iterator[Verdict]:
    for side in ("right", "left"):
        padded = tokenizer(TEXTS, padding=True, padding_side=side, return_tensors="pt")
        ids, mask = padded.input_ids, padded.attention_mask
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)
        logits = model(ids, attention_mask=mask, position_ids=positions).logits
        labels = ids.masked_fill((mask == 0) | (positions < PROMPT_TOKENS), IGNORED_LABEL)

        for form, first_label, batch in (
            ("a mask", 1, {"labels": ids, "attention_mask": mask}),
            ("-100 on padding and prompts", PROMPT_TOKENS, {"labels": labels}),
        ):
            ours, our_tokens = llmkit.perplexity({"logits": logits, **batch})
            theirs, tokens = unpadded_perplexity(model, tokenizer, first_label)
            error = abs(ours / theirs - 1)
            yield Verdict(
                our_tokens == tokens and error <= TOLERANCE,
                f"perplexity, {side} padding, {form}: {ours:.5f} over {our_tokens} tokens, "
                f"and PyTorch has {theirs:.5f} over {tokens}; off by {error:.1e}",
            )


def check_model(llmkit: Llmkit, folder: Path) -> Iterator[Verdict]:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    yield check_settings(llmkit, folder, model.generation_config)
    yield check_tensors(llmkit, folder, "as published")
    yield from check_perplexities(llmkit, model, tokenizer)
    with tempfile.TemporaryDirectory() as shards:
        model.to(torch.bfloat16).save_pretrained(shards, max_shard_size="50MB")
        yield check_tensors(llmkit, Path(shards), "saved again as shards of bfloat16")


def main() -> int:
    built = Path(__file__).resolve().parents[3] / "build/tests/io/real_model/llmkit-real-model"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="distilbert/distilgpt2", help="a folder, or a name on Hugging Face")
    parser.add_argument("--program", type=Path, default=built, help="the path of llmkit-real-model")
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"there is no {arguments.program}; build it with `make test`, or give --program")

    folder = Path(arguments.model)
    if not folder.is_dir():
        wanted = ["*.json", "*.txt", "model*.safetensors"]
        folder = Path(snapshot_download(arguments.model, allow_patterns=wanted, ignore_patterns="*/*"))

    torch.set_grad_enabled(False)
    failures = 0
    for verdict in check_model(Llmkit(arguments.program.resolve()), folder):
        print("ok     " if verdict.passed else "FAILED ", verdict.text, flush=True)
        failures += not verdict.passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
