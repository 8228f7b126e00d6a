"""From files, tables and arrays to `Responses`, in the three steps of `reading/`."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

from cdmirt.data.cells import text, word
from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count, check_size
from cdmirt.data.reading.build import Builder
from cdmirt.data.reading.persons import PersonColumns
from cdmirt.data.reading.qmatrix import read_q
from cdmirt.data.reading.roles import HEADINGS, Layout
from cdmirt.data.reading.scoring import Key, Scoring
from cdmirt.data.reading.table import Expected, Source, load
from cdmirt.data.responses import Responses


def read(
    responses: Source,
    q_matrix: Source | Mapping[str, Sequence[str]],
    person: Hashable | None = None,
    time: Hashable | None = None,
    time_order: Sequence[Hashable] | None = None,
    form: Hashable | None = None,
    item: Hashable | None = None,
    response: Hashable | None = None,
    missing: Iterable[object] | float = (),
    encoding: str | None = None,
    *,
    count: Hashable | None = None,
    key: Key | None = None,
    waves: int | Sequence[Hashable] | None = None,
    start: int | None = None,
    partial_credit: bool = False,
    group: Hashable | None = None,
    weights: Hashable | None = None,
    replicate_weights: str | Sequence[Hashable] | None = None,
    replicate_method: str | None = None,
    fay_factor: float | None = None,
    covariates: str | Sequence[Hashable] | None = None,
) -> Responses:
    """Read responses and their Q-matrix.

    Only what the data prove is inferred. Anything else raises an `InputError` that names the
    cause and the option that settles it.

    Parameters
    ----------
    responses : path, DataFrame or array
        A row per person, per person and time, or per response.
    q_matrix : path, DataFrame, array or mapping
        For each item, a 0 or 1 under each skill, or a list of its skills. A column `max` has
        the items' highest scores, and one called `testlet` or `passage` groups them.
    person, time, form, item, response : column name, optional
        The IDs, occasions and test forms, and a long table's items and responses.
    time_order : list, optional
        The times, from first to last.
    missing : list, optional
        Codes for no response, other than blank, NA and a full stop.
    encoding : str, optional
        Of text files. By default UTF-8, or what a byte-order mark says.
    count : column name, optional
        The number of persons that each row stands for.
    key : str, list or mapping, optional
        The right options, for unscored answers, or the name of their column in the Q-matrix.
    waves : int or list, optional
        The number of times, or their labels, where each has a block of columns, earliest first.
    start : int, optional
        In lines of fixed width, the position of the first response, counted from 1.
    partial_credit : bool
        Whether scores run 0, 1, 2 and so on. Each item's highest is its maximum.
    group, weights : column name, optional
        Each person's group, and sampling weight.
    replicate_weights : list of column names, or str, optional
        The replicate weights, or what precedes the numbers in their names.
    replicate_method : {"jackknife", "jk2", "jk2-full", "fay"}, optional
        A replicate drops one cluster; or one of a pair; or each of a pair in turn; or is Fay's.
    fay_factor : float, optional
        What Fay's method multiplies the lesser half by: 0.5 in PISA, 0 for balanced half samples.
    covariates : list of column names, optional
        Numbers or categories that describe the persons.

    Returns
    -------
    Responses
        Print it to see what was understood, and what was left out.

    Examples
    --------
    >>> read([["B", "C"], ["B", "A"]], {"Q1": ["add"], "Q2": ["add", "carry"]}, key="BA").y[:, 0]
    array([[1, 0],
           [1, 1]], dtype=int8)
    """
    if isinstance(time_order, str) or isinstance(waves, str):
        raise InputError("`time_order` and `waves` take a list of times, not one text.")
    if waves is not None and not isinstance(waves, Iterable):
        check_count("waves", waves, 2)
        check_size(waves, "times", "`waves`")
        waves = range(1, waves + 1)
    times = [] if waves is None else list(map(text, waves))
    if waves is not None and not 1 < len(set(times)) == len(times):
        raise InputError("`waves` needs two or more times, each with its own label.")
    if start is not None:
        check_count("start", start, 1)
    names = {"person": person, "time": time, "form": form, "count": count}
    names |= {"item": item, "response": response}
    given = {role: name for role, name in names.items() if name is not None}

    about = PersonColumns(
        group, weights, replicate_weights, replicate_method, fay_factor, covariates
    )

    q = read_q(q_matrix, encoding)
    items = len(q.q)
    scoring = Scoring(missing, key, q, partial_credit)
    words = HEADINGS | set(map(word, (*(q.items or ()), *given.values()))) - {""}
    span = slice(start - 1, start - 1 + items) if start else None
    table = load(responses, Expected("responses", words, scoring.is_entry, items, span), encoding)
    layout = Layout(table, q, scoring, about.find(table))
    layout.assign_roles(given, times)
    return Builder(layout, (times or None) if time_order is None else time_order).build(about)
