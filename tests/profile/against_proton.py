"""usage: against_proton.py LLMKIT_VIEW PROFILE...

Checks that llmkit-view gives each number that Proton's viewer gives. Needs `pip install triton llnl-hatchet`.
"""

import csv
import io
import math
import subprocess
import sys

from triton.profiler import viewer

RATES = [f"{prefix}{work}/s" for prefix in ("", "g", "t") for work in ("byte", "flop", "flop8", "flop16", "flop32")]
TIMES = [f"{time}/{unit}" for time in ("time", "avg_time", "cpu_time") for unit in ("s", "ms", "us", "ns")]
METRICS = ["time", "count", "bytes", "calls", "time/%", "bytes/%", "util", *TIMES, *RATES]


def from_proton(profile, metric):
    """By path. Empty if it cannot give the metric."""
    try:
        frames, (column,) = viewer.parse([metric], profile)
    except (AssertionError, KeyError, RuntimeError, ValueError):
        return {}
    values = {tuple(step.frame["name"] for step in node.path()): v for node, v in frames.dataframe[column].items()}
    return {path: value for path, value in values.items() if math.isfinite(value)}


def from_llmkit(program, profile, metric):
    text = subprocess.run([program, "--csv", "-", "-m", metric, profile], capture_output=True, text=True).stdout
    paths, values = {"": ()}, {}
    for index, parent, _, name, value in list(csv.reader(io.StringIO(text)))[1:]:
        paths[index] = (*paths[parent], name)
        values[paths[index]] = float(value or "nan")
    return values


def main(program, *profiles):
    failed = False
    for profile in profiles:
        # Scopes around others are averaged over their own runs, which Proton does not know.
        scopes = from_proton(profile, "calls")
        outer = {path[:-1] for path in scopes}
        agreed = 0
        for metric in METRICS:
            ours = from_llmkit(program, profile, metric)
            for path, theirs in from_proton(profile, metric).items():
                if math.isclose(ours.get(path, math.nan), theirs, rel_tol=1e-9):
                    agreed += 1
                elif not (metric.startswith("avg_") and path in outer):
                    print(f"{profile}: {metric} of {path[-1]} is {ours.get(path)}, but {theirs} in Proton")
                    failed = True
        print(f"{profile}: {agreed} numbers agree")
        failed |= agreed == 0
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
