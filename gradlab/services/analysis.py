"""Carrying out an analysis that is too slow to be done between two keys."""

from gradlab.control.analyses import Analysis
from gradlab.control.messages import Action
from gradlab.services.service import Service
from gradlab.trace.data import TraceData


class AnalysisService(Service):
    """Every shell has one, since any screen may open a stepper."""

    def do_analyse(self, analysis: Analysis, trace: TraceData) -> Action:
        return Action("analysed", analysis, trace, analysis.result_for(trace))
