"""A learner's files: their progress, and the workbook that holds their exercises."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from gradlab.control.messages import Action
from gradlab.course.blocks.exercises import Exercise
from gradlab.course.format.lesson import Lesson
from gradlab.course.grader.grading import grade
from gradlab.course.progress import Change, Progress
from gradlab.course.scripts import ScriptListener
from gradlab.course.workbook import workbook_for
from gradlab.services.service import Service
from gradlab.system.disk import stamp


class CourseService(Service):
    """It watches the workbook while one is open."""

    _workbook: Path
    _stamp: object

    def __init__(self) -> None:
        self._progress: dict[Lesson, Progress] = {}
        self._listener = ScriptListener()

    def look(self) -> Action | None:
        if stamp(self._workbook) in (None, self._stamp):
            return None
        self._stamp = stamp(self._workbook)
        return Action("workbook_saved")

    def do_read_records(self, lessons: Sequence[Lesson]) -> Action:
        progress = [Progress(lesson) for lesson in lessons]
        problem = next((each.problem for each in progress if each.problem), "")
        return Action("records", [each.record for each in progress], problem)

    def do_read_progress(self, lesson: Lesson) -> Action:
        self._progress[lesson] = progress = Progress(lesson)
        return Action("progress_read", progress.record)

    def do_save_progress(self, lesson: Lesson, change: Change) -> Action:
        self._progress[lesson] = progress = self._progress.get(lesson) or Progress(lesson)
        progress.save(change)
        return Action("progress_saved", progress.record, progress.problem)

    def do_draw_seed(self) -> Action:
        return Action("seed", secrets.randbits(32))

    def do_open_workbook(self, lesson: Lesson) -> Action:
        self._workbook = workbook_for(lesson)
        self._stamp = stamp(self._workbook)
        self.is_watching = True
        return Action("workbook_opened", self._workbook)

    def do_close_workbook(self) -> None:
        self.is_watching = False

    def do_hear_script(self, code: str, with_doctor: bool) -> Action:
        return Action("script_heard", self._listener.hear(code), with_doctor)

    def stop(self) -> None:
        self._listener.stop()

    def do_check(self, exercise: Exercise, path: Path) -> Action:
        self._stamp = stamp(path)
        return Action("checked", exercise, grade(exercise, path))
