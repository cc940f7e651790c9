"""What the course says and how it judges. A test runs this file here, and in a browser's Python."""

import json

from gradlab.course.blocks.exercises import exercises_of, solved_code
from gradlab.course.catalogue import course
from gradlab.course.grader.grading import grade
from gradlab.course.pages import work_out
from gradlab.course.replies import reply_to
from gradlab.course.workbook import workbook_for


def said_on(page):
    """Its text, and the reply to the right answer and to each that is known to be wrong."""
    worked = work_out(page)
    said = [worked.text]
    if question := worked.question:
        said += [question.prompt, *question.hints]
        for answer in [question.right, *(wrong.answer for wrong in question.wrongs)]:
            typed = question.write(answer).removeprefix("choice ")
            verdict = question.judge(typed)
            reply = reply_to(question, verdict, 0)
            said.append(f"{typed}: {verdict.is_right} {reply.lead} {reply.text}")
    return said


def pages():
    said = {f"{x.name}: {page.heading}": said_on(page) for x in course() for page in x.pages}
    return json.dumps(said)


def exercises():
    """For each, whether its starter passes, and whether its solution does."""
    passes = {}
    for lesson in (each for each in course() if exercises_of(each)):
        own, path = exercises_of(lesson), workbook_for(lesson)
        starters = [grade(each, path, seed=0).passed for each in own]
        path.write_text(f"import numpy as np\n{solved_code(own)}\n", encoding="utf-8")
        for each, starter in zip(own, starters, strict=True):
            passes[f"{lesson.name}: {each.name}"] = [starter, grade(each, path, seed=0).passed]
    return json.dumps(passes)
