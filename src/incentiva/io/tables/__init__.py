"""Read and write tables: CSV, spreadsheets, Parquet, Stata and data in memory."""

from incentiva.core.names import plain
from incentiva.io.tables.dates import DATE_ORDERS
from incentiva.io.tables.features import read_features, table_features
from incentiva.io.tables.problems import Problems
from incentiva.io.tables.reading import TableSource, read_table, size_limit
from incentiva.io.tables.table import Table
from incentiva.io.tables.writing import write_table

__all__ = [
    "DATE_ORDERS",
    "Problems",
    "Table",
    "TableSource",
    "plain",
    "read_features",
    "read_table",
    "size_limit",
    "table_features",
    "write_table",
]
