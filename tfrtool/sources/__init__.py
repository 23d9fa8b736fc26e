"""What users bring, as rows: label lists, class folders, annotations, tables and arrays."""
