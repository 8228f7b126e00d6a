import numpy as np
import pytest

import cdmirt as cm

Q = "item,a,b\nI2,0,1\nI1,1,0\nI3,1,1\n"
NUMBERED = "item,a,b\n1,1,0\n2,0,1\n3,1,1\n"
TWICE = "s1,1,0,0,1,1,0\ns2,0,0,1,0,1,1\n"


@pytest.mark.parametrize(
    "header",
    [
        "1,2,3",
        "Item 01,Item 02,Item 03",
        "I1_score,I2_score,I3_score",
        "Q. 1 /1.00,Q. 2 /1.00,Q. 3",
    ],
)
def test_names_match_by_number(read_text, header):
    data = read_text(f"id,{header}\ns1,1,0,\ns2,0,1,1\n", Q)
    assert data.items == ("I2", "I1", "I3")
    assert data.y[:, 0].tolist() == [[0, 1, -1], [1, 0, 1]]


def test_a_numbered_q_matches_by_number_and_else_by_position(read_text):
    assert read_text("I3,I1,I2\n1,0,0\n", NUMBERED).y.tolist() == [[[0, 0, 1]]]
    assert read_text("sea,air,land\n1,0,0\n", NUMBERED).items == ("sea", "air", "land")
    assert read_text("1 0 0\n1 1 0\n", "item,a\n3,1\n1,1\n2,1\n").y[0].tolist() == [[1, 0, 0]]


@pytest.mark.parametrize(
    ("header", "q", "message"),
    [
        ("female,I1,I2,I3", NUMBERED, "'2' for item I3.*1/2"),
        ("female,I1,I2,I3", "1,0\n0,1\n1,1\n", "I3 with other codes"),
        ("I1,I2,I3,I4", NUMBERED, "item I4 is missing"),
        ("I1,I2,I3,I4", Q, "item I4 is missing"),
        ("female,I1,I2,age", NUMBERED, "item 3 of q.csv is missing"),
        ("I3,I1,I2,age", NUMBERED.replace("item", ""), "out of order"),
        ("V1,V2,V3,age", Q, "out of order"),
    ],
)
def test_no_column_in_doubt_is_matched_or_left_out(read_text, header, q, message):
    with pytest.raises(cm.InputError, match=message):
        read_text(f"id,{header}\ns1,1,0,0,2\ns2,0,1,1,1\ns3,0,1,1,2\n", q)


@pytest.mark.parametrize(
    ("pattern", "labels"),
    [
        ("I{j}_{t}", ("pre", "post")),
        ("{t}.I{j}", ("T2", "T10")),
        ("{t}item{j}", ("t1", "t2")),
        ("{t}Q{j}", ("pre", "post")),
        ("I{j}.{t}", (1, 2)),
    ],
)
def test_times_side_by_side(read_text, pattern, labels):
    header = ",".join(pattern.format(j=j, t=t) for t in labels[::-1] for j in (1, 2, 3))
    data = read_text(f"id,{header}\n{TWICE}", Q)
    assert data.times == labels
    assert data.y[0].tolist() == [[1, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    "header",
    ["t1tem1,t1tem2,t1tem3,t2I1,t2I2,t2I3", "I1,I2,I3,I1,I2,I3", "I1,I2,I3,I1.1,I2.1,I3.1"],
)
def test_one_option_settles_names_that_do_not_tell(read_text, header):
    with pytest.raises(cm.InputError, match="`waves`"):
        read_text(f"id,{header}\n{TWICE}", Q)
    for option, labels in ((2, (1, 2)), (["spring", "autumn"], ("spring", "autumn"))):
        data = read_text(f"id,{header}\n{TWICE}", Q, waves=option)
        assert (data.times, data.y[0].tolist()) == (labels, [[0, 1, 0], [1, 1, 0]])


def test_interleaved_columns_are_not_taken_for_blocks(read_text):
    text = f"id,I1a,I1b,I2a,I2b,I3a,I3b\n{TWICE}"
    with pytest.raises(cm.InputError):
        read_text(text, Q, waves=2)
    assert read_text(text, Q, time_order=["a", "b"]).y[0].tolist() == [[0, 1, 1], [1, 0, 0]]


def test_other_items_at_each_time_and_response_times_beside_them(read_text):
    data = read_text("I1_pre,I2_pre,I2_post,I3_post,I1_rt,I2_rt\n1,0,1,0,3.5,12\n", Q)
    assert data.y.tolist() == [[[0, 1, -1], [1, -1, 0]]]


def test_an_array_may_have_its_times_last():
    y = np.random.default_rng(0).integers(0, 2, (4, 2, 3))
    assert np.array_equal(cm.read(y.transpose(0, 2, 1), np.ones((3, 1))).y, y)
    with pytest.raises(cm.InputError, match="axes"):
        cm.read(y, np.ones((4, 1)))


def test_a_misspelt_column_is_no_absent_item(read_text):
    with pytest.raises(cm.InputError, match="Ill_post"):
        read_text(f"id,I1_pre,I2_pre,I3_pre,I1_post,I2_post,Ill_post\n{TWICE}", Q)


def test_what_names_add_is_a_time_only_if_items_repeat(read_text):
    assert read_text("I1 (701),I2 (702),I3 (703)\n1,0,1\n", Q).y.tolist() == [[[0, 1, 1]]]
    with pytest.raises(cm.InputError, match="no item repeats"):
        read_text("I1_1,I2_1,I3_2\n1,0,1\n", Q)
