"""`Requests` and `SamplingParams`."""

import dataclasses
import math
import random

import llmkit_torch as lk
import numpy as np
import torch
from support import Case, needs_gpu

VOCAB = 40
TEXT = [1, 2, 3, 4, 1, 2, 3, 5, 30, 1, 2]

# Settings, and the chain that they stand for.
SETTINGS = [
    ({"allowed_token_ids": [3, 4, 8]}, "allow([3, 4, 8])"),
    ({"logit_bias": {"7": 2.5, "9": -100}}, "logit_bias([7, 9], [2.5, -100])"),
    ({"min_tokens": 5, "stop_token_ids": [6]}, "ban([0, 6])"),
    ({"repetition_penalty": 1.5}, "repetition_penalty(1.5, $past)"),
    ({"frequency_penalty": 0.5}, "frequency_penalty(0.5, $past, skip_prompt=true)"),
    ({"presence_penalty": -1}, "presence_penalty(-1, $past, skip_prompt=true)"),
    (
        {"dry_multiplier": 2, "dry_base": 3, "dry_allowed_length": 1, "dry_last_n": 8, "dry_breakers": [[5, 30]]},
        "dry(2, $past, 3, 1, 8, [5, 30], [2])",
    ),
    ({"no_repeat_ngram_size": 3}, "no_repeat_ngram(3, $past)"),
    ({"bad_words_token_ids": [[2, 9], [4, 8], [11]]}, "ban([9, 11])"),
    ({"thinking_token_budget": 1}, "allow([31])"),
    (
        {"temperature": 0.5, "top_p": 0.8, "top_k": 9, "min_p": 0.01},
        "temperature(0.5), min_p(0.01), top_k(9), top_p(0.8)",
    ),
    ({"dynamic_temperature_delta": 0.5, "dynamic_temperature_exponent": 2}, "dynamic_temperature(1, 0.5, 2)"),
    ({"top_n_sigma": 1}, "top_n_sigma(1)"),
    ({"typical_p": 0.5}, "typical(0.5)"),
    ({"epsilon_cutoff": 0.02}, "epsilon_cutoff(0.02)"),
    ({"eta_cutoff": 0.02}, "eta_cutoff(0.02)"),
    ({"xtc_probability": 1, "xtc_threshold": 0.02, "xtc_protected_ids": [4]}, "xtc(0.02, 1, [4])"),
    ({"mirostat_tau": 2.5, "mirostat_eta": 0.5}, "epsilon_cutoff(0.03125)"),
    ({"adaptive_p_target": 0.1, "adaptive_p_decay": 0.5}, "adaptive_p(0.1, 0.5, $state)"),
    (
        {"top_k": 5, "chain": "scale(-1) | repetition_penalty(2, $past)"},
        "top_k(5), scale(-1), repetition_penalty(2, $past)",
    ),
]


class Requests(Case):
    def requests(self, count=3):
        return lk.Requests(count, 32, VOCAB, end_tokens=0, thinking_markers=([30], [31]), device=self.device)

    def forcing(self, *tokens):
        return 100 * torch.eye(VOCAB, device=self.device)[list(tokens)]

    def test_each_setting_is_its_stage(self):
        logits, slots = self.random(1, VOCAB), self.tensor([1])
        bindings = {
            "past": lk.History(self.tensor([TEXT]), prompt_lengths=8),
            "state": lk.AdaptivePState(self.zeros(1, 2)),
        }
        for settings, text in SETTINGS:
            with self.subTest(text):
                requests = self.requests()
                requests.add([])
                requests.add(TEXT[:8], generated=TEXT[8:], **settings)
                expected = lk.apply(logits, text, step=0, **{name: bindings[name] for name in lk.Chain(text).names})
                self.assertFalse(torch.equal(expected, logits))
                self.assert_near(lk.apply(logits, requests.chain(slots), step=0), expected)
        names = [field.name for field in dataclasses.fields(lk.SamplingParams)]
        tried = {name for settings, _ in SETTINGS for name in settings}
        self.assertEqual(set(names[: names.index("seed")]) - tried, set())

    def test_a_request_gets_the_tokens_that_it_gets_alone(self):
        chance, requests = random.Random(0), self.requests()
        waiting, running, seen = [settings for settings, _ in SETTINGS], [], {}
        while waiting or running:
            while waiting and not requests.is_full:
                running.append(requests.add(TEXT, max_tokens=chance.randint(1, 9), **waiting.pop()))
            chance.shuffle(running)
            logits = self.random(len(running), VOCAB)
            step = requests.sample(logits, [request.slot for request in running])
            for request, row, token in zip(list(running), logits, step.tokens.tolist(), strict=True):
                seen.setdefault(request, []).append((row, token))
                if requests.finished[request.slot]:
                    requests.remove(request)
                    running.remove(request)
        self.assertEqual(len(seen), len(SETTINGS))
        for request, steps in seen.items():
            alone = self.requests(1)
            alone.add(TEXT, request.params, seed=request.seed)
            tokens = [alone.sample(row[None], [0]).tokens.item() for row, _ in steps]
            self.assertEqual(tokens, [token for _, token in steps], request.params)

    def test_mirostat_learns_and_starts_again_in_a_slot_that_is_reused(self):
        requests, logits, slots = self.requests(), self.random(3, VOCAB), self.tensor([-1, -1, 0])
        for _ in range(2):
            request = requests.add([1], mirostat_tau=3, mirostat_eta=1, ignore_eos=True, seed=1)
            state = lk.MirostatState(self.zeros(1, 2))
            for step in range(1, 9):
                alone = lk.sample(logits[2:], "mirostat(3, 1, $mu)", seed=self.tensor([1]), step=step, mu=state)
                self.assert_same(requests.sample(logits, slots).tokens[2:], alone.tokens)
            self.assert_same(requests._states[0, :1], state.values)
            requests.remove(request)

    def test_a_request_without_a_seed_gets_a_fresh_one(self):
        requests = self.requests(4)
        seeds = [requests.add([1], ignore_eos=True, seed=seed).seed for seed in (None, -1, 2**64 - 1, 2**64 - 1)]
        for _ in range(12):
            requests.sample(self.zeros(4, VOCAB), range(4))
        texts = [tuple(text) for text in requests.tokens.tolist()]
        self.assertEqual((len(set(seeds)), len(set(texts)), texts[2]), (3, 3, texts[3]))

    def test_how_requests_end(self):
        requests = self.requests(5)
        for settings in ({}, {"ignore_eos": True}, {"stop_token_ids": [4]}, {"max_completion_tokens": 1}, {}):
            requests.add([1], **settings)
        mask = self.tensor([[True] * VOCAB] * 4 + [[False] * VOCAB])
        step = requests.sample(self.forcing(0, 0, 4, 5, 5), range(5), mask=mask)
        self.assertEqual(step.tokens.tolist(), [0, 0, 4, 5, lk.DEAD_TOKEN])
        names = [lk.Finish(reason).name for reason in requests.finished.tolist()]
        self.assertEqual(names, ["END_TOKEN", "NONE", "END_TOKEN", "LENGTH", "NO_TOKEN"])

    def test_log_probabilities_are_the_models_own(self):
        requests, logits = self.requests(), self.random(1, VOCAB)
        requests.add([1], temperature=0, ignore_eos=True)
        self.assert_near(requests.sample(logits, [0], top=3).top_logprobs, logits.log_softmax(1).topk(3).values)
        self.assertEqual(requests.sample(logits, [0], top=2, raw=False).top_logprobs.tolist(), [[0, -math.inf]])

    def test_its_parts_serve_a_verifier(self):
        logits, slots = self.random(1, 4, VOCAB), self.tensor([0])
        plain, ahead = self.requests(), self.requests()
        for requests in (plain, ahead):
            requests.add([1], seed=3, frequency_penalty=5, top_k=4, ignore_eos=True)
        drafts = torch.stack([plain.sample(position, slots).tokens for position in logits.unbind(1)], 1)[:, :3]
        lk.verify_by_matching(logits, ahead.chain(slots), drafts, ahead.state(slots), seed=ahead.seed(slots))
        self.assert_same((ahead.tokens, ahead.lengths), (plain.tokens, plain.lengths))

    def test_stages_that_share_the_history_fit_together(self):
        requests = lk.Requests(1, 4096, VOCAB, max_ids=0, device=self.device)
        penalties = dict.fromkeys(
            ("repetition_penalty", "frequency_penalty", "presence_penalty", "dry_multiplier"), 1.1
        )
        requests.add(TEXT * 372, **penalties)
        self.assertEqual(requests.sample(self.random(1, VOCAB), [0]).status.tolist(), [0])

    def test_max_ids_fit_beside_the_history_and_the_end_tokens(self):
        requests = lk.Requests(1, 8, VOCAB, end_tokens=0, max_ids=30, device=self.device)
        requests.add([1], logit_bias=dict.fromkeys(range(30), 1), repetition_penalty=1.1, min_tokens=2)
        self.assertEqual(requests.sample(self.forcing(7), [0]).tokens.tolist(), [7])

    def test_numpys_integers_and_none(self):
        self.assertEqual(lk.SamplingParams(top_k=None, stop=None), lk.SamplingParams())
        for end in (None, np.int64(0)):
            requests, four = lk.Requests(1, 8, VOCAB, end_tokens=end, device=self.device), np.int64(4)
            requests.add([four], logit_bias={four: 200}, stop_token_ids=[four])
            self.assertEqual(requests.sample(self.forcing(7), [np.int64(0)]).tokens.tolist(), [4])
            self.assertEqual(requests.finished.tolist(), [lk.Finish.END_TOKEN])

    def test_a_request_that_had_ended_resumes_as_finished(self):
        requests = self.requests()
        requests.add([1], generated=[4, 0])
        requests.add([1], generated=[4, 0], ignore_eos=True)
        requests.add([1, 0])
        requests.sample(self.forcing(5, 5, 5), range(3))
        self.assertEqual((requests.finished.tolist(), requests.lengths.tolist()), ([1, 0, 0], [3, 4, 3]))

    def test_logits_of_one_position(self):
        requests = self.requests()
        requests.add([1])
        self.assertEqual(requests.sample(self.forcing(7)[:, None], [0]).tokens.tolist(), [[7]])
        self.assertEqual(requests.tokens[0, :3].tolist(), [1, 7, 0])

    def test_a_bad_step_changes_nothing(self):
        requests, logits = self.requests(), self.random(1, VOCAB)
        requests.add([1], mirostat_tau=3)
        for message, source, slots, mask in (
            ("have 41 ids, but the vocab of this Requests is 40", self.random(1, 41), [0], None),
            ("have 39 ids", self.random(1, 39), [0], None),
            ("2 positions", self.random(1, 2, VOCAB), [0, -1], None),
            ("slot 1 has no request", logits, [1], None),
            ("a slot is 3", logits, [3], None),
            ("a slot is -2", logits, [-2], None),
            ("pack_mask", logits, [0], (logits > 0).int()),
        ):
            with self.subTest(message), self.raises(ValueError, message):
                requests.sample(source, slots, mask=mask)
        self.assertEqual((requests.lengths.tolist(), requests._states.any().item()), ([1, -1, -1], False))

    def test_a_masked_step_compiles(self):
        requests = self.requests()
        requests.add([1])
        step = torch.compile(requests.sample, fullgraph=True, backend="eager")
        mask = lk.pack_mask(self.forcing(9) > 0)
        self.assertEqual(step(self.forcing(7), self.tensor([0]), mask=mask).tokens.tolist(), [9])

    def test_a_bad_request_changes_nothing(self):
        requests = lk.Requests(1, 8, VOCAB, max_ids=4, max_stop_tokens=2, device=self.device)
        for error, message, prompt, settings in (
            (ValueError, "the prompt's length is 8; it must be 0 to 7", [1] * 8, {}),
            (ValueError, "prompt has the id 40", [40], {}),
            (TypeError, "prompt must hold integers, not str", "Hello", {}),
            (TypeError, "temprature", [1], {"temprature": 1}),
            (ValueError, "temperature is -1", [1], {"temperature": -1}),
            (TypeError, "top_p must be a number or a tensor, not str", [1], {"top_p": "0.9"}),
            (ValueError, "max_tokens is 0", [1], {"max_tokens": 0}),
            (TypeError, "max_tokens must be an integer", [1], {"max_tokens": 2.5}),
            (TypeError, "seed must be an integer", [1], {"seed": "7"}),
            (ValueError, "logit_bias has the id 99", [1], {"logit_bias": {99: 1}}),
            (ValueError, "allowed_token_ids is empty", [1], {"allowed_token_ids": []}),
            (ValueError, "max_stop_tokens is 2", [1], {"stop_token_ids": [1, 2, 3]}),
            (ValueError, "max_ids is 4", [1], {"logit_bias": dict.fromkeys(range(15), 1)}),
            (ValueError, "top_p is 1.5", [1], {"top_p": 1.5}),
            (ValueError, "min_p is 2", [1], {"min_p": 2}),
            (ValueError, "logit_bias has NaN", [1], {"logit_bias": {3: math.nan}}),
            (TypeError, "logit_bias must hold integers, not float", [1], {"logit_bias": {3.7: 1}}),
            (TypeError, "logit_bias must hold integers, not str", [1], {"logit_bias": {"a": 1}}),
            (TypeError, "logit_bias must have a number", [1], {"logit_bias": {3: "x"}}),
            (TypeError, "logit_bias must map", [1], {"logit_bias": [[3, 1]]}),
            (TypeError, "stop_token_ids must be a list", [1], {"stop_token_ids": 3}),
            (TypeError, "each entry of bad_words_token_ids must be a list", [1], {"bad_words_token_ids": [3]}),
            (ValueError, "bad_words_token_ids has an empty entry", [1], {"bad_words_token_ids": [[]]}),
            (TypeError, "once for each completion", [1], {"n": 2}),
            (TypeError, "give `top`", [1], {"logprobs": 5}),
            (TypeError, "give bad_words_token_ids", [1], {"bad_words": ["a"]}),
            (ValueError, "thinking_markers", [1], {"thinking_token_budget": 5}),
            (ValueError, "nothing is bound to 'x'", [1], {"chain": "top_k($x)"}),
        ):
            with self.subTest(message), self.raises(error, message):
                requests.add(prompt, **settings)
        self.assertEqual((len(requests), requests.lengths.tolist()), (0, [-1]))
        request = requests.add([1], top_k=None)
        with self.raises(RuntimeError, "all 1 slots are taken"):
            requests.add([1])
        requests.remove(request)
        requests.add([2])
        with self.raises(ValueError, "was it removed before?"):
            requests.remove(request)


@needs_gpu
class RequestsOnGpu(Requests):
    device = "cuda"
