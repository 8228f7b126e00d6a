"""Write the files in `version1/`, what they report, and the log-likelihoods on the bundled data.

These are records of release 0.1.0, so run this only with that release (commit 35c205c) on the
path. `test_released.py` holds every later release to them, with the `figures` defined here.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import cdmirt as cm

HERE = Path(__file__).parent
SHOWN = 8  # rows of a table of persons that are kept in full; column sums cover the rest
ROWS = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 2 + [[1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]]
Q = pd.DataFrame(ROWS, [f"q{j}" for j in range(10)], ["add", "subtract", "géométrie"])
Q_GROWTH = Q.iloc[[0, 1, 3, 4, 6, 7, 8, 9], :2]
CDMS = ["DINA", "DINO", "ACDM", "LLM", "RRUM", "GDINA"]
LOGISTIC = ["Rasch", "M2PL", "M3PL"]
SETTINGS = ["monotone", "starts", "tolerance", "max_iterations", "method", "chains", "draws"]
SETTINGS += ["burn_in", "name", "family"]
PRIOR = ["slope_mean", "slope_sd", "split_sd", "intercept_sd", "guess_mode", "guess_sd"]
PRIOR += ["latent_sd", "determinant_weight"]
NUMBERS = ["llf", "n_params", "nobs", "converged", "iterations"]
TABLES = ["items", "class_probabilities", "mastery_rates", "transition", "diagnostics"]
TABLES += ["latent_mean", "latent_cov"]


def table(frame, rows=None):
    """A table as JSON: its first rows, and the sums of its columns."""
    frame = pd.DataFrame(frame)
    sums = frame.select_dtypes("number").sum().rename(str)
    columns = {str(name): column.tolist() for name, column in frame[:rows].items()}
    return {"index": list(map(str, frame.index[:rows])), "columns": columns, "sums": sums.to_dict()}


def of_data(data):
    return {
        "y": "".join(map(str, data.y.ravel() + 1)),
        "persons": data.persons.tolist(),
        "forms": None if data.forms is None else data.forms.tolist(),
        "times": list(data.times),
        "notes": list(data.notes),
        "q_matrix": table(data.q_matrix),
    }


def of_settings(model):
    found = {name: getattr(model, name) for name in SETTINGS if hasattr(model, name)}
    found["class"] = type(model).__name__
    if hasattr(model, "prior"):
        found["prior"] = model.prior and {name: getattr(model.prior, name) for name in PRIOR}
    if model.longitudinal:
        found["items"] = of_settings(model.items)
    return found


def of_model(model, data):
    """Its settings and, if it has values, how it scores `data`."""
    found = of_settings(model)
    if data is not None:
        posterior = model.posterior(data)
        found["loglik"] = float(posterior.loglik.sum())
        found["mean"] = posterior.mean[:3].tolist()
        found["sd"] = posterior.sd[:3].tolist()
    return found


def classified(fit):
    """With the predicted mastery of those who were not measured, as release 0.1.0 gave it."""
    predicted = fit.posterior.mean.ravel()
    above = np.sign(predicted - (0.5 if fit.model.family == "binary" else 0)).clip(0)
    return fit.classify().fillna({"mastery": pd.Series(above)})


def of_fit(fit):
    found = {name: getattr(fit, name) for name in NUMBERS}
    found["model"] = of_model(fit.model, fit.data)
    found["data"] = of_data(fit.data)
    found["scores"] = table(getattr(fit, "predictions", fit.scores)(), SHOWN)
    found["classify"] = table(classified(fit), SHOWN)
    draws = getattr(fit, "draws", {})
    for name in TABLES:
        if (draws or name != "diagnostics") and hasattr(fit, name):
            found[name] = table(getattr(fit, name))
    found["draws"] = {name: [list(v.shape), v[-1, -1].tolist()] for name, v in draws.items()}
    if fit.model.longitudinal:
        found["growth"] = table(getattr(fit, "predicted_growth", fit.growth)(), SHOWN)
    found["forms"] = {name: of_fit(form) for name, form in getattr(fit, "forms", {}).items()}
    return found


def figures(path, scored_on):
    """What a saved fit or model reports. A model with values scores the data of another file."""
    loaded = cm.load(path)
    if hasattr(loaded, "llf"):
        return of_fit(loaded)
    return of_model(loaded, scored_on and cm.load(path.with_stem(scored_on)).data)


def simulate(q, times, rng, persons=40):
    """A row per person and time, from growing abilities, with some responses missing."""
    start = rng.normal(size=(persons, 1)) + 0.7 * rng.normal(size=(persons, q.shape[1]))
    frames = []
    for step, time in enumerate(times):
        logit = 1.3 * (start + 0.6 * step) @ (q / np.sqrt(q.sum(axis=1)).to_numpy()[:, None]).T
        right = rng.logistic(size=logit.shape) < logit
        frame = pd.DataFrame(right, columns=q.index).astype(float)
        frame = frame.mask(rng.random(frame.shape) < 0.05)
        frames.append(frame.assign(person=[f"{i:03}é" for i in range(persons)], time=time))
    return pd.concat(frames, ignore_index=True)


def data_sets():
    rng = np.random.default_rng(0)
    once = simulate(Q, [1], rng).drop(columns="time")
    twice = simulate(Q_GROWTH, ["pre", "post"], rng)
    twice["form"] = ["A", "B"] * 20 + ["B", "A"] * 20
    dated = simulate(Q_GROWTH, ["2024-01-15", "2024-03-01", "2024-09-30"], rng)
    return {
        "once": cm.read(once.assign(comment="set aside"), Q),
        "unnamed": cm.read(once[Q.index].to_numpy(), Q.to_numpy()),
        "alike": cm.read(once.drop(columns=["q0", "q3"]), Q.drop(["q0", "q3"])),
        "forms": cm.read(twice.drop(index=5), Q_GROWTH, form="form"),
        "dated": cm.read(dated.assign(time=pd.to_datetime(dated["time"])), Q_GROWTH),
        "numbered": cm.read(simulate(Q_GROWTH, [1, 2], rng), Q_GROWTH),
    }


def to_fit():
    """By file name: a model, and the name of its data."""
    gibbs = {"chains": 2, "draws": 12, "burn_in": 30}
    prior = cm.Prior(1.2, 0.8, 0.4, 4.0, 0.25, 0.9, 3.0, 0.7)
    models = {name: (getattr(cm, name)(), "once") for name in CDMS + LOGISTIC}
    models |= {f"{name}-free": (getattr(cm, name)(False, 2, 1e-3, 900), "once") for name in CDMS}
    models |= {f"{name}-ml": (getattr(cm, name)(None, 1), "unnamed") for name in LOGISTIC}
    return models | {
        "DINA-alike": (cm.DINA(), "alike"),
        "M3PL-prior": (cm.M3PL(prior), "once"),
        "FOHM-gibbs": (cm.FOHM(**gibbs), "forms"),
        "FOHM-gibbs-DINO": (cm.FOHM(cm.DINO(monotone=False), **gibbs), "dated"),
        "FOHM-em": (cm.FOHM(method="em"), "numbered"),
        "FOHM-em-LLM": (cm.FOHM(cm.LLM(), "em"), "forms"),
        "FOHM-em-RRUM": (cm.FOHM(cm.RRUM(), "em"), "numbered"),
        "FOHM-em-GDINA": (cm.FOHM(cm.GDINA(), "em"), "dated"),
        "joint": (cm.JointCalibration(), "numbered"),
        "joint-Rasch": (cm.JointCalibration(cm.Rasch()), "forms"),
        "linear": (cm.LinearGrowth(), "dated"),
        "linear-M3PL": (cm.LinearGrowth(cm.M3PL(prior)), "dated"),
        "separate": (cm.SeparateCalibration(), "forms"),
        "separate-unnamed": (cm.SeparateCalibration(cm.Rasch()), "numbered"),
    }


def by_hand():
    """By file name: a model with given values, and the fit whose data it scores."""
    moves = np.array([[4, 2, 3, 1], [0, 7, 0, 3], [0, 0, 6, 4], [0, 0, 0, 10]]) / 10
    noise = {"guess": 0.2, "slip": 0.1}
    falling = [np.linspace(0.9, 0.2, 2**skills) for skills in Q.sum(axis=1)]
    shares = np.array([3, 0, 1, 1, 0, 1, 1, 3]) / 10
    d = np.linspace(-1, 1, 10)
    once = {
        "DINA": cm.DINA().with_parameters(Q, class_probabilities=shares, **noise),
        "ACDM": cm.ACDM().with_parameters(Q, intercept=0.0, effects=0.3),
        "LLM": cm.LLM().with_parameters(Q, intercept=-1.0, effects=1.5),
        "RRUM": cm.RRUM().with_parameters(Q, baseline=1.0, penalties=0.4),
        "GDINA": cm.GDINA().with_parameters(Q, success=falling),
        "Rasch": cm.Rasch().with_parameters(Q, d=d, mean=0.3, cov=np.eye(3) + 0.5),
        "M3PL": cm.M3PL().with_parameters(Q, d=d, a=1.4, g=0.2),
    }
    twice = {
        "FOHM": cm.FOHM().with_parameters(Q_GROWTH, transition=moves, **noise),
        "joint": cm.JointCalibration().with_parameters(Q_GROWTH, d=d[:8], mean=[0, 0, 1, 0.5]),
        "linear": cm.LinearGrowth().with_parameters(Q_GROWTH, d=d[:8], mean=[0, 0, 1, 0.5]),
    }
    return {
        f"hand-{name}": (model, fit)
        for fit, models in (("fit-DINA", once), ("fit-joint", twice))
        for name, model in models.items()
    }


def saved():
    """By file name: what to save, and the fit whose data it scores."""
    data, models = data_sets(), to_fit()
    fits = {name: model.fit(data[on]) for name, (model, on) in models.items()}
    found = {f"fit-{name}": (fit, None) for name, fit in fits.items()}
    for name in "GDINA-free", "M3PL-prior", "FOHM-gibbs", "FOHM-em-LLM", "linear", "separate":
        found[f"model-{name}"] = fits[name].model, f"fit-{name}"
        found[f"bare-{name}"] = models[name][0], None
    return found | by_hand()


def log_likelihoods():
    return {
        data: {name: getattr(cm, name)().fit(responses).llf for name in CDMS + LOGISTIC}
        for data in ("ecpe", "pisa_reading")
        for responses in [getattr(cm.datasets, data)()]
    }


def write(name, entries):
    """A line for each entry, with numbers to 7 significant digits."""
    rounded = json.loads(json.dumps(entries), parse_float=lambda x: float(f"{float(x):.7g}"))
    lines = [f'"{key}": {json.dumps(v, separators=(",", ":"))}' for key, v in rounded.items()]
    (HERE / name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cm.ConvergenceWarning)
    (HERE / "version1").mkdir(exist_ok=True)
    expected = {}
    for name, (content, scored_on) in saved().items():
        path = HERE / "version1" / f"{name}.cdmirt"
        cm.save(content, path)
        expected[name] = {"scored_on": scored_on, "figures": figures(path, scored_on)}
    write("version1.json", expected)
    write("log_likelihoods.json", log_likelihoods())
