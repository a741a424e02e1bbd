"""llmkit inside `generate`, on a small model with random weights."""

import llmkit_torch as lk
import transformers
from llmkit_torch.transformers import LogitsProcessor, generate
from support import Case, needs_gpu

END = 2
GREEDY_SETTINGS = [
    {},
    {"repetition_penalty": 1.3},
    {"no_repeat_ngram_size": 1},
    {"sequence_bias": [[[7], 2.0], [[7, 9], 6.0]]},
    {"sequence_bias": [[[7], 9.0], [[9], 8.0]], "bad_words_ids": [[7, 7]], "begin_suppress_tokens": [7]},
    {"sequence_bias": [[[END], 50.0]], "min_new_tokens": 4, "suppress_tokens": list(range(10, 40))},
    {"sequence_bias": [[[END], 50.0]], "min_length": 7},
    {"forced_eos_token_id": END},
]


class Generate(Case):
    def setUp(self):
        super().setUp()
        transformers.logging.set_verbosity_error()
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.LlamaConfig(vocab_size=50, initializer_range=0.5, pad_token_id=0, **sizes)
        self.model = transformers.LlamaForCausalLM(config).to(self.device).eval()
        self.prompt = self.tensor([[3, 4, 5], [9, 8, 7]])

    def test_greedy_text_is_that_of_transformers(self):
        texts = set()
        for settings in GREEDY_SETTINGS:
            with self.subTest(settings):
                self.model.generation_config = transformers.GenerationConfig(
                    eos_token_id=END, pad_token_id=0, **settings
                )
                theirs = self.model.generate(self.prompt, max_new_tokens=16)
                self.assert_same(generate(self.model, self.prompt, max_new_tokens=16), theirs)
                texts.add(str(theirs.tolist()))
        self.assertEqual(len(texts), len(GREEDY_SETTINGS), "a setting changes nothing here, and so is not tested")

    def test_it_draws_from_what_the_models_settings_leave(self):
        self.model.generation_config.update(do_sample=True, temperature=2.0, top_k=9)
        prompts, options = self.prompt[:1].expand(3000, 3), {"max_new_tokens": 1, "top_p": 0.8}
        theirs = self.model.generate(prompts[:1], output_scores=True, return_dict_in_generate=True, **options)
        shares = generate(self.model, prompts, seed=1, **options)[:, -1].bincount(minlength=50) / 3000
        self.assert_same(shares > 0, theirs.scores[0][0].isfinite())
        self.assertLess((shares - theirs.scores[0][0].softmax(0)).abs().max(), 0.04)  # four deviations

    def test_the_seed_fixes_the_text(self):
        def text(seed):
            chain = "dry(1, $past) | min_tokens(9, [2], $past) | temperature(2)"
            return generate(self.model, self.prompt, chain=chain, seed=seed, max_new_tokens=9).tolist()

        self.assertEqual(text(1), text(1))
        self.assertNotEqual(text(1), text(2))
        self.assertNotEqual(text(None), text(None))

    def test_bans_and_minimum_lengths_hold_with_a_chain(self):
        for settings in (each for each in GREEDY_SETTINGS if "repetition_penalty" not in each):
            with self.subTest(settings):
                config = transformers.GenerationConfig(eos_token_id=END, pad_token_id=0)
                self.model.generation_config, options = config, {"chain": "top_k(1)", "max_new_tokens": 16}
                theirs = self.model.generate(self.prompt, max_new_tokens=16, **settings)
                self.assert_same(generate(self.model, self.prompt, **options, **settings), theirs)
                config.update(**settings)
                self.assert_same(generate(self.model, self.prompt, **options), theirs)

    def test_ordinary_arguments(self):
        for options in ({"sequence_bias": {(7,): 99.0}}, {"eos_token_id": self.tensor(list(range(50)))}):
            theirs = self.model.generate(self.prompt, max_new_tokens=4, **options)
            self.assert_same(generate(self.model, inputs=self.prompt, max_new_tokens=4, **options), theirs)
        for options in ({"do_sample": True, "temperature": 9.0}, {"chain": "temperature(9)"}):
            options |= {"seed": 1, "max_new_tokens": 4}
            repeated = generate(self.model, self.prompt.repeat_interleave(3, 0), **options)
            self.assert_same(generate(self.model, self.prompt, num_return_sequences=3, **options), repeated)

    def test_what_it_cannot_do_is_refused(self):
        with self.raises(ValueError, "the chain replaces repetition_penalty, do_sample=False"):
            generate(self.model, self.prompt, chain="", repetition_penalty=1.3, do_sample=False, top_k=0)
        with self.raises(ValueError, "num_beams"):
            generate(self.model, self.prompt, num_beams=2)
        with self.raises(ValueError, "the chain left no token at position 3"):
            generate(self.model, self.prompt, chain="above(1e9)")

    def test_the_logits_processor(self):
        processor = LogitsProcessor(lk.Chain("repetition_penalty($r, $past)"), r=1.3)
        ours = self.model.generate(self.prompt, max_new_tokens=16, logits_processor=[processor])
        self.assert_same(ours, self.model.generate(self.prompt, max_new_tokens=16, repetition_penalty=1.3))


@needs_gpu
class GenerateOnGpu(Generate):
    device = "cuda"
