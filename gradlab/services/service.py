"""What services share, and how an effect reaches the one that carries it out."""

from collections.abc import Callable, Iterable

from gradlab.control.messages import Action, Effect
from gradlab.errors import GradlabError

# These wait for another process, so a shell runs them in a thread. A later one replaces an earlier.
SLOW_EFFECTS = ("check", "fetch_pass", "hear_script", "run_script")
# These keep Python itself busy, and cannot be stopped. Each runs to its end beside any others.
LONG_EFFECTS = ("analyse",)


class Service:
    """A method `do_NAME` carries out the effect NAME, and gives its outcome if it has one."""

    seconds_between_looks = 0.25
    is_watching = False  # Whether there is anything to `look` at.

    def look(self) -> Action | None:
        """What has happened since the last look."""
        return None

    def stop(self) -> None:
        """End its processes, which also frees a thread that is waiting for one."""


def carry_out(effect: Effect, doers: Iterable[object]) -> Action | None:
    """If the effect NAME fails, its outcome is the action NAME_failed."""
    name = f"do_{effect.name}"
    doer = next(each for each in doers if hasattr(each, name))
    do: Callable[..., Action | None] = getattr(doer, name)
    try:
        return do(*effect.arguments)
    except GradlabError as error:
        return Action(f"{effect.name}_failed", str(error))
