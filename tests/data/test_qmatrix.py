import pytest

import cdmirt as cm

RESPONSES = "id,E1,E2,E3\na,1,0,1\nb,0,1,1\n"


@pytest.mark.parametrize(
    "text",
    [
        "item,add,carry\nE1,1,0\nE2,0,1\nE3,1,1\n",
        "Item;add;carry\ne3;1;1\ne1;1;0\ne2;0;1\n",
        ",add,carry\nE1,1,0\nE2,0,1\nE3,1,1\n",
        '"","add","carry"\n"1",1,0\n"2",0,1\n"3",1,1\n',
        ",0,1\n0,1,0\n1,0,1\n2,1,1\n",
        "item,1,2\nE1,1,0\nE2,0,1\nE3,1,1\n",
        "add carry\nE1 1 0\nE2 0 1\nE3 1 1\n",
        "add,carry\n1,0\n0,1\n1,1\n",
        "1 0\n0 1\n1 1\n",
        "E2,0,1\nE1,1,0\nE3,1,1\n",
        "item,add,carry\nE1,1,\nE2,,1\nE3,1,1\n",
        ",add,carry\nE1,x,\nE2,,X\nE3,x,x\n",
        "item,skills\nE1,add\nE2,carry\nE3,Add; carry\n",
        "item,skill\nE1,add\nE3,add\nE2,carry\nE3,carry\n",
        "item,skill 1,skill 2\nE1,add,\nE2,carry,\nE3,add,carry\n",
        'item,attributes\nE2,2\nE1,1\nE3,"1,2"\n',
        "item,add,carry,points\nE1,1,0,1\nE2,0,1,1\nE3,1,1,2\nTotal,2,2,4\n",
        "item,add,carry,Testlet\nE1,1,0,0\nE2,0,1,1\nE3,1,1,1\n",
        "Skills\n\nno,task,text,add,carry,Total\n1,E1,2+3,1,0,1\n2,E2,9+1,0,1,1\n3,E3,9+4,1,1,2\n",
    ],
)
def test_q_matrices_as_people_write_them(read_text, text):
    data = read_text(RESPONSES, text)
    rows = dict(zip(map(str.upper, data.items), data.blueprint.q.tolist(), strict=True))
    assert rows == {"E1": [1, 0], "E2": [0, 1], "E3": [1, 1]}
    assert data.to_frame().rename(columns=str.upper)["E2"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,a,b\nE1,1,0\nE2,0,0\nE3,1,1\n", r"q\.csv.* no skill for item E2"),
        ("item,a,b\nE1,1,0\nE2,1,0\nE3,1,0\n", "no item measures the skill b"),
        ("item,a,b\nE1,1,0\nE2,2,1\nE3,1,1\n", "row 3: item E2 has '2' for a"),
        ("item,a,b\nE1,1,0\nE2,,1\nE3,1,1\n", "row 3: item E2 has '' for a"),
        ("item,a,b\nE1,x,1\nE2,?,1\nE3,x,1\n", "item E2 has '.' for a"),
        ("item,a,b\nE1,1,0\ne1,0,1\nE3,1,1\n", "item E1, e1 more than once"),
        ("item,a,a\nE1,1,0\nE2,0,1\nE3,1,1\n", "skill a more than once"),
        ("skill,E1,E2,E3\na,1,0,1\nb,0,1,1\n", "Transpose"),
        ("1,0\n0,1\n", r"3 column.*has 2 rows"),
    ],
)
def test_bad_q_matrices_are_named(read_text, text, message):
    with pytest.raises(cm.InputError, match=message):
        read_text(RESPONSES, text)


def test_a_mapping_lists_the_skills(wide, q):
    data = cm.read(wide, {"E1": ["add"], "E2": "carry", "E3": ["add", "carry"]})
    assert data.q_matrix.to_dict() == q.to_dict()


def test_a_skill_may_be_called_like_points(read_text):
    assert read_text(RESPONSES, "item,sum,points\nE1,1,0\nE2,0,1\nE3,1,1\n").skills == (
        "sum",
        "points",
    )


def test_lists_of_skills_need_a_clear_separator(wide, q):
    data = cm.read(wide, [["add"], ["carry"], ["add", "carry"]])
    assert data.q_matrix.to_dict() == q.to_dict()
    with pytest.raises(cm.InputError, match="may be several skills"):
        cm.read(wide, {"E1": "add", "E2": "carry", "E3": "add / carry"})
