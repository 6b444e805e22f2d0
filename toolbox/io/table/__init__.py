"""The formats of tables, and how their cells become columns."""
