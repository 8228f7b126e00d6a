import pandas as pd

from cdmirt.data.export import write_csv


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame(
        {
            "=name": ["=1+1", "@a", "-x", "007"],
            "score": [-1.5, 2, 0, 1],
            "mixed": [-1, "+x", "-2", 3],
        },
        pd.Index(["+a", "b", "c", " =d"], name="item"),
    )
    write_csv(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        "item,'=name,score,mixed",
        "'+a,'=1+1,-1.5,-1",
        "b,'@a,2.0,'+x",
        "c,'-x,0.0,-2",
        "' =d,007,1.0,3",
    ]
    assert frame.iloc[0, 0] == "=1+1"
