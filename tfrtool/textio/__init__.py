"""Text as people save it: files, JSON, protobuf text, and what a cell means."""
