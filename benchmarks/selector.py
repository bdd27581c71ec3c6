"""What a decision costs with a warm `Selector`, and with `select`, which starts from cold.

The endpoint has a process of its own, so the CPU time is the client's alone. It always picks the
same item, so each vote is settled by its first three calls.
"""

import time
from collections.abc import Callable
from statistics import median

from loopback import endpoint

import listbias

ITEMS = [f"tool{i}" for i in range(8)]
LATENCY = 0.05  # seconds


def timed(decide: Callable[[], object], times: int) -> tuple[float, float]:
    """A decision's mean CPU seconds and median wall seconds, after a few to warm up."""
    walls = []
    for turn in range(-3, times):
        if not turn:
            cpu = time.process_time()
        start = time.perf_counter()
        decide()
        walls.append(time.perf_counter() - start)
    return (time.process_time() - cpu) / times, median(walls[3:])


def main() -> None:
    with endpoint(LATENCY, steady=True) as url:
        model = {"id": "openai/m", "base_url": f"{url}/v1"}
        with (
            listbias.Selector(model=model, remedy=None) as single,
            listbias.Selector(model=model, remedy="vote") as voting,
        ):
            found = {
                "`Selector`, no remedy": timed(lambda: single.select(ITEMS), 50),
                "`Selector`, `vote`": timed(lambda: voting.select(ITEMS), 50),
                "`select`, `vote`": timed(lambda: listbias.select(ITEMS, model=model), 15),
            }
    round_trip = found["`Selector`, no remedy"][1]
    print("| decision | CPU, ms | round trips |\n|---|---|---|")
    for name, (cpu, wall) in found.items():
        print(f"| {name} | {1000 * cpu:.1f} | {wall / round_trip:.2f} |")


if __name__ == "__main__":
    main()
