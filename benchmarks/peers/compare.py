"""Times llmkit beside FlashInfer, vLLM, SGLang and PyTorch: in one process, on the same tensors and by one method."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import results

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
MOST_ROWS, LEAST_WIDTH, MOST_WIDTH = 1024, 64, 262_144


def _batches(text: str) -> list[int]:
    if not all(part.strip().isdecimal() and 1 <= int(part) <= MOST_ROWS for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"'{text}' is not a list of numbers from 1 to {MOST_ROWS}")
    return [int(part) for part in text.split(",")]


def _peer(text: str) -> str:
    for peer in results.PEERS:
        if peer.lower() == text.lower():
            return peer
    raise argparse.ArgumentTypeError(f"'{text}' is none of {', '.join(results.PEERS)}")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=[""], metavar="TEXT", help="the cases whose 'suite: name' contains a text")
    add("--rows", type=_batches, default=[], metavar="A,B", help="the batches, in place of the usual ones")
    add("--without", nargs="+", default=[], type=_peer, metavar="PEER", help="peers to leave out")
    add("--in-step", action="store_true", help="time each call in a decode step, and not back to back")
    add("--logits", type=Path, default=ROOT / "examples/demo/data/gpt2_logits.npy", help="real rows, as a .npy file")
    add("--results", type=Path, default=Path("results"), metavar="FOLDER", help="where to save the CSV file")
    add("--library", type=Path, default=ROOT / "build/benchmarks/libllmkit-peers.so", help="what calls.cu compiled to")
    return parser.parse_args()


def _read_logits(path: Path) -> "NDArray[np.float32]":
    import numpy as np

    with path.open("rb") as file:
        try:
            rows = np.atleast_2d(np.lib.format.read_array(file))
        except (ValueError, MemoryError) as error:
            raise ValueError(f"{path} is no .npy file of numbers: {str(error).splitlines()[0]}") from None
    if rows.dtype.kind != "f" or rows.ndim != 2 or len(rows) == 0 or not LEAST_WIDTH <= rows.shape[1] <= MOST_WIDTH:
        raise ValueError(
            f"{path} must hold rows of {LEAST_WIDTH} to {MOST_WIDTH} floats, not {rows.shape} {rows.dtype}"
        )
    if not (abs(rows.astype(np.float64)) <= np.finfo(np.float32).max).all():
        raise ValueError(f"{path} has a score that is not a finite float32, on which the libraries differ")
    return rows.astype(np.float32, order="C")


def _compare(options: argparse.Namespace) -> None:
    import torch  # it and the peers take seconds to import, which --help and bad options need not wait for

    if not torch.cuda.is_available():
        raise ValueError("PyTorch finds no GPU")
    if not options.library.is_file():
        raise ValueError(f"{options.library} is missing; `make peers` builds it")
    real_logits = _read_logits(options.logits)

    import contest
    import ours
    import peer
    import routing_cases
    import sampling_cases
    import selection_cases

    torch.set_default_device("cuda")
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
    torch.manual_seed(1)
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit  # one for each shape
    llmkit = ours.Llmkit(options.library)
    omissions = contest.Omissions()
    peers = peer.installed((name for name in results.PEERS if name not in options.without), omissions)
    every_case = (
        sampling_cases.cases(llmkit, peers, torch.tensor(real_logits), options.rows)
        + routing_cases.cases(llmkit, peers, options.rows)
        + selection_cases.cases(llmkit, peers, options.rows)
    )
    texts = [text.lower() for text in options.only]
    cases = [case for case in every_case if any(text in case.title.lower() for text in texts)]
    if not cases:
        raise ValueError(f"no case matches; there are: {'; '.join(case.title for case in every_case)}")

    method = contest.in_step(llmkit) if options.in_step else contest.back_to_back

    def measured() -> Iterator[results.Result]:
        for number, case in enumerate(cases, 1):
            print(f"[{number}/{len(cases)}] {case.name}", file=sys.stderr)
            yield from contest.run(case, llmkit, omissions, method)

    device = torch.cuda.get_device_name()
    times: list[results.Result] = []
    with results.new_file(options.results, device + " in step" * options.in_step) as file:
        try:
            times.extend(results.saved(measured(), file))
        finally:
            if times:  # a run that stops still shows the cells that it finished
                beside = ", ".join(each.title for each in peers) or "no peer"
                how = "in a decode step" if options.in_step else "back to back"
                print(f"Microseconds a call on an {device}, {how}, beside {beside}.")
                print(f"{results.tables(times)}\n\n{results.losses(times)}\n\nEvery path's time is in {file.name}.")
    if omissions.disagreements:
        raise ValueError(f"a peer disagreed with llmkit in {omissions.disagreements} of the checks, as named above")


def main() -> None:
    try:
        _compare(_options())
    except ModuleNotFoundError as error:
        sys.exit(f"compare.py: {error}; try `pip install -r {Path(__file__).with_name('requirements.txt')}`")
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"compare.py: {error}")


if __name__ == "__main__":
    main()
