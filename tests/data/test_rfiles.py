import numpy as np
import pytest
import rdata
from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
from rdata.conversion.to_r import build_r_list, build_r_object
from rdata.parser import RObjectType

import cdmirt as cm

Y = np.random.default_rng(0).integers(0, 2, (4, 2, 3)).astype(float)


def r(value, **attributes):
    """An R object with these attributes. A list's members are R objects already."""
    if isinstance(value, list):
        made = build_r_object(RObjectType.VEC, value=value)
    else:
        made = convert_python_to_r_object(np.asarray(value))
    if attributes:
        pairs = [
            (build_r_object(RObjectType.SYM, value=r((name,)).value[0]), r(content))
            for name, content in attributes.items()
        ]
        made.attributes, made.info.attributes = build_r_list(pairs), True
    return made


def save(path, value):
    data = convert_python_to_r_data(0)
    data.object = value
    rdata.unparser.unparse_file(path, data)
    return path


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
def test_arrays_keep_their_names(tmp_path, q, axes):
    labels = [r(tuple("abcd")), r(("post", "pre")), r(("E3", "E2", "E1"))]
    values = Y[:, ::-1, ::-1].transpose(axes)
    array = r(values.ravel("F"), dim=np.int32(values.shape), dimnames=[labels[a] for a in axes])
    data = cm.read(save(tmp_path / "y.rds", array), q)
    assert (data.persons.tolist(), data.times) == (list("abcd"), ("pre", "post"))
    assert np.array_equal(data.y, Y)


def test_axes_of_one_length_are_not_guessed(tmp_path, q):
    with pytest.raises(cm.InputError, match="axes"):
        cm.read(save(tmp_path / "y.rds", r(np.ones((4, 3, 3)))), q)


def test_dates_long_ids_and_a_list_column(tmp_path, q):
    ids = np.array([2**62 + 1] * 2).view(float)
    columns = {
        "id": r(ids, **{"class": ("integer64",)}),
        "wave": r((1709251200.0, 1706745600.0), **{"class": ("POSIXct", "POSIXt")}),
        "log": r([r((1.0, 2.0)), r(("a",))]),
        **{item: r((1.0, 0.0)) for item in q.index},
    }
    about = {"names": tuple(columns), "class": ("data.frame",), "row.names": np.int32([1, 2])}
    data = cm.read(save(tmp_path / "d.rds", r(list(columns.values()), **about)), q)
    assert (data.persons.tolist(), data.times) == ([str(2**62 + 1)], ("2024-02-01", "2024-03-01"))
    assert data.y.tolist() == [[[0, 0, 0], [1, 1, 1]]]


def test_a_member_by_its_short_name_beside_a_function(tmp_path):
    null = build_r_object(RObjectType.NILVALUE)
    function = build_r_object(RObjectType.BUILTIN, value=b"sum")
    study = r([r(Y[:, 0]), r(Y[:, 1]), function, null], names=("pre", "post", "f", "none"))
    path = save(tmp_path / "study.rds", r([study], names=("study",)))
    assert np.array_equal(cm.read(f"{path}#post", np.ones((3, 1))).y[:, 0], Y[:, 1])
