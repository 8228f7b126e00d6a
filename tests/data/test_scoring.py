import pandas as pd
import pytest

import cdmirt as cm

ANSWERS = "id,E1,E2,E3\ns1,B,d,A\ns2,C,,A\n"
SCORED = [[1, 1, 0], [0, -1, 0]]
KEYED_Q = "item,add,key\nE1,1,B\nE2,1,D\nE3,1,C\n"


@pytest.mark.parametrize("key", ["BDC", ["B", "D", "C"], {"E3": "C", "E1": "B", "E2": "D"}, "key"])
def test_unscored_answers(read_text, key):
    assert read_text(ANSWERS, KEYED_Q, key=key).y[:, 0].tolist() == SCORED


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("s1 B D A\ns2 C . A\n", "BDC"),
        ("s1 BDA\ns2 C.A\n", "BDC"),
        ("id,E1,E2,E3\nKEY,2,4,3\ns1,2,4,1\ns2,3,,1\n", [2, 4, 3]),
        ("id,item,response\ns1,E1,B\ns1,E2,D\ns1,E3,A\ns2,E3,A\ns2,E1,C\n", "BDC"),
        ("id,E1,E2,E3\ns1,12,Paris,3.5\ns2,13,,7\n", [12, "paris", 9]),
    ],
)
def test_a_key_serves_every_layout(read_text, text, key):
    assert read_text(text, key=key).y[:, 0].tolist() == SCORED


@pytest.mark.parametrize(
    ("text", "key", "message"),
    [
        (ANSWERS, None, "'B' for item E1.*`key`"),
        (ANSWERS, "BD", "each of the 3 items"),
        (ANSWERS, {"E1": "B"}, "each of the 3 items"),
        (ANSWERS.replace("E1,E2", "E2,E1"), "BDC", "another order"),
        (ANSWERS.replace(",,", ",*,"), "BDC", r"'\*' for item E2.*`missing`"),
        ("id,E1,E2,E3\ns1,2,4,1\ns2,3,9,1\n", "243", "'9' for item E2.*`missing`"),
        ("id,E1,E2,E3\ns1,1,0,1\n", "BDC", "scored already"),
    ],
)
def test_a_key_never_turns_doubt_into_wrong_answers(read_text, text, key, message):
    with pytest.raises(cm.InputError, match=message):
        read_text(text, key=key)


def test_partial_credit_is_not_called_missing(wide, q):
    with pytest.raises(cm.InputError, match="Partial credit") as refusal:
        cm.read(wide.assign(E1=[0, 1, 2, 2]), q)
    assert "`missing`" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0001 01101\n0002 10.10\n", {}),
        ("id,responses\n0001,01101\n0002,10910\n", {"missing": 9}),
        ("01101 0001\n10.10 0002\n", {}),
        ("000101101\n000210 10\n", {"start": 5}),
        ("01101 0001\n10 10 0002\n", {"start": 1}),
    ],
)
def test_strings_of_responses(read_text, text, options):
    data = read_text(text, "1\n" * 5, **options)
    assert data.y[:, 0].tolist() == [[0, 1, 1, 0, 1], [1, 0, -1, 1, 0]]
    assert data.persons.tolist() == ["0001", "0002"]


@pytest.mark.parametrize(
    "text", ["s1 01101\ns2 1010\n", "s1 01101\ns2 10 10\n", "000101101\n000210110\n"]
)
def test_strings_that_do_not_fit(read_text, text):
    with pytest.raises(cm.InputError, match="start"):
        read_text(text, "1\n" * 5)


def test_strings_in_a_frame_keep_a_key_by_name(q):
    frame = pd.DataFrame({"id": ["s1", "s2"], "answers": ["BDA", "C.A"]})
    assert cm.read(frame, q, key={"E1": "B", "E2": "D", "E3": "C"}).y[:, 0].tolist() == SCORED


def test_a_start_past_the_lines_is_refused(read_text):
    with pytest.raises(cm.InputError, match="no responses"):
        read_text("s1011\ns2101\n", start=10**6)
