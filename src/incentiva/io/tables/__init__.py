"""Read and write tables: CSV, spreadsheets and data in memory."""

from incentiva.core.names import plain
from incentiva.io.tables.problems import Problems
from incentiva.io.tables.reading import TableSource, read_table
from incentiva.io.tables.table import Table
from incentiva.io.tables.writing import write_table

__all__ = ["Problems", "Table", "TableSource", "plain", "read_table", "write_table"]
