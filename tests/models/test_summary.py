import numpy as np
import pandas as pd
import pytest

import cdmirt as cm


@pytest.mark.parametrize("model", [cm.GDINA(), cm.M2PL()], ids=["binary", "continuous"])
def test_a_summary_gives_the_figures_and_keeps_names_as_text(model):
    items = ["<script>", "$x$", *"abcd"]
    q = pd.DataFrame([[1, 0], [0, 1]] * 3, items, ["<b>", "=1+1"])
    data = cm.DINA().with_parameters(q, guess=0.2, slip=0.2).simulate(300).data
    data.y[:, 0, 0] = 1  # so that a note names it
    fit = model.fit(data)
    text, page = str(fit.summary()), fit.summary()._repr_html_()
    for shown in (f"{fit.llf:,.2f}", f"{fit.bic:,.2f}", f"{np.ravel(fit.items.loc['a'])[0]:.3f}"):
        assert shown in text
        assert shown in page
    assert any("<script>" in note and note in text for note in fit.notes)
    assert "&lt;script&gt;" in page
    assert not any(markup in page for markup in ("<script>", "<b>", "$x$"))
