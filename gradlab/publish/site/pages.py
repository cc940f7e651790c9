"""A site's pages. Each holds its first view as plain HTML, and names only relative addresses."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from gradlab.control.lesson import LessonState
from gradlab.course.format.lesson import Lesson
from gradlab.publish.site.bundle import place_of
from gradlab.web.document import document
from gradlab.web.html import Look, attribute, lines, tag, text
from gradlab.web.screens import view_of

_POLICY = (
    "default-src 'none'; script-src 'self' blob: 'wasm-unsafe-eval'; worker-src data: blob:; "
    "connect-src 'self' {remote}; style-src 'self' 'unsafe-inline'; img-src data:; "
    "font-src data:; base-uri 'none'; form-action 'none'"
)
_NO_SCRIPTS = "Python cannot start, and pages cannot be turned: JavaScript is off."


@dataclass(frozen=True)
class Pages:
    """`shared` names the style sheet and the scripts, and `python` says where its pieces are."""

    lessons: Sequence[Lesson]
    shared: Mapping[str, str]
    python: Mapping[str, Any]
    remote: str

    def front(self) -> str:
        data = {"kind": "contents", "lessons": [*map(place_of, self.lessons)], "onward": ""}
        view = lines(*(tag("p", _link(x.heading, file_of(x))) for x in self.lessons))
        return self._page("gradlab", "course", data, view)

    def lesson(self, lesson: Lesson) -> str:
        following = self.lessons[self.lessons.index(lesson) + 1 :][:1]
        onward = [_link(f"Next: {x.heading}", file_of(x), "button main") for x in following]
        data = {
            "kind": "lesson",
            "lessons": [place_of(lesson)],
            "onward": lines(_link("All lessons", "index.html"), *onward),
        }
        view = view_of(LessonState.of(lesson).turned_to(0), Look(is_live=False)).html
        return self._page(lesson.heading, "course", data, view, _link("Lessons", "index.html"))

    def _page(
        self, title: str, script: str, data: Mapping[str, Any], view: str, links: str = ""
    ) -> str:
        written = json.dumps({**self.python, **data}).replace("<", "\\u003c")
        trouble = [
            tag("p", id="alarm", class_="notice alarm", role="alert", hidden=True),
            tag("p", tag("span"), id="unsaved", class_="notice alarm", role="alert", hidden=True),
        ]
        body = lines(
            tag("p", tag("noscript", _NO_SCRIPTS), id="status", role="status"),
            tag("div", *trouble, id="trouble"),
            tag("button", "Stop", id="stop", type="button", hidden=True),
            tag("main", view, id="view"),
            tag("script", written, id="site", type="application/json"),
            tag("script", src=self.shared[script]),
        )
        return document(
            title,
            head=f'<link rel="stylesheet"{attribute("href", self.shared["style"])}>',
            body=body,
            policy=_POLICY.format(remote=self.remote),
            links=links,
        )


def file_of(lesson: Lesson) -> str:
    return f"{lesson.name}.html"


def _link(label: str, file: str, look: str = "button") -> str:
    return tag("a", text(label), href=quote(file, safe=""), class_=look)
