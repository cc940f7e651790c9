"""`--watch`: telling of each save of a script, and running it again."""

from gradlab.control.messages import Action
from gradlab.record.watching import Watcher
from gradlab.services.service import Service


class ScriptService(Service):
    is_watching = True

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def look(self) -> Action | None:
        if not self._watcher.has_changed():
            return None
        self.stop()
        return Action("script_saved")

    def stop(self) -> None:
        self._watcher.stop()

    def do_run_script(self) -> Action:
        return Action("script_ran", self._watcher.run())
