import dataclasses
import math
import os
import sys

import numpy as np
import pytest

from gradlab.course.blocks.experiments import jobs_of
from gradlab.course.catalogue import find_lesson
from gradlab.doctor.diagnosis import findings_in
from gradlab.services.training import TrainingService
from gradlab.trace.steps import Steps
from gradlab.training.jobs import TRAIN_PY, Job
from gradlab.training.runs import Runs
from tests.support import step_document

START = """\
import random, numpy as np, gradlab as gl
w, dense = gl.variable([1.0, 2.0]), gl.nn.Dense(2, 1)
optimizer = gl.optim.SGD(0.05)
def loss():
    noise = random.random() + np.random.rand() + np.random.default_rng().random()
    miss = dense(w + gl.random_normal([1, 2])) - noise
    return gl.sum(miss * miss)
"""
AT_THE_TOP = """\
for step in range(12):
    with gl.Tape() as tape:
        value = loss()
    slope = tape.gradients(value, w)
    for part in range(2):
        w.assign(w - 0.01 * slope)
    if step % 6:
        continue
    print("step", step)
"""
IN_A_METHOD = """\
class Trainer:
    def fit(self, steps, *, rate=0.1):
        def step():
            next(steps)
            return optimizer.minimize(loss)
        try:
            while True:
                step()
        except StopIteration:
            return "done"
def main(count=12):
    print(Trainer().fit(iter(range(count))))
    return 1 / 0
main()
"""


def job(loop, label="run"):
    return Job(label, TRAIN_PY, START + loop, steps=12)


def all_about(jobs):
    with Runs(jobs) as runs:
        assert runs.wait(120)
        traces = [runs.open_pass(at, 5, with_others=True).trace for at in range(len(jobs))]
    histories = [dataclasses.astuple(each) for each in runs.histories]
    passes = [(step_document(Steps(each), None, "code"), findings_in(each)) for each in traces]
    spans = [[call.span and call.span[1:] for call in each.calls] for each in traces]
    return repr(histories), repr(passes), spans, sorted(runs.output)


def test_runs_in_turns_give_what_processes_give_and_leave_python_as_it_was(no_processes):
    lesson = jobs_of(find_lesson("your-own-engine").blocks("train")[0], 12)[1]
    jobs = [job(AT_THE_TOP, "top"), job(IN_A_METHOD, "method"), lesson]
    expected = all_about(jobs)
    no_processes()
    before = (sys.argv, [*sys.path], np.random.default_rng, os._exit, dict(os.environ))
    assert all_about(jobs) == expected
    assert (sys.argv, sys.path, np.random.default_rng, os._exit, os.environ) == before


@pytest.fixture
def service_for(no_processes, monkeypatch):
    """Each look is one turn of one run."""
    no_processes()
    monkeypatch.setattr("gradlab.training.runs.SLICE", 0)
    monkeypatch.setattr("gradlab.training.turns.SLICE", math.inf)
    return lambda *jobs, seconds=0: TrainingService(Runs(jobs, seconds))


def passes_after(service, looks):
    news = [service.look() for _ in range(looks)]
    return [len(each.losses) for each in [*filter(None, news)][-1].arguments[0]]


def test_runs_grow_side_by_side_and_keep_to_a_pause_and_a_pace(service_for):
    service = service_for(job(AT_THE_TOP), job(IN_A_METHOD))
    assert passes_after(service, 6) == [3, 3]
    service.do_pause_runs(True)
    assert passes_after(service, 6) == [3, 3]
    service.do_hurry_runs()
    assert passes_after(service, 2) == [4, 4]
    service.stop()
    assert passes_after(service_for(job(AT_THE_TOP), seconds=1e6), 6) == [0]


def test_a_new_rate_is_that_runs_alone_and_a_pass_after_it_is_reached_in_slices(service_for):
    service = service_for(job(IN_A_METHOD), job(IN_A_METHOD))
    passes_after(service, 6)
    service.do_set_rate(0, 0.01)
    while (action := service.look()).name == "news":
        changed, same = action.arguments[0]
    assert (changed.rates, changed.rate, same.rate) == ({4: 0.01}, 0.01, 0.05)
    assert changed.losses[:4] == same.losses[:4]
    assert changed.losses[4] != same.losses[4]
    assert service.do_fetch_pass(0, 9, False) is None
    while (action := service.look()) is None:
        assert service.is_watching
    trace, is_same, _ = action.arguments
    assert (action.name, trace.pass_number, is_same) == ("pass_fetched", 9, True)
    assert not service.is_watching


def test_a_loop_that_cannot_pause_is_told_so(no_processes, monkeypatch):
    no_processes()
    monkeypatch.setattr("gradlab.training.turns._LONGEST_TURN", -1)
    with Runs([job("[optimizer.minimize(loss) for _ in range(12)]")]) as runs:
        runs.wait()
    assert "this script's loop cannot" in runs.histories[0].failure


def test_an_endless_loop_with_no_pass_holds_up_no_other_run(no_processes):
    no_processes()
    with Runs([job("while True: pass"), job(AT_THE_TOP)]) as runs:
        while not runs.histories[1].is_over:
            runs.go_on()
    assert [len(each.losses) for each in runs.histories] == [0, 12]
