"""The published tables that `corefgrid reproduce` can run. A new one is a file and a line here."""

from pkgutil import resolve_name

from datamodules.errors import unknown_name
from jobs.reproduce.table import PaperTable

TABLES = {"gap-table3": "jobs.reproduce.gap:TABLE3"}


def find_table(name: str) -> PaperTable:
    if name.lower() not in TABLES:
        raise unknown_name("table", name, TABLES)
    table: PaperTable = resolve_name(TABLES[name.lower()])
    return table
