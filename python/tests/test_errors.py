"""A bad argument raises an exception that names it."""

import llmkit_torch as lk
import torch
from support import Case, needs_gpu


class Errors(Case):
    def refuses(self, error: type[Exception], message: str, chain: str = "", **arguments: object) -> None:
        """Of `sample`, on three rows."""
        logits = arguments.pop("logits", self.zeros(3, 10))
        with self.subTest(message), self.raises(error, message):
            lk.sample(logits, chain, **{"seed": 0, "step": 0, **arguments})

    def test_logits(self) -> None:
        self.refuses(ValueError, "logits has shape [10]; it must have [rows, width]", logits=self.zeros(10))
        self.refuses(ValueError, "logits has shape [3, 0]", logits=self.zeros(3, 0))
        self.refuses(TypeError, "logits has dtype float64", logits=self.zeros(3, 10).double())
        self.refuses(TypeError, "logits must be a dense tensor", logits=self.zeros(3, 10).to_sparse())
        self.refuses(TypeError, "logits must be a tensor, not list", logits=[[1.0]])

    def test_noise_and_live_rows(self) -> None:
        self.refuses(TypeError, "seed has dtype float32; it must have int32 or int64", seed=self.zeros(3))
        self.refuses(TypeError, "seed must be an integer or a tensor, not NoneType", seed=None)
        self.refuses(ValueError, "step has shape [4]; it must have [] or [3]", step=self.zeros(4).long())
        self.refuses(ValueError, "live_rows has shape [3]; it must have []", live_rows=self.zeros(3).long())

    def test_parameters(self) -> None:
        chain = "temperature($heat)"
        for size in (2, 4):
            self.refuses(ValueError, f"heat has shape [{size}]; it must have [] or [3]", chain, heat=self.zeros(size))
        self.refuses(TypeError, "heat has dtype bool", chain, heat=self.zeros(3).bool())
        self.refuses(TypeError, "heat must be a number or a tensor, not str", chain, heat="0.8")
        self.refuses(ValueError, "temperature is -1", chain, heat=-1)
        self.refuses(TypeError, "k must be an integer or a tensor, not float", "top_k($k)", k=0.9)
        self.refuses(TypeError, "ids must be a tensor, or be written in the chain's text", "ban($ids)", ids=[1])
        self.refuses(ValueError, "heat has shape [3, 1, 1]", chain, heat=self.zeros(3, 1, 1))
        self.refuses(ValueError, "must be on one device", chain, heat=self.zeros(3).to("meta"))
        self.refuses(ValueError, "heat.slots has shape [2]", chain, heat=lk.Slotted(self.zeros(5), self.zeros(2).int()))
        self.refuses(TypeError, "heat.slots has dtype float32", chain, heat=lk.Slotted(self.zeros(5), self.zeros(3)))
        self.refuses(TypeError, "heat.slots must be a tensor", chain, heat=lk.Slotted(self.zeros(3), [0, 1, 2]))

    def test_histories(self) -> None:
        chain, tokens = "dry(1, $past)", self.zeros(3, 5).long()
        self.refuses(ValueError, "past has shape [2, 5]; it must have a row for each", chain, past=tokens[:2])
        self.refuses(ValueError, "past.tokens has shape [5]", chain, past=lk.History(tokens[0], slots=tokens[:, 0]))
        self.refuses(TypeError, "past.tokens has dtype float32", chain, past=lk.History(tokens.float()))
        self.refuses(
            ValueError, "past.lengths has shape [5]; it must have [] or [3]", chain, past=lk.History(tokens, tokens[0])
        )

    def test_states(self) -> None:
        chain, state = "mirostat(5, 0.1, $mu)", self.zeros(3, 2)
        self.refuses(ValueError, "mu.values has shape [3]", chain, mu=lk.MirostatState(self.zeros(3)))
        self.refuses(ValueError, "mu.values has shape [2, 2]", chain, mu=lk.MirostatState(state[:2]))
        self.refuses(TypeError, "mu.values has dtype float16", chain, mu=lk.MirostatState(state.half()))
        self.refuses(ValueError, "mu.values must be contiguous", chain, mu=lk.MirostatState(self.zeros(2, 3).T))
        self.refuses(TypeError, "mu must be a MirostatState, not AdaptivePState", chain, mu=lk.AdaptivePState(state))

    def test_text(self) -> None:
        self.refuses(ValueError, "there is no built-in stage 'topp'; the nearest is top_p", "topp(0.9)")
        self.refuses(ValueError, "temperature is -1", "temperature(-1)")
        self.refuses(ValueError, "nothing is bound to 't'", "temperature($t)")
        self.refuses(ValueError, "expected a name after '$'", "temperature($")
        self.refuses(TypeError, "live_row is not used", live_row=self.tensor(1))

    def test_the_other_operations(self) -> None:
        scores, ids = self.zeros(3, 10), self.zeros(3).long()
        calls = [
            (ValueError, "tokens has shape [2]", lambda: lk.score_tokens(scores, "", ids[:2])),
            (TypeError, "tokens has dtype float32", lambda: lk.score_tokens(scores, "", ids.float())),
            (ValueError, "must be on one device", lambda: lk.score_tokens(scores, "", ids.to("meta"))),
            (ValueError, "top is 1025; it must be 0 to 1024", lambda: lk.score_tokens(scores, "", ids, top=1025)),
            (ValueError, "k is 0", lambda: lk.route(scores, "", 0)),
            (ValueError, "there are only 10 experts", lambda: lk.route(scores, "", 11)),
            (ValueError, "shared is -1", lambda: lk.route(scores, "", 2, shared=-1)),
            (TypeError, "scores has dtype int32", lambda: lk.select(scores.int(), "", 2)),
            (ValueError, "capacity is -1", lambda: lk.select(scores, "", -1)),
            (ValueError, "lengths has shape [2]", lambda: lk.select(scores, "", 2, lengths=ids[:2])),
            (ValueError, "page_size is 0", lambda: lk.select(scores, "", 2, pages=ids[:, None])),
            (ValueError, "page_size is 4, but there are no pages", lambda: lk.select(scores, "", 2, page_size=4)),
            (ValueError, "pages has shape [2, 1]", lambda: lk.select(scores, "", 2, pages=ids[:2, None], page_size=4)),
            (ValueError, "no windows", lambda: lk.select(lk.Pooled(scores), "", 2, lengths=3)),
            (ValueError, "by is 'sum'", lambda: lk.select(lk.Pooled(scores, "sum"), "", 2)),
            (ValueError, "there is no form 'masks'", lambda: lk.select_indices(scores, "", 2, ["masks"])),
            (ValueError, "it must have 3 of width 10", lambda: lk.apply(scores, "", out=self.zeros(3, 9))),
            (ValueError, "out must have contiguous rows", lambda: lk.apply(scores, "", out=self.zeros(10, 3).T)),
            (ValueError, "experts is 0", lambda: lk.group_by_expert(ids[:, None], 0)),
            (ValueError, "block is 0", lambda: lk.group_in_blocks(ids[:, None], 4, 0)),
            (TypeError, "state must be a DecodeState", lambda: lk.advance(ids, (scores, ids))),
            (TypeError, "chain must be a str, not int", lambda: lk.apply(scores, 5)),
        ]
        for error, message, call in calls:
            with self.subTest(message), self.raises(error, message):
                call()

    def test_a_gradient_is_refused_and_not_dropped(self) -> None:
        weights = lk.route(self.random(3, 8).requires_grad_(), "top_k(2) | softmax()", 2).weights
        with self.raises(RuntimeError, "derivative for llmkit::route is not implemented"):
            weights.sum().backward()


@needs_gpu
class ErrorsOnGpu(Errors):
    device = "cuda"

    def test_a_tensor_left_on_the_cpu(self) -> None:
        self.refuses(ValueError, "heat is on cpu, but logits is on cuda:0", "temperature($heat)", heat=torch.ones(3))
