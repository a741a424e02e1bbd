#!/usr/bin/env python3
"""Compares llmkit's router with that of each mixture of experts in the installed Transformers.

    compare.py LLMKIT_CASES [MODEL_TYPE...]

For each type it saves a config and a layer's router tensors as Transformers does, and has llmkit read that folder. Both
then route the same random logits, llmkit on the CPU and on a GPU if there is one. A type that llmkit neither reads nor
refuses with a reason is a failure.
"""

import json
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from blocks import VOCAB, Block, Routes, block_of, layers_of, shared_modules
from models import (
    SHARED,
    Json,
    changed_settings,
    empty_model,
    is_published_alone,
    mixtures,
    usual_settings,
    without_defaults,
)
from safetensors.torch import save_file
from transformers import PreTrainedConfig
from transformers.core_model_loading import revert_weight_conversion

TOKENS = 48
TOLERANCE = 1e-5
NO_GPU = 77


class Llmkit:
    """Asks llmkit-cases, on each place that there is."""

    def __init__(self, program: str) -> None:
        probe = subprocess.run([program, "--on", "gpu"], input=b"", stderr=subprocess.DEVNULL, check=False)
        self.programs = {
            place: subprocess.Popen([program, "--on", place], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            for place in (["cpu"] if probe.returncode == NO_GPU else ["cpu", "gpu"])
        }

    def ask(self, folder: Path, config: Json, question: Json) -> Iterator[tuple[str, Json]]:
        (folder / "config.json").write_text(json.dumps(config))
        for place, program in self.programs.items():
            assert program.stdin is not None
            assert program.stdout is not None
            print(json.dumps({"op": "route", "folder": str(folder), **question}), file=program.stdin, flush=True)
            yield place, json.loads(program.stdout.readline())


@dataclass
class Case:
    question: Json
    routes: Routes
    facts: Json


def save_router_tensors(model: torch.nn.Module, folder: Path) -> list[str]:
    """Saves those that have memory, except weight matrices, and gives their names as checkpoints have them."""
    filled = {name: tensor for name, tensor in model.state_dict().items() if not tensor.is_meta}
    small = {name: tensor for name, tensor in filled.items() if not name.endswith("weight")}
    saved = revert_weight_conversion(model, small) if small else {}
    save_file({name: tensor.contiguous() for name, tensor in saved.items()}, folder / "model.safetensors")
    return list(saved)


def shared_count(layer: torch.nn.Module, config: PreTrainedConfig) -> int:
    if not shared_modules(layer):
        return int(block_of(layer) is layer)  # Gemma's dense MLP runs beside the experts
    return next((getattr(config, key) for key in SHARED if hasattr(config, key)), 1)


def cases_of(model: torch.nn.Module) -> list[Case]:
    """One for the first layer that has a router, and one for the last."""
    layers = layers_of(model)
    config = model.config.get_text_config()
    sparse = [index for index, layer in enumerate(layers) if block_of(layer)]
    cases = []
    for index in sorted({sparse[0], sparse[-1]}):
        layer = layers[index]
        facts = {
            "layers": len(layers),
            "dense_layers": [other for other in range(len(layers)) if other not in sparse],
            "shared_experts": shared_count(layer, config),
            "shared_have_gate": any(name.endswith("gate") for name in shared_modules(layer)),
        }
        for part in (layer, *(module for name, module in layer.named_modules() if name.endswith("vision_moe"))):
            block = Block(part, config.hidden_size)
            logits = 2 * torch.randn(TOKENS, block.width)
            ids = torch.randint(VOCAB, (TOKENS,))
            question = {
                "layer": index,
                "images": part is not layer,
                "logits": logits.tolist(),
                "token_ids": ids.tolist(),
            }
            cases.append(Case(question, block.route(logits, ids), {"experts": block.width, **facts}))
    return cases


def faults_in(answer: Json, case: Case) -> list[str]:
    if "error" in answer:
        return [answer["error"]]
    faults = [f"{key} is {answer[key]}, not {right}" for key, right in case.facts.items() if answer[key] != right]
    if case.routes.shared_weight not in (None, answer["shared_weight"]):
        faults.append(f"shared_weight is {answer['shared_weight']}, not {case.routes.shared_weight}")

    ids, weights = torch.tensor(answer["ids"]), torch.tensor(answer["weights"])
    skips = ids >= answer["experts"] - answer["skip_experts"]  # Transformers writes these as expert 0 with weight 0
    got, right = by_id(Routes(ids.masked_fill(skips, 0), weights.masked_fill(skips, 0))), by_id(case.routes)
    if not torch.equal(got.ids, right.ids):
        return [*faults, "the ids differ"]
    if not torch.allclose(got.weights, right.weights, rtol=TOLERANCE, atol=0):
        faults.append(f"a weight is off by {(got.weights - right.weights).abs().max():.2g}")
    return faults


def faults_in_names(endings: list[str], names: list[str]) -> list[str]:
    missing = [ending for ending in endings if ending and not any(name.endswith(f".{ending}") for name in names)]
    return [f"none of {names} ends in {ending}" for ending in missing]


def by_id(routes: Routes) -> Routes:
    order = (2 * routes.ids + (routes.weights != 0)).argsort()
    return Routes(routes.ids.gather(1, order), routes.weights.gather(1, order))


def faults_of(llmkit: Llmkit, model_type: str, default: PreTrainedConfig, folder: Path) -> Iterator[str]:
    usual = usual_settings(default)
    changed = changed_settings(usual, default.get_text_config().model_type)
    for variant, settings, written in (
        ("default", usual, without_defaults(usual, default.to_dict())),
        ("changed", changed, changed),
    ):
        torch.manual_seed(0)
        model = empty_model(model_type, settings)
        saved = json.loads(model.config.to_json_string())
        cases = cases_of(model)
        names = save_router_tensors(model, folder)
        for case in cases:
            for form, config in (("saved", saved), ("written", written)):
                for place, answer in llmkit.ask(folder, config, case.question):
                    where = f"{variant} settings as {form}, layer {case.question['layer']}, {place}"
                    yield from (f"{where}: {fault}" for fault in faults_in(answer, case))
        if is_published_alone(model_type):
            yield from faults_in_names(answer.get("tensors", []), names)


def main(program: str, *wanted: str) -> int:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    llmkit = Llmkit(program)
    found = mixtures()
    agreed = refused = failed = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for model_type in wanted or found:
            _, answer = next(llmkit.ask(folder, found[model_type].to_dict(), {}))
            _, _, reason = answer.get("error", "").partition(" cannot be read: ")
            try:
                faults = [] if reason else list(faults_of(llmkit, model_type, found[model_type], folder))
            except Exception:  # a new Transformers may break any step, and the other types still count
                faults = [traceback.format_exc()]
            if reason or faults:
                print(f"{model_type}: " + (f"refused: {reason}" if reason else f"FAILED: {faults[0]}"), flush=True)
            refused += bool(reason)
            failed += bool(faults)
            agreed += not reason and not faults
    places = " and ".join(llmkit.programs)
    print(
        f"Transformers {transformers.__version__}, {places}: {agreed} types agree, {refused} refused, {failed} failed"
    )
    return int(failed > 0 or agreed == 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
