"""Records that hold another protobuf message than an Example: --proto. Start at `choice.py`."""
