import pytest

from qafeatures.evaluation.confidence import Cut, calibration_error, cuts, widest_cut


def test_calibration_error_weighs_each_bins_gap_by_its_size():
    assert calibration_error([0.75] * 4, [True, True, True, False]) == 0
    confidences, rights = [0.75] * 3 + [1.0], [True, False, False, False]
    assert calibration_error(confidences, rights) == pytest.approx((3 * (0.75 - 1 / 3) + 1) / 4)


def test_equal_confidences_are_cut_together_and_abstentions_lower_coverage():
    curve = cuts([0.5, 0.9, 0.5, 0.1], [True, True, False, True], questions=8)
    assert curve == [Cut(0.9, 1 / 8, 1), Cut(0.5, 3 / 8, 2 / 3), Cut(0.1, 4 / 8, 3 / 4)]
    assert (widest_cut(curve, 0.7), widest_cut(curve, 0.8)) == (curve[2], curve[0])
    assert widest_cut(cuts([0.9], [False]), 0.5) is widest_cut(cuts([], []), 0.5) is None
