"""The table reader and writer, as users import them."""

from incentiva.io.tables import Problems, Table, TableSource, plain, read_table, write_table

__all__ = ["Problems", "Table", "TableSource", "plain", "read_table", "write_table"]
