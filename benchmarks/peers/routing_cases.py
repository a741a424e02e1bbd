"""The contests of DeepSeek-V3's router."""

import functools
from collections.abc import Callable, Sequence

from agreement import require_same_routes
from contest import Case, Contest, Path
from ours import EXPERTS, Llmkit, Shape
from peer import Peer
from results import LLMKIT
from torch import Tensor

TOKENS = (1, 128, 1024, 4096, 16384)


def _contest(llmkit: Llmkit, peers: Sequence[Peer], tokens: int) -> Contest:
    bias = llmkit.rows(Shape.FLAT, 1 << 30, 1, EXPERTS)[0] / 100

    def check(logits: Tensor) -> Callable[[Path], None]:
        return lambda path: require_same_routes(llmkit.route(logits, bias), path.call(logits, 0))

    return Contest(
        input_at=lambda index: llmkit.rows(Shape.FLAT, index * tokens, tokens, EXPERTS),
        paths=[
            Path(LLMKIT, "route", lambda logits, _: llmkit.route(logits, bias)),
            *(path for peer in peers for path in peer.routers(bias)),
        ],
        check=check,
    )


def cases(llmkit: Llmkit, peers: Sequence[Peer], batches: Sequence[int]) -> list[Case]:
    columns: dict[str, Callable[[], Contest]] = {
        f"{tokens} token{'s' * (tokens > 1)}": functools.partial(_contest, llmkit, peers, tokens)
        for tokens in batches or TOKENS
    }
    return [Case("routing", "DeepSeek-V3", columns)]
