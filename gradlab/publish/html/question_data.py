"""A lesson's question, as plain data for client/answers.js."""

from collections.abc import Callable
from html import escape
from typing import Any

import numpy as np

from gradlab.course.blocks.answers import Answer
from gradlab.course.blocks.questions import CLOSE, Question
from gradlab.views.json_text import plain_values
from gradlab.views.typeset.markdown import MARKDOWN


def _cells(answer: Answer) -> Any:
    return None if answer is None else plain_values(np.array(answer, float))


def question_data(
    question: Question, inline: Callable[[str], str] = MARKDOWN.renderInline
) -> dict[str, Any]:
    return {
        "kind": question.kind,
        "right": _cells(question.right),
        "written": question.write(question.right),
        "counts": question.counts,
        "shape": question.shape,
        "posed": [[each.value, each.operands] for each in question.posed],
        "stated": question.formula.stated if question.formula else [],
        "wrongs": [[_cells(each.answer), inline(each.feedback)] for each in question.wrongs],
        "options": [
            [inline(text) if question.kind == "choice" else text, escape(why)]
            for text, why in question.options
        ],
        "close": CLOSE,
        "miscounted": question.miscounted,
    }
