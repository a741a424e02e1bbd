#!/usr/bin/env python3
"""Writes the demo's data into the folder of this script. Needs numpy, torch and transformers."""

import json
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "openai-community/gpt2"
# From one obvious continuation to hundreds of fair ones, so that each stage has a row on which it matters.
PROMPTS = (
    "The President of the United",
    "The Eiffel Tower is in the city of",
    "For breakfast I had a cup of",
    "Once upon a time, there was a",
)
NAMED_TOKENS_PER_ROW = 1000

Matrix = npt.NDArray[np.floating]


def softmax(logits: Matrix) -> Matrix:
    weights = np.exp(logits.astype(np.float64) - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def largest_probability_error(stored: Matrix, exact: Matrix) -> float:
    return float(np.abs(softmax(stored) - softmax(exact)).max())


def literal(text: str) -> str:
    """Quotes and escapes `text` as printable ASCII, which the demo prints as it stands."""
    return json.dumps(text)


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    with torch.inference_mode():
        exact = np.stack([model(**tokenizer(p, return_tensors="pt")).logits[0, -1].numpy() for p in PROMPTS])

    # GPT-2's logits lie near -100, where float16 has steps of 1/16. A shift changes no probability, and moves the
    # likely tokens to where the steps are fine.
    stored = (exact - exact.max(axis=1, keepdims=True)).astype(np.float16)
    print(f"largest error in a probability: {largest_probability_error(stored, exact):.1e}")
    print(f"without the shift it would be:  {largest_probability_error(exact.astype(np.float16), exact):.1e}")

    likeliest = np.unique(np.argsort(-stored, axis=1, kind="stable")[:, :NAMED_TOKENS_PER_ROW]).tolist()
    texts = (tokenizer.decode([token], clean_up_tokenization_spaces=False) for token in likeliest)

    folder = Path(__file__).parent
    np.save(folder / "gpt2_logits.npy", stored)
    (folder / "gpt2_prompts.txt").write_text("".join(f"{literal(prompt)}\n" for prompt in PROMPTS))
    (folder / "gpt2_tokens.txt").write_text(
        "".join(f"{token} {literal(text)}\n" for token, text in zip(likeliest, texts, strict=True))
    )


if __name__ == "__main__":
    main()
