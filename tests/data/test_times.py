import pandas as pd
import pytest

import cdmirt as cm


def read(times, **options):
    """One person, who is right only in the first row."""
    frame = pd.DataFrame({"id": "a", "time": times, "E1": [1] + [0] * (len(times) - 1)})
    return cm.read(frame, [[1]], **options)


@pytest.mark.parametrize(
    ("times", "labels", "values"),
    [
        (["10", "2", "0.5"], (0.5, 2, 10), (0.5, 2, 10)),
        (["01.2024", "09.2023"], ("2023-09-01", "2024-01-01"), (0, 122)),
        ([1.2021, 10.2020], ("2020-10-01", "2021-01-01"), (0, 92)),
        (pd.Categorical([1, 9], [9, 1], ordered=True), (9, 1), (1, 2)),
        (["post", "pre"], ("pre", "post"), (1, 2)),
        (["Follow-up", "Post-test", "Baseline"], ("Baseline", "Post-test", "Follow-up"), (1, 2, 3)),
        (["T10", "T2"], ("T2", "T10"), (2, 10)),
        (["12 months", "1 month"], ("1 month", "12 months"), (1, 12)),
        (["2024-03-01", "2024-02-01"], ("2024-02-01", "2024-03-01"), (0, 29)),
        (["01/03/2024", "15/01/2024"], ("2024-01-15", "2024-03-01"), (0, 46)),
        (["1 Apr 2024", "1 Mar 2024"], ("2024-03-01", "2024-04-01"), (0, 31)),
        (pd.to_datetime(["2024-01-08", "2024-01-01"]), ("2024-01-01", "2024-01-08"), (0, 7)),
        (pd.Categorical(["a", "b"], ["b", "a"], ordered=True), ("b", "a"), (1, 2)),
        (pd.Categorical(["post", "pre"], ordered=True), ("pre", "post"), (1, 2)),
    ],
)
def test_clear_orders(times, labels, values):
    data = read(times)
    assert (data.times, data.blueprint.time_values) == (labels, values)
    assert data.y[0, -1, 0] == 1


@pytest.mark.parametrize(
    "times",
    [
        ["spring", "autumn"],
        ["B", "A"],
        ["01.24", "09.23"],
        ["20.01", "15.09"],
        ["1.10", "1.9"],
        ["012024", "092023"],
        ["24/01/15", "23/09/20"],
        ["pre", "baseline"],
        ["01/02/2024", "02/01/2024"],
        ["day 7", "day -7"],
        ["day -1", "day -7"],
        ["week 1", "day 2"],
        ["1 day before", "7 days before"],
    ],
)
def test_unclear_orders_are_asked_for(times):
    with pytest.raises(cm.InputError, match="time_order"):
        read(times)
    assert read(times, time_order=times[::-1]).y[0, :, 0].tolist() == [0, 1]


def test_a_given_order_keeps_real_spacing_and_must_be_whole():
    assert read([12, 0, 1], time_order=["0", "1", "12"]).blueprint.time_values == (0, 1, 12)
    with pytest.raises(cm.InputError, match=r"`time_order` .* lacks mid"):
        read(["pre", "mid", "post"], time_order=["pre", "post"])


def test_too_many_times():
    with pytest.raises(cm.InputError, match="101 times; the limit is 100"):
        read(range(101))
