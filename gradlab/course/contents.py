"""The list of lessons: its parts, what each lesson needs, and how far the learner has got."""

import itertools
from collections.abc import Sequence

from gradlab.course.format.lesson import Lesson
from gradlab.course.mastery import Mastery
from gradlab.course.progress import Record
from gradlab.course.review import due_in
from gradlab.views.drawing.canvas import Canvas, Click, Hotspot, Size, window
from gradlab.views.drawing.text import Parts, padded, width_of
from gradlab.views.panes.bars import put_keys

THREAD = "What is reused going forward is summed going back."
_STANDING = len("page 10 of 20")
_BAR = 8


def standing(lesson: Lesson, record: Record) -> str:
    if record.done:
        return "✓ done"
    return f"page {record.page + 1} of {len(lesson.pages)}" if record.opened else ""


def mastered(lesson: Lesson, record: Record) -> str:
    mastery = Mastery.of(lesson, record)
    return f"{mastery.mastered}/{mastery.tasks}" if record.opened else ""


def needed_by(lesson: Lesson, lessons: Sequence[Lesson]) -> list[int]:
    """Their places in the list."""
    return [at for at, each in enumerate(lessons) if each.name in lesson.needs]


def needs(lesson: Lesson, lessons: Sequence[Lesson]) -> str:
    return ",".join(str(lessons[at].number) for at in needed_by(lesson, lessons))


def in_parts(lessons: Sequence[Lesson]) -> list[str | int]:
    """The name of each part, and then the places of its lessons."""
    rows: list[str | int] = []
    for part, places in itertools.groupby(range(len(lessons)), lambda at: lessons[at].part):
        rows += [part] if part else []
        rows += places
    return rows


def next_up(records: Sequence[Record]) -> int:
    """The lesson that was open last or, if that is done, the first after it that is not."""
    latest = max(range(len(records)), key=lambda at: (records[at].opened, -at))
    onwards = [*range(latest, len(records)), *range(latest)]
    return next((at for at in onwards if not records[at].done), latest)


def draw_contents(
    lessons: Sequence[Lesson], records: Sequence[Record], chosen: int, notice: str, size: Size
) -> Canvas:
    width, height = size
    canvas = Canvas(width, height)
    done = f"{sum(record.done for record in records)} of {len(lessons)} done"
    canvas.put_parts(2, 0, [("gradlab", "strong"), (f" · {THREAD}", "quiet")])
    canvas.put(width - len(done) - 2, 0, f" {done}", "quiet")
    about = _about(lessons, records, chosen) if height > 11 else []
    canvas.frame(0, 1, width, height - 2 - len(about), "Lessons", "strong")
    _draw_list(canvas, lessons, records, chosen, max(height - 5 - len(about), 1))
    canvas.put_rows(2, height - 1 - len(about), about)
    verb = "resume" if records[chosen].opened and not records[chosen].done else "start"
    keys = [("Enter", f"{verb} lesson {chosen + 1}", 0), ("↑ ↓", "choose", 2)]
    if due := len(due_in(lessons, records)):
        keys.append(("r", f"review {due}", 1))
    put_keys(canvas, [*keys, ("x", "sandbox", 3), ("?", "help", 4), ("q", "quit", 1)], notice)
    return canvas


def _draw_list(
    canvas: Canvas, lessons: Sequence[Lesson], records: Sequence[Record], chosen: int, room: int
) -> None:
    has_bars = canvas.width >= 96
    widths = [
        max(width_of(lesson.title) for lesson in lessons) + 7,
        max(len(needs(lesson, lessons)) for lesson in lessons) + 2,
        len("Mastered  ") + (_BAR if has_bars else 0),
        _STANDING,
    ]
    if sum(widths) + 3 > canvas.width:  # The rows below the list tell these of the chosen lesson.
        widths[1:3] = [0, 0]
    left = max((canvas.width - sum(widths)) // 2, 1)

    def put(y: int, cells: Parts) -> None:
        pairs = zip(cells, widths, strict=False)
        canvas.put_parts(left, y, [(padded(text, wide), role) for (text, role), wide in pairs])

    put(2, [("", "quiet"), (" Needs", "quiet"), ("Mastered", "quiet")])
    rows = in_parts(lessons)
    shown = window(len(rows), room, rows.index(chosen))
    for y, row in enumerate(rows[shown.start : shown.stop], 3):
        if isinstance(row, str):
            canvas.put(left + 1, y, row, "strong")
            continue
        lesson, record = lessons[row], records[row]
        title = f"{'▶' if row == chosen else ' '}{lesson.number:>3}  {lesson.title}"
        score = f"{mastered(lesson, record):>5} {_bar(lesson, record) if has_bars else ''}"
        cells = [
            (title, "value.lit" if row == chosen else "text"),
            (f" {needs(lesson, lessons)}", "quiet"),
            (score, "gradient"),
            (standing(lesson, record), "gradient" if record.done else "quiet"),
        ]
        put(y, cells)
        canvas.hotspots.append(Hotspot(0, y, canvas.width, Click("row", (row,))))
    if shown.start:
        canvas.put(canvas.width - 2, 3, "▲", "strong")
    if shown.stop < len(rows):
        canvas.put(canvas.width - 2, 2 + len(shown), "▼", "strong")


def _bar(lesson: Lesson, record: Record) -> str:
    """It is full only when every task is mastered."""
    if not record.opened:
        return ""
    mastery = Mastery.of(lesson, record)
    filled = _BAR * mastery.mastered // max(mastery.tasks, 1)
    return "━" * filled + "┄" * (_BAR - filled)


def mastery_told(lesson: Lesson, record: Record) -> str:
    if not record.opened:
        return ""
    mastery = Mastery.of(lesson, record)
    told = f"Mastered {mastery.mastered} of {mastery.tasks}"
    return told + (f", and {len(mastery.due)} to review." if mastery.due else ".")


def _about(lessons: Sequence[Lesson], records: Sequence[Record], chosen: int) -> list[Parts]:
    lesson = lessons[chosen]
    told = mastery_told(lesson, records[chosen])
    row = [(told, "quiet")] if told else []
    needed = needed_by(lesson, lessons)
    if undone := [lessons[at] for at in needed if not records[at].done]:
        first = ", ".join(f"{each.number} {each.name}" for each in undone)
        row.append((f"{' ' if row else ''}Do first: {first}.", "strong"))
    return [[(lesson.summary, "text")], row]
