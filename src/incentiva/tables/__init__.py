"""Read and write tables: CSV, spreadsheets and data in memory."""

from incentiva.tables.problems import Problems
from incentiva.tables.reading import read_table
from incentiva.tables.spelling import plain
from incentiva.tables.table import Table
from incentiva.tables.writing import write_table

__all__ = ["Problems", "Table", "plain", "read_table", "write_table"]
