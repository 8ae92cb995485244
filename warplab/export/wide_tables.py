"""Fits tables to a page: columns share the width, and what is still too wide is cut in parts."""

import copy

from bs4 import BeautifulSoup, Tag

from warplab.export.code import width

PAGE = 112  # characters of a table's type that fit a line, with some to spare
PADDING = 3
LONGEST_WORD = 24  # longer ones may be broken anywhere


def _rows(table: Tag) -> list[list[Tag]]:
    rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
    return [list(row.find_all(["td", "th"], recursive=False)) for row in rows]


def _widths(table: Tag) -> list[tuple[float, float]]:
    """For each column, the width of its longest word and of its longest cell."""
    columns: dict[int, tuple[float, float]] = {}
    for row in _rows(table):
        for number, cell in enumerate(row):
            text = cell.get_text()
            scale = 1.15 if cell.code or cell.name == "th" else 1.0
            word = min(max(map(width, text.split()), default=0), LONGEST_WORD)
            least, most = columns.get(number, (0.0, 0.0))
            columns[number] = (max(least, scale * word), max(most, scale * width(text)))
    return [(least + PADDING, most + PADDING) for least, most in columns.values()]


def _split(table: Tag) -> list[Tag]:
    """Tables that fit, each with the first column and some of the others."""
    least = [narrowest for narrowest, _ in _widths(table)]
    groups = [[0]]
    for column in range(1, len(least)):
        if len(groups[-1]) > 1 and sum(least[n] for n in [*groups[-1], column]) > PAGE:
            groups.append([0])
        groups[-1].append(column)
    if len(groups) == 1:
        return [table]
    parts = [copy.copy(table) for _ in groups]
    for part, group in zip(parts, groups, strict=True):
        for row in _rows(part):
            for number, cell in enumerate(row):
                if number not in group:
                    cell.decompose()
    table.replace_with(*parts)
    return parts


def fit_tables(soup: BeautifulSoup) -> None:
    for whole in soup.find_all("table"):
        if whole.select("[colspan], [rowspan]"):
            continue  # its cells are not in plain columns, so Typst decides alone
        for table in _split(whole):
            widths = _widths(table)
            least, most = sum(w[0] for w in widths), sum(w[1] for w in widths)
            if most > PAGE and most > least:
                spare = max(PAGE - least, 0) / (most - least)
                shares = [low + spare * (high - low) for low, high in widths]
                columns = soup.new_tag("colgroup")
                for share in shares:
                    columns.append(soup.new_tag("col", width=f"{share / sum(shares):.2%}"))
                table.insert(table.index(table.caption) + 1 if table.caption else 0, columns)
