"""What the user said about how to read the labels."""

from dataclasses import dataclass

from tfrtool.errors import check_choice


@dataclass(frozen=True)
class LabelOptions:
    """None leaves a choice to be detected. A column is a heading, or a number from 1."""

    encoding: str | None
    path_column: str | None
    label_column: str | None  # several are joined by commas
    split_column: str | None
    key_columns: tuple[str, ...]  # those of --group or --key
    type: str | None
    separator: str | None  # "none" keeps a cell whole
    classes: str | None  # the file that gives the class ids
    first_class: int
    layout: str | None  # if the user named one
    masks: str | None  # their folder
    mask_suffix: str | None
    skip_errors: bool

    def __post_init__(self) -> None:
        if self.type is not None:
            check_choice("label type", self.type, ("int", "float", "name", "text", "none"))

    @property
    def wants_boxes(self) -> bool:
        return self.layout == "detection"

    @property
    def wants_masks(self) -> bool:
        return (self.masks, self.mask_suffix) != (None, None) or self.layout == "segmentation"

    @property
    def columns(self) -> tuple[str | None, ...]:
        return self.path_column, self.label_column, self.split_column

    @property
    def has_separator(self) -> bool:
        """Whether a separator was named, so that a cell may hold several labels."""
        return self.separator not in (None, "none")
