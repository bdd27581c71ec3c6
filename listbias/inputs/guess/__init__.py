"""A field map from rows. Only this step knows the usual names of columns, and tries spellings."""
