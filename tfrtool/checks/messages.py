"""The checks of records that hold another message than an Example."""

import re

from tfrtool.checks.findings import FindingKey, Findings
from tfrtool.checks.report import Occurrence
from tfrtool.messages.message_type import MessageType
from tfrtool.messages.unknown import has_unknown_fields, unknown_fields
from tfrtool.records.reader import Block

_INDEX = re.compile(r"\[[^\]]*\](?=\.)")  # as in `notes[3].pitch`


def check_messages(block: Block, findings: Findings, message: MessageType) -> None:
    for row, parsed in enumerate(message.parse_each(block.payloads())):
        faults: dict[FindingKey, str] = {}  # a record counts once under each key
        if parsed is None:
            faults[FindingKey("not_message")] = f"it does not parse as {message.name}"
        else:
            for name in parsed.FindInitializationErrors():
                key = FindingKey("missing", _INDEX.sub("", name))
                faults.setdefault(key, f"{name} is a required field")
            for name, words in unknown_fields(parsed) if has_unknown_fields(parsed) else ():
                faults.setdefault(FindingKey("unknown_field", name or None), words)
        for key, words in faults.items():
            findings.add(key, 1, [Occurrence(words, block.place(row))])
