"""The contests of listing the k best of each row. The peers may list them in any order."""

import functools
from collections.abc import Callable, Sequence

from agreement import require_same_scores
from contest import Case, Contest, Path
from ours import Llmkit, Shape
from peer import Peer
from results import LLMKIT
from torch import Tensor

# Rows, width and k.
PROBLEMS = (
    (64, 64, 16),
    (1, 8192, 512),
    (8, 65536, 512),
    (1, 32768, 8192),
    (16, 32768, 8192),
    (1, 131072, 2048),
    (64, 32768, 2048),
    (64, 131072, 2048),
    (256, 131072, 2048),
)


def _contest(llmkit: Llmkit, peers: Sequence[Peer], rows: int, width: int, k: int) -> Contest:
    def check(scores: Tensor) -> Callable[[Path], None]:
        return lambda path: require_same_scores(scores, llmkit.select(scores, k), path.call(scores, 0))

    return Contest(
        input_at=lambda index: llmkit.rows(Shape.FLAT, index * rows, rows, width),
        paths=[
            Path(LLMKIT, "select", lambda scores, _: llmkit.select(scores, k)),
            *(path for peer in peers for path in peer.selectors(rows, width, k)),
        ],
        check=check,
    )


def cases(llmkit: Llmkit, peers: Sequence[Peer], batches: Sequence[int]) -> list[Case]:
    problems = [(rows, 131072, 2048) for rows in batches] or PROBLEMS
    columns: dict[str, Callable[[], Contest]] = {
        ", ".join(map(str, problem)): functools.partial(_contest, llmkit, peers, *problem) for problem in problems
    }
    return [Case("selection", "top-k", columns)]
