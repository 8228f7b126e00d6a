"""Any layout of a known data set either reads back equal or is refused."""

import json
from collections import Counter

import numpy as np
import pandas as pd

import cdmirt as cm

TIMES = [
    ["pre", "mid", "post"],
    ["T2", "T9", "T10"],
    ["09.2023", "01.2024", "05.2024"],
    ["15.09", "20.01", "11.05"],
    ["1.8", "1.9", "1.10"],
    ["23/09/20", "24/01/15", "24/05/02"],
    ["01/12/2023", "02/01/2024", "01/02/2024"],
    ["30092023", "15012024", "10052024"],
    ["autumn", "winter", "spring"],
    ["0", "6", "12"],
]
STEMS = ["I{}", "item{:02}", "Q. {} /1.00", "{}", "X{}"]
Q_STEMS = ["I{}", "Item {}", "{}"]


def lay_out(rng):
    """A true (persons, times, items) array with its Q, and one way in which people save them."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    persons, times, items = rng.integers(14, 30), pick(1, 1, 2, 3), pick(3, 5, 12)
    y = rng.choice([-1, 0, 1], (persons, times, items), p=[0.1, 0.45, 0.45])
    y[:, 0, 0] = y[:, 0, 0].clip(0)
    q = np.array([[1, 0], [0, 1], [1, 1]] * 4)[:items]
    stem, labels = pick(*STEMS), pick(*TIMES)[:times]
    names = [stem.format(j + 1) for j in range(items)]
    who, when = pick("id", "Student ID", "name", "Kennung"), pick("wave", "time", "session", "Tag")
    spelling = pick("s{}", "{:04}", "{}")
    ids = [spelling.format(i + 11) for i in range(persons)]
    cells = np.where(y < 0, pick("", "NA", "."), y.astype(str))
    frame = pd.DataFrame(cells.reshape(-1, items), columns=names)
    frame = frame[rng.permutation(names)] if pick(0, 1) else frame
    keys = {who: np.repeat(ids, times)} | ({when: labels * persons} if times > 1 else {})
    frame = pd.concat([pd.DataFrame(keys), frame], axis=1)

    shape = pick("wide", "wide", "long", "side by side")
    if shape == "long":
        response = pick("resp", "correct", "ok")
        frame = frame.melt(list(keys), var_name=pick("item", "task"), value_name=response)
        extra = pick(None, "response", "rt", "time" if times == 1 else None)
        if extra:
            frame[extra] = rng.integers(2 if extra == "response" else 40, size=len(frame))
    elif shape == "side by side" and times > 1:
        frame = frame.pivot(index=who, columns=when)
        joined = pick("{0}_{1}", "{1}.{0}", "{0} ({1})")
        frame = frame.set_axis([joined.format(*pair) for pair in frame.columns], axis=1)
        frame = frame.reset_index()
    if pick(0, 1):
        female = dict(zip(ids, rng.integers(2, size=persons) + pick(0, 1), strict=True))
        frame.insert(pick(1, frame.shape[1]), "female", frame[who].map(female))
    frame = frame.sample(frac=1, random_state=rng)
    if shape == "wide" and times == 1 and pick(0, 1):
        row = dict.fromkeys(frame, "") | dict.fromkeys(names, "1")
        frame = pd.concat([pd.DataFrame([row | {who: pick("Points possible", "MAX")}]), frame])

    q_stem, order = pick(stem, stem, *Q_STEMS), pick(np.arange(items), rng.permutation(items))
    q_frame = pd.DataFrame(pick(q, np.where(q, "x", "")), columns=["add", "carry"])
    if pick(0, 0, 1):
        q_frame = pd.DataFrame({"skills": ["add", "carry", "add; carry"] * 4})[:items]
    q_frame.insert(0, "item", [q_stem.format(j + 1) for j in range(items)])
    q_frame = q_frame.assign(**pick({}, {"points": 1}, {"testlet": 1})).iloc[order]
    return y, q, ids, frame, q_frame


def save(frame, folder, name, rng):
    form = rng.choice([",", ";", "\t", ".jsonl", ".parquet"])
    path = folder / (name + (form if form.startswith(".") else ".txt"))
    if form == ".jsonl":
        path.write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    elif form == ".parquet":
        frame.astype(str).to_parquet(path, index=False)
    else:
        path.write_text(rng.choice(["", "Spring test\n\n"]) + frame.to_csv(sep=form, index=False))
    return path


def test_any_layout_reads_back_equal_or_is_refused(tmp_path):
    outcomes = Counter()
    for seed in range(300):
        rng = np.random.default_rng(seed)
        y, q, ids, frame, q_frame = lay_out(rng)
        try:
            data = cm.read(save(frame, tmp_path, "r", rng), save(q_frame, tmp_path, "q", rng))
        except cm.InputError:
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        numbers = pd.Series(data.items).str.extract(r"(\d+)")[0].astype(int)
        persons = pd.Index(data.persons.astype(str)).get_indexer(ids)
        assert data.y.shape == y.shape, seed
        assert np.array_equal(data.y[persons][..., numbers.argsort()], y), seed
        assert sorted(data.skills) == ["add", "carry"], seed
        assert np.array_equal(data.q_matrix[["add", "carry"]].iloc[numbers.argsort()], q), seed
    assert outcomes["read"] > outcomes["refused"] > 0  # refusing everything is no way to pass
