import numpy as np
import pytest

from qafeatures.evaluation.intervals import seed_difference
from qafeatures.study.execution import dry_run
from qafeatures.study.execution.conductor import survey_data
from qafeatures.study.execution.dry_run import POWER, describe_sensitivity, detectable_gain
from qafeatures.study.execution.local import MachineShares
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import Design
from qafeatures.study.storage.records import describe_questions, read_scored
from tests.study.running import MATCH, plan, write_study
from tests.study.synthetic import VARIANTS


@pytest.mark.parametrize(("seeds", "alpha"), [(2, 0.001), (3, 0.05), (16, 0.001)])
def test_the_detectable_gain_is_detected_as_often_as_promised(seeds, alpha):
    gain = detectable_gain(0.7, seeds, alpha)
    runs = np.random.default_rng(0).normal(0, 0.7, (2000, 2, seeds))
    found = [seed_difference(ours + gain, theirs, paired=False) for ours, theirs in runs]
    detected = [each.estimate > each.half_width(alpha) for each in found]
    assert np.mean(detected) == pytest.approx(POWER, abs=0.03)


@pytest.mark.parametrize(
    ("seeds", "spread", "warning"), [(1, 1, "no verdict"), (3, 2, "Add seeds"), (9, 2, None)]
)
def test_a_design_that_can_show_little_is_warned_of(seeds, spread, warning):
    design = Design(name="figs", variants=VARIANTS, seeds=list(range(seeds)), margin=1)
    last = list(describe_sensitivity(design, spread))[-1]
    assert warning in last if warning else "warning" not in last


def test_the_time_counts_every_pass_validation_and_answer(tmp_path, monkeypatch):
    planned = plan(write_study(tmp_path, f"{MATCH}, sizes: [8], min_updates: 5"))
    manifest, _ = survey_data(planned, sliced=False)
    questions = {s.name: describe_questions(read_scored(s.path)) for s in manifest.evaluation_sets}
    timed = []
    monkeypatch.setattr(dry_run.isolation, "call", lambda *_, log: timed.append(1) or (1000, 1))
    seconds = dry_run.usual_seconds(
        planned, Study(manifest, questions, {}, {}, []), MachineShares([-1], 1)
    )
    # Three passes over two batches, a validation after each and at the end, and two sets of 15.
    assert (seconds, len(timed)) == (24 * 1000 + 4 * 15 + 30, 1)
