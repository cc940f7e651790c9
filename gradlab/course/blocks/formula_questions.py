"""A question that wants a formula for a gradient. The engine judges it, and not the lesson."""

from collections.abc import Sequence
from typing import NamedTuple

from gradlab.course.blocks.answers import UnreadableError
from gradlab.course.blocks.program import Program
from gradlab.course.catalogue import course_paths
from gradlab.course.format.faults import LessonError, blaming
from gradlab.course.format.fields import Fields
from gradlab.doctor.formula_answers.judge import Verdict, judge
from gradlab.doctor.formula_answers.target import Target
from gradlab.errors import GradlabError, InvalidValueError
from gradlab.wording import listed


class AskedFormula(NamedTuple):
    """`stated` is the lesson's right formula, and then its wrong ones."""

    program: Program
    wrt: str
    using: Sequence[str] | None
    stated: Sequence[str]

    @property
    def names(self) -> str:
        """Those that an answer may use, as Markdown."""
        vocabulary = Target(self.program.trace, self.wrt, self.using).vocabulary
        return listed([f"`{name}`" for name in vocabulary.names], most=30)

    @property
    def first_shown(self) -> int:
        """The first step that shows a rule for this gradient."""
        steps = self.program.steps
        shares = steps.shares_of(self.program.numbers[self.wrt])
        firsts = (steps.step_of(steps.trace.shares[at]) for at in shares)
        return min(firsts, default=steps.backward_start)

    def verdict_on(self, text: str, mistakes: Sequence[str]) -> Verdict:
        return judge(self.program.trace, self.wrt, text, using=self.using, mistakes=mistakes)

    def judge(self, text: str) -> Verdict:
        try:
            return self.verdict_on(text, self.stated[1:])
        except GradlabError as error:
            raise UnreadableError(" ".join(str(error).splitlines())) from None


def asked_formula(fields: Fields, program: Program) -> AskedFormula:
    """Proving takes a while, so for the course's own lessons it is left to `gradlab check`."""
    asked = fields.need("formula")
    right = fields.need("right")
    if len(fields.each("right")) > 1 or fields.each("about", "choice", "slips"):
        problem = "A formula takes one `right:` line, and no about, choice or slips."
        raise LessonError(fields.place, problem)
    wrt = asked.sentence[1:]
    if asked.sentence[0] != "d" or program.numbers.get(wrt) not in program.trace.gradients:
        names = [name for name, x in program.numbers.items() if x in program.trace.gradients]
        choices = listed([f"d{name}" for name in names], "or", most=30)
        raise LessonError(asked.place, f"formula names a gradient, which here is {choices}.")
    wrongs = fields.each("wrong")
    stated = [right.sentence, *(" ".join(field.halves()[0].split()) for field in wrongs)]
    using = fields.sentence("using").replace(",", " ").split() or None
    formula = AskedFormula(program, wrt, using, [text.strip("`") for text in stated])
    if fields.place.path not in course_paths():
        prove(formula, fields)
    return formula


def prove(formula: AskedFormula, fields: Fields) -> None:
    """That each formula which the lesson states is right, or wrong, as it says."""
    right = fields.need("right")
    for field, text in zip([right, *fields.each("wrong")], formula.stated, strict=True):
        with blaming(field.place):
            verdict = formula.verdict_on(text, () if field is right else [text])
            if field is right and not verdict.is_right:
                raise InvalidValueError(f"This is not d{formula.wrt}. {verdict.remark}".strip())
            if field is not right and verdict.is_right:
                raise InvalidValueError("This wrong answer equals the right one.")
