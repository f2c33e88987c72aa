"""Tables written chunk by chunk: workers render the chunks, and one writer joins them in order."""

from streamclf.writing.output import Format, TableWriter, format_for, open_table

__all__ = ["Format", "TableWriter", "format_for", "open_table"]
