#!/usr/bin/env python3
"""Continues a prompt with a Hugging Face model and an llmkit chain. Needs `pip install transformers`."""

import argparse
import sys

import torch
from llmkit_torch.transformers import generate
from transformers import AutoModelForCausalLM, AutoTokenizer

CHAIN = "repetition_penalty(1.2, $past) | temperature(0.8) | top_k(50) | top_p(0.9)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("prompt", nargs="?", default="Once upon a time, there was a", help="the text to continue")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a folder, or a name on Hugging Face")
    parser.add_argument("--chain", default=CHAIN, help="the sampler; temperature(0) is greedy")
    parser.add_argument("--tokens", type=int, default=50, help="the most to generate")
    parser.add_argument("--seed", type=int, default=0, help="of the draws")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu", help="for PyTorch")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = AutoModelForCausalLM.from_pretrained(arguments.model).to(arguments.device)
    prompt = tokenizer(arguments.prompt, return_tensors="pt").to(model.device)
    length = prompt.input_ids.shape[1]
    room = getattr(model.config, "max_position_embeddings", sys.maxsize) - length
    if length == 0 or room < 1:
        parser.error(f"the prompt has {length} tokens; it must have some, and leave the model room for more")
    try:
        count = min(arguments.tokens, room)
        tokens = generate(model, **prompt, chain=arguments.chain, seed=arguments.seed, max_new_tokens=count)
    except ValueError as error:
        sys.exit(str(error))
    print(tokenizer.decode(tokens[0], skip_special_tokens=True))


if __name__ == "__main__":
    main()
