"""The features' roles: guessed, then overridden by a TFDS folder and by the user's flags."""

from collections.abc import Sequence
from dataclasses import replace

from tfrtool.conventions.features import read_record
from tfrtool.conventions.pictures import images_of_schema
from tfrtool.conventions.roles import FeatureRoles, find_roles
from tfrtool.errors import UsageError, check_choice, warn
from tfrtool.summary.options import SummaryOptions

_RECORDS_FOR_ROLES = 32


def chosen_roles(payloads: Sequence[bytes], options: SummaryOptions) -> FeatureRoles:
    """Guess the features' roles from the first records. The user's choices override the guess."""
    if options.message:  # the conventions for names are those of Examples
        return FeatureRoles(label=options.label)
    records = [read_record(payload) for payload in payloads[:_RECORDS_FOR_ROLES]]
    roles = find_roles(records, options.schema)
    if not (names := sorted({name for record in records for name in record})):
        return roles
    if options.declared:
        declared = options.declared.applied_to(roles, names)
        is_given = options.schema and images_of_schema(options.schema, records)
        roles = replace(declared, images=roles.images) if is_given else declared
    for name in (options.label, options.image or (roles.image and roles.image.name)):
        if name is not None:
            check_choice("feature", name, names)
    if options.image is not None:
        roles = replace(roles, images=tuple(i for i in roles.images if i.name == options.image))
        if not roles.images:
            raise UsageError(
                f"cannot tell how {options.image!r} holds pictures",
                hint=f"Say how, as in --schema '{options.image}:raw-uint8[48,64,3]'.",
            )
    if options.label not in (None, roles.label):  # any class names found belong to another label
        caption = None if roles.caption in roles.class_features else roles.caption
        roles = replace(roles, label=options.label, caption=caption)
    return roles


def roles_for_showing(payloads: Sequence[bytes], options: SummaryOptions) -> FeatureRoles:
    """Like `chosen_roles`, with a warning if the pictures' dtype is in doubt."""
    roles = chosen_roles(payloads, options)
    if roles.image and roles.image.doubt:
        warn(roles.image.doubt)
    return roles
