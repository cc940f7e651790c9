"""The doctor's findings, as rows for a screen or for text."""

from collections.abc import Sequence

from gradlab.doctor.findings import Finding
from gradlab.views.drawing.canvas import Canvas, Click, Hotspot
from gradlab.views.drawing.text import Parts, cut, width_of, wrap
from gradlab.views.panes.bars import put_keys
from gradlab.wording import counted

HEALTHY = "The doctor finds none of the mistakes that it knows."
_TO_EDIT = ("wrong-backward", "no-update", "shape-mismatch")


def place_of(finding: Finding) -> str:
    place = [] if finding.file in ("", "expression") else [finding.file]
    if finding.line:
        place.append(f"line {finding.line}")
    if finding.pass_number > 1:
        place.append(f"pass {finding.pass_number:,}")
    return ", ".join(place)


def finding_rows(finding: Finding, width: int, is_chosen: bool = False) -> list[Parts]:
    role = "alarm.lit" if is_chosen else "alarm"
    rows: list[Parts] = [[(finding.code, role), (f"  {place_of(finding)}", "quiet")]]
    if finding.code in _TO_EDIT and finding.file and finding.source:
        where = f"{finding.file}:{finding.line}  "  # As an editor or a terminal can open it.
        source = cut(finding.source, max(width - width_of(where), 1))
        rows = [rows[0][:1], [(where, "quiet"), (source, "value")]]
    elif finding.source:
        rows.append([(f"    {cut(finding.source, width - 4)}", "value")])
    rows += [[(f"  {line}", "text")] for line in wrap(finding.message, width - 2)]
    return rows + _fix_rows(finding.fix, width)


def _fix_rows(fix: str, width: int) -> list[Parts]:
    """A statement to paste gets a row of its own, where it fits."""
    start, _, rest = fix.partition(" `")
    code, _, outcome = rest.rpartition("`. ")
    if start != "Write" or not 0 < width_of(code) <= width - 4:
        return [[(f"  {line}", "strong")] for line in wrap(f"Fix: {fix}", width - 2)]
    rows: list[Parts] = [[("  Fix: write", "strong")], [(f"    {code}", "value")]]
    return rows + [[(f"  {line}", "strong")] for line in wrap(outcome, width - 2)]


def draw_findings(
    findings: Sequence[Finding], note: str, chosen: int, width: int, height: int
) -> Canvas:
    canvas = Canvas(width, height)
    page = Canvas(width - 4, height - 3)
    title = f"The doctor · {counted(len(findings), 'finding')}"
    canvas.frame(0, 0, width, height - 1, title, "strong")
    blocks = [finding_rows(each, page.width, at == chosen) for at, each in enumerate(findings)]
    for text in filter(None, [note] if findings else [HEALTHY, note]):
        blocks.append([[(line, "text")] for line in wrap(text, page.width)])
    y = min(page.height - sum(len(block) + 1 for block in blocks[: chosen + 1]), 0) if chosen else 0
    for at, block in enumerate(blocks):
        for row in block:
            page.put_parts(0, y, row)
            if at < len(findings):
                page.hotspots.append(Hotspot(0, y, page.width, Click("row", (at,))))
            y += 1
        y += 1
    canvas.paste(2, 1, page)
    keys = [("↑ ↓", "finding", 2), ("Enter", "go to its step", 1)] if findings else []
    put_keys(canvas, [*keys, ("Esc", "back", 0)])
    return canvas
