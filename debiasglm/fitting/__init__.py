"""A call of a fitting function, its solved equation, and the record of it that tables are made from."""
