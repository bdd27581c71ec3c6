"""Whether an audit or a fix goes on from its folder's replies, or asks afresh."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from listbias.errors import InputError
from listbias.harness.design.experiment import Experiment
from listbias.harness.design.grid import Grid
from listbias.harness.running import collect, console, spending
from listbias.harness.running.session import Session
from listbias.runs import earlier, folder, status


@dataclass(frozen=True)
class Destination:
    """The folder of an audit or a fix, and where its replies come from."""

    run: Path
    session: Session
    replay: Path | None
    reuse: bool  # the user's word that the saved replies still come from this model

    def saved(self, command: str, experiment: Experiment) -> Path | None:
        """The folder, if it holds replies to go on from."""
        if self.replay:
            collect.check_recording(self.replay, self.run)
        if not (holds := earlier.command(self.run)):
            return None
        if holds != command:
            raise InputError(f"{self.run} was made by `listbias {holds}`. Give another --out.")
        may_have_changed = experiment.models[0].is_function or earlier.finished(self.run)
        return None if may_have_changed and not self.reuse else self.run

    def begin(self, work: Sequence[spending.Work], at_most: bool) -> None:
        """Show the plan, and then move away any replies that the `work` does not go on from."""
        grid, afresh = work[0].grid, work[0].run is None and earlier.command(self.run)
        if not self.replay:
            spending.confirm(work, self.session, at_most)
        if afresh and not self.replay:  # so that a missing key leaves the folder as it is
            collect.connect(grid, grid.counts(), self.session, None)
        if afresh:
            kept = earlier.set_aside(self.run)
            if self.session.progress:
                console.say(f"Asking afresh. The earlier replies are now in {kept}.")

    def collect(self, grid: Grid, part: str = "") -> None:
        """Into the folder, or into the run of this name within it."""
        run, replay = self.run / part, self.replay and self.replay / part
        related = [other for other in folder.runs_within(self.run) if other != run]
        collect.collect(
            grid, run, self.session, replay, reuse=self.reuse, confirmed=True, related=related
        )


@contextmanager
def scratch_folder(usual: Path) -> Iterator[Path]:
    """A new temporary folder for a function's answers. If it raises, they move to `usual`."""
    scratch = Path(tempfile.mkdtemp(prefix="listbias-"))
    try:
        yield scratch
    except BaseException as error:
        runs = folder.runs_within(scratch)
        if answers := sum(status.calls_so_far(run, ["step"]).height for run in runs):
            kept = scratch
            with suppress(OSError, InputError):  # they stay where they are
                if earlier.command(usual):
                    earlier.set_aside(usual)
                kept = shutil.copytree(scratch, usual, dirs_exist_ok=True)
                shutil.rmtree(scratch)
            error.add_note(
                f"listbias kept the function's {answers:,} answers. If they still hold, go on "
                f"from them with out={str(kept)!r}, reuse=True."
            )
        else:
            shutil.rmtree(scratch)
        raise
