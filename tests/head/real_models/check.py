#!/usr/bin/env python3
"""Checks on real models that an lm_head draws the tokens that its full logits give, and counts what it rescores.

Needs `pip install torch transformers`, and the program llmkit-real-heads, which `make test` builds.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODELS = ["HuggingFaceTB/SmolLM2-360M", "openai-community/gpt2"]
PROMPTS = [
    "The ferry left the harbour a little after seven, and",
    "def median(values):\n",
    "Photosynthesis is the process by which",
    "Q: A train covers 120 km in 90 minutes. What is its speed?\nA:",
    "Dear committee,\n\nI am writing to",
    "To make a good loaf of bread, first",
    "The central bank said on Tuesday that",
    "Il était une fois",
]
TEXTS_PER_PROMPT = 2


def head_and_states(name: str, tokens: int) -> dict[str, torch.Tensor]:
    """The model's head, and what it is given while the model samples so many tokens at temperature 1."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    prompts = PROMPTS * TEXTS_PER_PROMPT
    steps = math.ceil(tokens / len(prompts))

    states: list[torch.Tensor] = []
    head = model.get_output_embeddings()
    head.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0][:, -1]))
    model.generate(
        **tokenizer(prompts, padding=True, return_tensors="pt"),
        do_sample=True,
        top_k=0,
        min_new_tokens=steps,
        max_new_tokens=steps,
        pad_token_id=tokenizer.pad_token_id,
    )
    return {"weights": head.weight.detach(), "hidden": torch.cat(states)}


def main() -> int:
    built = Path(__file__).resolve().parents[3] / "build/tests/head/real_models/llmkit-real-heads"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="folders, or names on Hugging Face")
    parser.add_argument("--tokens", type=int, default=2048, help="how many each model generates")
    parser.add_argument("--program", type=Path, default=built, help="the path of llmkit-real-heads")
    arguments = parser.parse_args()
    if arguments.tokens < 1:
        parser.error("--tokens must be 1 or more")
    if not arguments.program.is_file():
        parser.error(f"there is no {arguments.program}; build it with `make test`, or give --program")

    torch.manual_seed(0)
    failures = 0
    for name in arguments.models:
        tensors = head_and_states(name, arguments.tokens)
        vocab, depth = tensors["weights"].shape
        print(f"\n{name}: {vocab:,} x {depth:,}, {len(tensors['hidden']):,} tokens\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "head.safetensors"
            save_file(tensors, file)
            failures += subprocess.run([arguments.program.resolve(), file], check=False).returncode != 0
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
