"""What every model refuses."""

import pytest

import cdmirt as cm


@pytest.mark.parametrize(
    "call",
    [
        cm.DINA().fit,
        cm.FOHM().fit,
        cm.M2PL().fit,
        cm.SeparateCalibration().fit,
        cm.compare,
        cm.robustness,
    ],
)
def test_a_raw_table_is_sent_to_the_reader(call):
    with pytest.raises(cm.InputError, match=r"cdmirt\.read"):
        call(cm.datasets.ecpe().to_frame())


@pytest.mark.parametrize("design", [0, 10.5, "many"])
def test_a_design_is_a_count_or_responses(design):
    with pytest.raises(cm.InputError, match="whole number"):
        cm.Rasch().with_parameters([[1], [1]], d=0).simulate(design)


def test_a_prior_is_checked():
    with pytest.raises(cm.InputError, match="`prior` must be"):
        cm.M2PL(prior="weak")
