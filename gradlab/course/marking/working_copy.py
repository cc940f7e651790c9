"""A copy of a student's files under their own names, where their code may write what it likes."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gradlab.course.marking.archives import LARGEST_FILE
from gradlab.course.marking.files import code_name
from gradlab.course.marking.students import Student, Upload

_QUOTED_FILE = re.compile(r"""['"]([^'"\n]{1,200}\.\w{1,8})['"]""")


class WorkingCopy:
    """`path` is the copy of the file that is graded, and `search_path` is where its helpers are."""

    def __init__(self, student: Student, graded: Upload, folder: Path) -> None:
        folder = folder.resolve()
        original = graded.entry.path
        self.path = (folder / graded.place).with_name(code_name(graded.entry.name))
        above = [each for each in self.path.parents if each.is_relative_to(folder)]
        self.search_path = [*above, original.parent.resolve()]
        self._quoted = [*map(Path, _QUOTED_FILE.findall(graded.entry.text))]
        self._originals = dict(self._data([Path(), original.parent]))
        # Of two uploads with one name, the later is the one that is imported.
        for upload in sorted(student.uploads, key=lambda each: each.version):
            if not upload.entry.problem:
                self._originals[folder / upload.place] = upload.entry.path
        self._originals[self.path] = original
        for copy, source in self._originals.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)

    def _data(self, folders: list[Path]) -> Iterator[tuple[Path, Path]]:
        """Files that the code names, and that it would have found had it not been copied."""
        for place in self._quoted:
            if not place.anchor and ".." not in place.parts:
                for source in (folder / place for folder in folders):
                    with suppress(OSError, ValueError):
                        if source.is_file() and source.stat().st_size <= LARGEST_FILE:
                            yield self.path.parent / place, source

    def originals_used(self, opened: Iterable[Path]) -> set[Path]:
        """Those of the modules that were `opened`, and of the files that the code names."""
        names = {each.name for each in self._quoted}
        copies = [self.path, *opened, *(each for each in self._originals if each.name in names)]
        return {self._originals.get(each, each).resolve() for each in copies}
