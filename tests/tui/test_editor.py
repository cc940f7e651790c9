from gradlab.course.catalogue import find_lesson
from gradlab.course.sitting import Sitting
from gradlab.course.workbook import workbook_for
from gradlab.tui.app import GradlabApp
from gradlab.tui.lesson import LessonScreen
from tests.tui.driving import in_event_loop, shown, until


@in_event_loop
async def test_editing_in_the_ui_is_checked_and_never_loses_another_editors_save():
    lesson = find_lesson("fan-out")
    sitting, path = Sitting(lesson), workbook_for(lesson)
    sitting.turn_to(6)
    app = GradlabApp(screen := LessonScreen(sitting, "off"))
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("e", "up", "up", "home", "right", "right", "right", "+", "ctrl+q")
        await until(pilot, lambda: app.screen is screen and "is right on" in shown(app))
        await pilot.press("e", "enter", "#")
        path.write_text("# from another editor")
        await pilot.press("escape")
    assert path.read_text() == "# from another editor"
    assert path.with_stem("fan_out_2").read_text().endswith("dw\n    #\n")
