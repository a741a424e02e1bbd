"""The readers of a model's folder."""

import json

import llmkit_torch as lk
import torch
from safetensors.torch import load_file
from support import ROOT, Case, needs_gpu

FOLDER = ROOT / "examples/tiny_model"


class Models(Case):
    def test_the_sampler(self):
        config = lk.read_generation_config(FOLDER)
        self.assertEqual((config.temperature, config.end_tokens, config.stop_strings), (0.7, [2, 5], ["User:"]))
        with self.raises(ValueError, "forced_eos_token_id"):
            config.sampler()
        config.unhonoured_keys, config.min_length, config.suppress_tokens = [], 3, [7]
        logits, past = self.random(1, 99), lk.History(self.tensor([[4, 6]]), prompt_lengths=2)
        text = "repetition_penalty(1.1, $past) | ban([2, 5, 7]) | temperature(0.7) | top_k(50) | top_p(0.9)"
        self.assert_same(lk.apply(logits, config.sampler(self.device)(past)), lk.apply(logits, text, past=past))

    def test_the_router(self):
        config, gate = lk.read_router_config(str(FOLDER)), self.random(5, 8)
        self.assertEqual((config.model_type, config.experts, config.k, config.layers), ("deepseek_v3", 8, 2, 1))
        router = lk.ModelRouter(config, FOLDER, 0, self.device)
        name, saved = next(item for item in load_file(FOLDER / "model.safetensors").items() if "correction" in item[0])
        self.assertEqual(
            (name, config.factor_tensor, config.table_tensor), (f"model.layers.0.{config.bias_tensor}", "", "")
        )
        self.assert_same(lk.read_tensor(FOLDER, name), saved.float())
        text = "sigmoid() | choose_by(bias($b) | top_groups(4, 2) | top_k(2)) | normalize() | scale(1.5)"
        self.assert_same(lk.route(gate, router(), 2), lk.route(gate, text, 2, b=saved.to(self.device)))
        with self.raises(ValueError, "nothing is bound to 'correction'"):
            lk.route(gate, config.chain(), 2)

    def test_a_hash_layer(self):
        settings = {"model_type": "deepseek_v4", "n_routed_experts": 8, "num_experts_per_tok": 2}
        chain = lk.parse_router_config(json.dumps(settings)).chain_by_table(self.tensor([[6, 3]]), self.tensor([0]))
        self.assert_same(lk.route(self.random(1, 8), chain, 2).ids, self.tensor([[6, 3]], torch.int32))

    def test_what_cannot_be_read(self):
        with self.raises(OSError, "nowhere"):
            lk.read_generation_config(FOLDER / "nowhere")
        with self.raises(OSError, "top_k"):
            lk.parse_generation_config('{"top_k": "many"}')
        with self.raises(ValueError, "layer is 1"):
            lk.ModelRouter(lk.read_router_config(FOLDER), FOLDER, 1)


@needs_gpu
class ModelsOnGpu(Models):
    device = "cuda"
