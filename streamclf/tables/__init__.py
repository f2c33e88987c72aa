"""Commands that describe or divide a table, and learn nothing from it."""
