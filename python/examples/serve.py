#!/usr/bin/env python3
"""Serves five chats with continuous batching, three at a time. Needs `pip install transformers xgrammar`."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import llmkit_torch as lk
import torch
import xgrammar
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CITY = r"""{"type": "object", "properties": {"city": {"type": "string", "maxLength": 20}}, "required": ["city"]}"""
CHATS: list[tuple[str, str | None, dict[str, Any]]] = [  # a question, a JSON schema, and the request's settings
    ("Name a city in Norway, as JSON.", CITY, {"temperature": 0.7, "seed": 1, "max_tokens": 40}),
    ("Count from one to ten in words.", None, {"temperature": 0, "stop": ["five", "Five"], "max_tokens": 30}),
    ("Write a line about rain.", None, {"min_p": 0.1, "dry_multiplier": 0.8, "xtc_probability": 0.5, "max_tokens": 24}),
    ("What is a ferry?", None, {"top_p": 0.9, "presence_penalty": 0.5, "stop": ".", "max_tokens": 30}),
    ("Tell me a joke.", None, {"mirostat_tau": 3, "seed": 2, "max_tokens": 16}),
]


class Batcher:
    """Runs the new tokens of all requests as one packed sequence, in which each sees only its own."""

    def __init__(self, device: str) -> None:
        self.model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).to(device)
        self.cache, self.owners = DynamicCache(), torch.zeros(0, dtype=torch.int64, device=device)

    def logits(self, fresh: dict[int, list[int]]) -> torch.Tensor:
        tensor = self.owners.new_tensor
        owners = tensor([slot for slot, tokens in fresh.items() for _ in tokens])
        self.owners = torch.cat([self.owners, owners])
        sees = (owners[:, None] == self.owners).tril(len(self.owners) - len(owners))
        ids, last = tensor([[t for own in fresh.values() for t in own]]), tensor([*map(len, fresh.values())]).cumsum(0)
        positions = sees.sum(1) - 1
        return self.model(ids, sees[None, None], positions[None], self.cache, logits_to_keep=last - 1).logits[0]

    def forget(self, slot: int) -> None:
        kept = self.owners != slot
        self.owners = self.owners[kept]
        for layer in self.cache.layers:
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]


@torch.inference_mode()
def serve(device: str) -> Iterator[tuple[int, str, float]]:
    """For each token: its chat's number, the text that may be shown now, and its log-probability."""
    tokenizer, batcher = AutoTokenizer.from_pretrained(MODEL), Batcher(device)
    vocab = batcher.model.config.vocab_size
    words = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=vocab)
    spellings, compiler = words.decoded_vocab, xgrammar.GrammarCompiler(words)
    requests = lk.Requests(3, 256, vocab, end_tokens=tokenizer.eos_token_id, device=device)
    waiting = deque(enumerate(CHATS))
    running: dict[lk.Request, tuple[int, Any]] = {}  # its chat's number, and its grammar
    fresh: dict[int, list[int]] = {}  # for each slot, the tokens that the model has not seen
    while waiting or running:
        while waiting and not requests.is_full:
            number, (question, schema, settings) = waiting.popleft()
            chat = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)
            request = requests.add(chat.input_ids, **settings)
            grammar = schema and xgrammar.GrammarMatcher(compiler.compile_json_schema(schema, any_whitespace=False))
            running[request], fresh[request.slot] = (number, grammar), chat.input_ids

        masks = xgrammar.allocate_token_bitmask(len(running), vocab)  # it allows every token
        for row, (_, grammar) in enumerate(running.values()):
            if grammar:
                grammar.fill_next_token_bitmask(masks, row)
        step = requests.sample(batcher.logits(fresh), list(fresh), mask=masks.to(device), top=0)
        assert step.logprobs is not None

        finished = requests.finished.tolist()
        for request, token, logprob in zip(list(running), step.tokens.tolist(), step.logprobs.tolist(), strict=True):
            number, grammar = running[request]
            is_text = finished[request.slot] not in (lk.Finish.END_TOKEN, lk.Finish.NO_TOKEN)
            text, fresh[request.slot] = request.stops.feed(spellings[token] if is_text else b""), [token]
            if finished[request.slot] or request.stops.stopped:
                text += request.stops.flush()
                requests.remove(request)
                batcher.forget(request.slot)
                del running[request], fresh[request.slot]
            elif grammar:
                grammar.accept_token(token)
            yield number, text, logprob


if __name__ == "__main__":
    for number, text, logprob in serve("cuda" if torch.cuda.is_available() else "cpu"):
        print(f"{logprob:7.2f}  {' ' * 18 * number}{text!r}", flush=True)  # a column for each chat
