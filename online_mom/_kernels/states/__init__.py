"""Everything that holds data. `protocol` says what each of them can do."""
