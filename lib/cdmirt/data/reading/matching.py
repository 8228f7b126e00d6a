"""Which columns, or which labels in a long table, are the Q-matrix's items."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from cdmirt.data.cells import fold, is_number, word
from cdmirt.data.errors import listing
from cdmirt.data.reading.qmatrix import QMatrix
from cdmirt.data.reading.scoring import Scoring
from cdmirt.data.reading.table import Column, Table, count_up

Block = dict[Column, int]  # the row of the Q-matrix for each column of one time
Blocks = dict[str, Block]  # by the time's label

_TOKEN = re.compile(r"\d+|[^\W\d_](?:(?!(?<=[a-z])[A-Z])[^\W\d_])*")  # preQ01 is pre, Q and 01
_MAXIMUM = re.compile(r" */ *\d+[.,]\d+$")  # as in a gradebook's "Q. 1 /1.00"
_SIDE_BY_SIDE = "If times stand side by side, list them in `waves`."
_LAYOUTS = "If the layout was missed, give `item` and `response`, `start`, or `person` and `time`."


def match_columns(table: Table, free: list[Column], q: QMatrix, scoring: Scoring) -> Blocks:
    """The items' columns: by name, else by number, else by position if one side has no names."""
    exact = by_name(free, q)
    found = _by_part_of_name(free, q) if table.named else {}
    scored = {t: block for t, block in found.items() if any(map(scoring.fits, block))}
    unnamed = q.items is None or not table.named or has_made_up_names(free)
    if len(set(exact.values())) == len(q.q):
        blocks = {"": exact}
        others = [c for block in scored.values() if len(block) > 1 for c in block if c not in exact]
        if others:
            raise table.error(f"{listing(others)} repeat items. {_SIDE_BY_SIDE} Or remove them.")
    elif unnamed or (q.numbered and 2 * len(_rows(found)) <= len(q.q)):
        block = {column: j for j, column in enumerate(_by_position(table, free, scoring, 1))}
        # R's V1, V2 and its row names may be the items' numbers, or only a count.
        if any(other.keys() == block.keys() and other != block for other in found.values()):
            raise table.error(f"{listing(block)} may be out of order. Use the same names in Q.")
        if table.named or q.items:
            table.notes.append(f"Items were matched by position: {listing(block, 3)}.")
        return {"": block}
    else:
        blocks = scored or found
        if len(blocks) > 1 and sum(map(len, blocks.values())) == len(_rows(blocks)):
            if len(blocks) < len(_rows(blocks)):
                raise table.error(f"no item repeats across {listing(blocks)}. Use the names in Q.")
            blocks = {"": {c: j for b in blocks.values() for c, j in b.items()}}  # "A1 (7031)"
        pairs = [f"{c} is {q.names[j]}" for block in blocks.values() for c, j in block.items()]
        table.notes.append(f"Items were matched by part of their names: {listing(pairs, 2)}.")
    _refuse_gaps(table, free, blocks, q)
    _refuse_strays(table, free, blocks, q, scoring)
    return blocks


def match_side_by_side(
    table: Table, free: list[Column], q: QMatrix, scoring: Scoring, times: Sequence[str]
) -> Blocks:
    """All the items at the first time, then all at the second, and so on."""
    columns = _by_position(table, free, scoring, len(times))
    blocks = {}
    for t, time in enumerate(times):
        own = columns[t * len(q.q) : (t + 1) * len(q.q)]
        table.notes.append(f"Time {time} is the columns {own[0]} to {own[-1]}.")
        blocks[time] = max(match_columns(table, own, q, scoring).values(), key=len)
        _refuse_gaps(table, own, {time: blocks[time]}, q)
    return blocks


def match_labels(table: Table, items: Column, q: QMatrix, scoring: Scoring) -> Block:
    """A long table's items, as if each were an empty column, in the order of their numbers."""
    ordered = sorted(items.levels, key=lambda name: [t.zfill(20) for t in _tokens(name)])
    spellings = {plain_name(name): Column(name, items.codes[:0], []) for name in ordered}
    labels = list(spellings.values())
    if (q.items is None or q.numbered) and len(set(map(_shape, labels))) > 1:
        raise table.error(f"{listing(labels)} have no order to follow. Name the items in Q too.")
    block = max(match_columns(table, labels, q, scoring).values(), key=len)
    if strays := [label for label in labels if label not in block]:
        raise table.error(f"the item {listing(strays)} is missing from {q.table.source}. Add it.")
    return block


def plain_name(name: object) -> str:
    """A name in any letter case. 3.0 is the item 3."""
    return fold(name).removesuffix(".0") if is_number(name) else fold(name)


def by_name(columns: list[Column], q: QMatrix) -> Block:
    """The columns that have the Q-matrix's own names."""
    rows = {plain_name(item): j for j, item in enumerate(q.items or ())}
    return {c: rows[plain_name(c.name)] for c in columns if plain_name(c.name) in rows}


def has_made_up_names(columns: Sequence[Column]) -> bool:
    """Whether the names are V1, V2 or X1, X2, which R gives to columns that have none."""
    numbers = [c.name[1:] for c in columns if re.fullmatch(r"[VX]\d+", c.name)]
    return 2 * len(numbers) > len(columns) and count_up(int(numbers[0]), numbers)


def _by_part_of_name(columns: list[Column], q: QMatrix) -> Blocks:
    """Columns whose names hold an item's name or else its number."""
    spelt = [_tokens(item) for item in (q.names if q.items or q.row_numbers else ())]
    numbers = [tuple(filter(str.isdigit, tokens)) for tokens in spelt]
    named = {} if spelt == numbers else _blocks(columns, spelt)
    if len(_rows(named)) == len(spelt) or any(len(found) != 1 for found in numbers):
        return named
    numbered = _blocks(columns, numbers)
    most = max(map(len, numbered.values()), default=0)
    largest = {time: block for time, block in numbered.items() if len(block) == most}
    return largest if most == len(spelt) or not named else named


def _blocks(columns: list[Column], items: list[tuple[str, ...]]) -> Blocks:
    """Columns by the text around these runs of tokens. Each goes to its largest block."""
    rows = {tokens: j for j, tokens in enumerate(items)}
    lengths = sorted({len(tokens) for tokens in rows if tokens}, reverse=True)
    frames: dict[tuple[str, str], Block] = defaultdict(dict)
    for column in columns if len(rows) == len(items) else ():
        name = _MAXIMUM.sub("", column.name)
        tokens, spans = _tokens(name), [token.span() for token in _TOKEN.finditer(name)]
        for a, b in ((a, a + n) for n in lengths for a in range(len(tokens) - n + 1)):
            if tokens[a:b] in rows:
                frames[name[: spans[a][0]], name[spans[b - 1][1] :]][column] = rows[tokens[a:b]]
    chosen: dict[tuple[str, str], Block] = {}
    sizes: dict[Column, int] = {}
    for frame, block in sorted(frames.items(), key=lambda pair: -len(pair[1])):
        if len(block) == len(items) > 1 and len(block) in map(sizes.get, block):
            return {}  # t1i2, with as many times as items: either number could be the item's
        if not any(column in sizes for column in block):
            chosen[frame] = block
            sizes |= dict.fromkeys(block, len(block))
    # A word that all have just before the number is the items' stem: the I of I1_pre.
    stems = {"".join(_TOKEN.findall(before)[-1:]) for before, _ in chosen}
    stem = stems.pop() if len(stems) == 1 else ""
    labels = [re.sub(rf"{stem}[\W_]*$", "", before) + after for before, after in chosen]
    blocks = dict(zip((text.strip(" _.:-()[]") for text in labels), chosen.values(), strict=True))
    return blocks if len(blocks) == len(chosen) else {}


def _by_position(table: Table, free: list[Column], scoring: Scoring, times: int) -> list[Column]:
    """The columns that can be items, if there are just so many."""
    count = scoring.items * times
    possible = [column for column in free if scoring.may_fit(column)]
    scored = [column for column in possible if scoring.fits(column)]
    filled = [column for column in possible if column.levels != [""]]
    shapes = set(map(_shape, scored))
    alike = [column for column in possible if {_shape(column)} == shapes]  # I1 to I12, without sex
    # With nothing but other codes they are still items, for the sake of the message about those.
    coded = [column for column in free if len(column.levels) < 9 and not column.all_distinct]
    for columns in (possible, filled, alike, [] if scored else coded):
        if len(columns) == count:
            return columns
    doubtful = listing(column for column in possible if column not in scored)
    doubt = f", and {doubtful} with other codes may" if doubtful else ""
    raise table.error(
        f"{len(scored)} column(s) hold responses ({listing(scored)}){doubt}, but the Q-matrix has "
        f"{scoring.items} rows. Give the items the same names in both, or keep only their columns. "
        f"{_SIDE_BY_SIDE} {_LAYOUTS}"
    )


def _refuse_gaps(table: Table, free: list[Column], blocks: Blocks, q: QMatrix) -> None:
    """Refuse an item that is there twice at one time, or never."""
    for block in blocks.values():
        if twice := [q.names[j] for j, times in Counter(block.values()).items() if times > 1]:
            raise table.error(f"several columns for the item {listing(twice)}. {_SIDE_BY_SIDE}")
    if absent := [q.names[j] for j in sorted(set(range(len(q.q))) - _rows(blocks))]:
        remedy = "Correct the names, or remove those rows of Q." if blocks else _LAYOUTS
        if len({word(column.name) for column in free} & set(map(word, q.skills))) > 1:
            remedy = "Transpose the Q-matrix: it needs a row for each item."
        problem = f"the item {listing(absent)} of {q.table.source} is missing from {listing(free)}."
        raise table.error(f"{problem} {remedy}")


def _refuse_strays(
    table: Table, free: list[Column], blocks: Blocks, q: QMatrix, scoring: Scoring
) -> None:
    """Refuse to leave out a column that looks like the items."""
    used = {column for block in blocks.values() for column in block}
    others = [c for c in free if c not in used and scoring.may_fit(c)]
    shapes = Counter(map(_shape, used))
    if used != by_name(free, q).keys():  # another numbered series could be the items just as well
        series = Counter(map(_shape, others))
        shapes.update(shape for shape, size in series.items() if 2 * size > max(len(q.q), 2))
    strays = [column for column in others if _shape(column) in shapes]
    if max(shapes.values()) == 1:  # the names follow no pattern, so go by where a column stands
        places = [i for i, column in enumerate(free) if column in used]
        between = [column for column in free[places[0] : places[-1]] if column not in used]
        strays += [c for c in between if scoring.fits(c) and any(c.levels)]
    if any(len(block) < len(q.q) for block in blocks.values()):  # l12_post is no absent item
        strays += [c for c in others if not set(_tokens(c.name)).isdisjoint(map(fold, blocks))]
    if strays:
        problem = f"the item {listing(dict.fromkeys(strays))} is missing from {q.table.source}."
        remedy = _SIDE_BY_SIDE if len(strays) % len(q.q) == 0 else "Check the spelling."
        raise table.error(f"{problem} Add its row there, or remove it here. {remedy}")


def _rows(blocks: Blocks) -> set[int]:
    """The items that are in some block."""
    return {j for block in blocks.values() for j in block.values()}


def _tokens(name: str) -> tuple[str, ...]:
    """A name's words and numbers, so that `Item 01` is `item_1`."""
    return tuple(fold(token).lstrip("0") or "0" for token in _TOKEN.findall(name))


def _shape(column: Column) -> str:
    """What the names E1, E28 and E7b have in common."""
    return re.sub(r"\d+([a-z]$)?", "#", fold(column.name))
