"""What users bring, as rows: labelled images, tables, class lists and mappings."""
