"""Taking records to their files: shuffled, split and sharded, within a memory limit."""
