"""All that is open: a stack of screens, of which the last is in front.

A shell sends each event to `update`, carries out the effects, and paints `Session.draw`.
"""

from dataclasses import dataclass, replace

from gradlab.control import screen
from gradlab.control.messages import Action, Effect
from gradlab.control.prompt import PromptState
from gradlab.control.screen import Screen
from gradlab.errors import GradlabError
from gradlab.trace.symbols import Notation
from gradlab.views.drawing.canvas import Canvas


@dataclass(frozen=True)
class Session:
    screens: tuple[Screen, ...]
    colours: str = "dark"
    notation: Notation = "code"

    @property
    def front(self) -> Screen:
        return self.screens[-1]

    @property
    def backdrop(self) -> Screen:
        """The screen that fills the window. A prompt covers only its last rows."""
        return next(each for each in self.screens[::-1] if not isinstance(each, PromptState))

    @property
    def is_moving(self) -> bool:
        return any(each.is_moving for each in self.screens)

    def draw(self) -> Canvas:
        if self.front is self.backdrop:
            return self.front.draw()
        canvas = self.backdrop.draw().cropped(0, 0, *self.front.size)
        prompt = self.front.draw()
        canvas.paste(0, canvas.height - prompt.height, prompt)
        return canvas


def update(session: Session, action: Action) -> tuple[Session, list[Effect]]:
    match action.name, action.arguments:
        case "key", [name]:
            meant = session.front.action_for(name)
            return update(session, meant) if meant else (session, [])
        case "click", [x, y]:
            click = session.draw().click_at(x, y)
            if not click:
                return session, []
            return update(session, Action("pick", click.kind, *click.target))
        case "colours", []:
            return replace(session, colours="light" if session.colours == "dark" else "dark"), []
        case "swap_notation", []:
            notation: Notation = "math" if session.notation == "code" else "code"
            return _tell_all(replace(session, notation=notation), Action("notation", notation)), []
        case "resize" | "tick", _:
            return _tell_all(session, action), []
        case "start", []:
            session = _tell_all(session, Action("notation", session.notation))
    return _hand_down(session, action)


def _tell_all(session: Session, action: Action) -> Session:
    screens = [screen.update(each, action)[0] for each in session.screens]
    return replace(session, screens=tuple(screens))


def _hand_down(session: Session, action: Action) -> tuple[Session, list[Effect]]:
    """To the first screen from the front that handles it, so news reaches one that is covered.

    News for a screen that has since closed is dropped.
    """
    takers = [at for at, each in enumerate(session.screens) if each.handles(action)]
    if not takers:
        return session, []
    screens = list(session.screens)
    screens[takers[-1]], asked = screen.update(screens[takers[-1]], action)
    session = replace(session, screens=tuple(screens))
    effects = []
    for effect in asked:
        if effect.name == "open":
            session, further = _open(session, *effect.arguments)
        elif effect.name == "close":
            session, further = _close(session, *effect.arguments)
        elif effect.name == "go_on":
            is_covered = takers[-1] < len(session.screens) - 1
            session, further = (session, []) if is_covered else update(session, *effect.arguments)
        else:
            further = [effect]
        effects += further
    return session, effects


def _open(session: Session, new: Screen) -> tuple[Session, list[Effect]]:
    screens = (*session.screens, replace(new, size=session.front.size))
    return update(replace(session, screens=screens), Action("start"))


def _close(session: Session, then: Action | None) -> tuple[Session, list[Effect]]:
    """A prompt stays open if what was typed into it is refused."""
    if len(session.screens) == 1:
        return session, [Effect("quit")]
    rest = replace(session, screens=session.screens[:-1])
    try:
        return update(rest, then) if then else (rest, [])
    except GradlabError as error:
        if not isinstance(session.front, PromptState):
            raise
        return update(session, Action("refused", str(error)))
