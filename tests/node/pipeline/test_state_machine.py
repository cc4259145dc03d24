"""The stages, stepped one at a time in any order, among arrivals, outages, reviews and restarts.

The analyses are made up.
"""

import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from pynetdicom.dsutils import encode

from models.inference.picture import Picture
from node.dicom.files.decoder import Decoders
from node.modelops.opening import open_records
from node.pipeline.analyse import AnalyseStage
from node.pipeline.check import CheckStage
from node.pipeline.compose import ComposeStage
from node.pipeline.intake import Intake
from node.pipeline.priors import PriorsStage
from node.pipeline.retry import retry_now
from node.pipeline.send import Sender
from node.pipeline.worker import Wakeup
from node.records.lines import stored_line
from storage.alerts import AlertState
from storage.store import Store
from tests.support import made_up
from tests.support.films import film
from tests.support.pacs import ScriptedPacs
from tests.support.reports import current, verdicts
from tests.support.site import Site

SHOTS = [("Ann", 0), ("Ann", 1), ("Ann", 2), ("Beth", 0), ("Beth", 1)]


class MadeUpAnalyser:
    batch = 2

    def analyse(self, pictures):
        known = {Picture.of(made_up.pixels(*each)).pixels.tobytes(): each for each in SHOTS}
        return [made_up.analysis(*known[picture.pixels.tobytes()]) for picture in pictures]


class Hospital(RuleBasedStateMachine):
    def __init__(self, decoder):
        super().__init__()
        self.decoder, self.scratch = decoder, tempfile.TemporaryDirectory()
        self.pacs, self.sent = ScriptedPacs().__enter__(), {}
        site = Site(Path(self.scratch.name), self.pacs)
        site.configure(pacs={"retrieve": "none"})
        self.config, self.store = site.config, None
        self.restart()

    @rule()
    def restart(self):
        if self.store:
            self.store.close()
        config, wakeup = self.config, Wakeup()
        self.store = store = Store(config.data_dir, config.key_path)
        self.records, manifest = open_records(config, store)
        self.intake = Intake(config, store, wakeup)
        self.stages = [
            AnalyseStage(config, self.records, MadeUpAnalyser(), self.decoder),
            PriorsStage(config, self.records, self.intake, wakeup, "pacs"),
            CheckStage(config, self.records),
            ComposeStage(config, self.records.films, manifest),
            Sender(config, store, wakeup, "pacs", lambda seconds: None),
        ]

    @rule(number=st.integers(0, 4), patient=st.sampled_from(["A", "A", "A", "B"]), steps=st.integers(0, 5))
    def arrive(self, number, patient, steps):
        """The same number again is a repeat or, under the other patient, a re-filing."""
        uids = {"SOPInstanceUID": f"1.{number}", "SeriesInstanceUID": f"2.{number}", "StudyInstanceUID": f"3.{number}"}
        self.sent[number] = dataset = film(made_up.pixels(*SHOTS[number]), patient, on=number * 7 % 5, **uids)
        arrival = self.intake.new_arrival(
            dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.file_meta.TransferSyntaxUID
        )
        arrival.write(encode(dataset, False, True))
        self.intake.take(arrival, "pacs")
        for stage in range(steps):
            self.step(stage)

    @rule(stage=st.integers(0, 4))
    def step(self, stage):
        self.stages[stage].step()

    @rule(answer=st.sampled_from([0xA700, "abort"]))
    def misbehave(self, answer):
        self.pacs.store_answers.append(answer)

    @rule(state=st.sampled_from([AlertState.CONFIRMED, AlertState.DISMISSED]))
    def review(self, state):
        for alert in self.store.alerts.in_state(AlertState.OPEN)[:1]:
            self.records.review(alert.number, state, "kim", None)

    @invariant()
    def done_means_delivered(self):
        for study in self.store.studies.latest(10):
            assert study.state not in ("failed", "skipped"), study.reason
            assert study.state != "done" or len(current(self.pacs.results(study.uid))) == 1

    def teardown(self):
        self.pacs.store_answers.clear()
        try:
            retry_now(self.store, self.store.studies.unfinished())
            rounds = next(count for count in range(200) if not sum(stage.step() for stage in self.stages))
            assert rounds < 100
            for dataset in self.sent.values():
                (report,) = current(self.pacs.results(dataset.StudyInstanceUID))
                (image,) = self.store.images.with_uid(dataset.SOPInstanceUID)
                assert self.store.studies.get(dataset.StudyInstanceUID).state == "done"
                assert (report.PatientID, verdicts(report)) == (
                    dataset.PatientID,
                    [stored_line(self.records.films, image)["identity"]["verdict"]],
                )
        finally:
            self.pacs.stop()
            self.store.close()
            self.scratch.cleanup()


def test_every_film_ends_with_exactly_one_current_result():
    with Decoders() as decoder:
        run_state_machine_as_test(lambda: Hospital(decoder), settings=settings(max_examples=25, stateful_step_count=25))
