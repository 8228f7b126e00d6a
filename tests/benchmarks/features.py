"""Structures, partial credit, groups, testlets and levels, beside the peers' recorded times."""

import pandas as pd
from against_peers import WORKLOADS, timed

import cdmirt as cm

PLAIN = {"monotone": False, "starts": 1}


def workload(name, **options):
    return cm.read(WORKLOADS / f"{name}.csv", WORKLOADS / f"{name}_q.csv", **options)


def pisa(**options):
    plain = {"passages": False, "weights": False, "replicate_weights": False}
    return cm.evaluate.one_skill(cm.datasets.pisa_reading_whole(**plain | options))


def works():
    """Rows of work, model, data, peer, its seconds and its log-likelihood."""
    ecpe, rasch, m2pl = cm.datasets.ecpe(), cm.Rasch(prior=None), cm.M2PL(prior=None)
    order = cm.Hierarchy({"cohesive": ["lexical"], "morphosyntactic": ["cohesive"]})
    for name, structure, seconds, llf in (
        ("hierarchy", order, 0.17, -42751.32),
        ("higher-order", "higher-order", 0.77, -42740.03),
        ("log-linear", "log-linear", 0.42, -42739.10),
    ):
        model = cm.GDINA(structure=structure, **PLAIN)
        yield f"ecpe G-DINA, {name}", model, ecpe, "GDINA", seconds, llf
    yield "ecpe GDM, five levels", cm.GDM(5), ecpe, "CDM", 36, -42453.69
    yield "whole pisa, partial credit", rasch, pisa(), "TAM", 0.10, -16595.13
    yield "whole pisa, generalised", m2pl, pisa(), "TAM", 0.15, -16417.55
    yield "whole pisa, weighted", m2pl, pisa(weights=True), "R mirt", 0.55, -16503.40
    yield "whole pisa, by sex", m2pl, pisa(groups=True), "R mirt", 2.1, -16403.20
    if not WORKLOADS.is_dir():
        return
    credit = workload("credit3", partial_credit=True)
    yield "credit3, generalised", m2pl, credit, "R mirt", 29, -60889.15
    yield "credit3 G-DINA", cm.GDINA(**PLAIN), credit, "GDINA", 0.27, -62320.87
    yield "credit3 DINA", cm.DINA(**PLAIN), credit, "GDINA", 0.26, -62743.80
    yield "passages2 M2PL", m2pl, workload("passages2"), "R mirt", 64, -51614.49
    free = cm.FOHM(cm.GDINA(**PLAIN), "em", forgetting=True, transitions="whole")
    yield "tdcm01, free transitions", free, workload("tdcm01", waves=2), "TDCM", 6.8, -21369.72


def table():
    """The peers were timed on a machine where R mirt's reading3 M2PL took 22.4 s."""
    rows = []
    for work, model, data, peer, theirs, llf in works():
        ours, fit = timed(lambda m=model, d=data: m.fit(d), budget=1)
        rows.append((work, peer, theirs, round(ours, 4), round(theirs / ours), fit.llf, llf))
    columns = ["work", "peer", "peer s", "ours s", "ratio", "our result", "peer result"]
    return pd.DataFrame(rows, columns=columns).round({"our result": 2})
