"""Examples and SequenceExamples, to and from the columns that they store."""
