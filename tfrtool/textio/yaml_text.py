"""The one loader for YAML. Every scalar stays text, so `no` is not false and `007` is not 7."""

from typing import Any

import yaml

from tfrtool.errors import DataError, Place

_SYNTAX_HINT = "Indent with spaces, and put a value that has : or \\ in it in single quotes."


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuse a repeated key, since one of its values would be lost."""
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key_node, _ in node.value:
            if (key := self.construct_object(key_node)) in seen:
                problem = f"the key {key!r} appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key_node.start_mark)
            seen.add(key)
        return mapping


def parse_yaml(text: str, path: str) -> Any:
    """The document as dicts, lists and strings, or a DataError that names `path`."""
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        place = Place(path, line=error.problem_mark.line + 1 if error.problem_mark else None)
        raise DataError(f"not valid YAML ({error.problem})", place, hint=_SYNTAX_HINT) from None
    except RecursionError:
        raise DataError("the YAML is nested too deeply", Place(path)) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # A value that does not fit its tag, as in `!!int x`, raises one of Python's own errors.
        reason = str(error).partition("\n")[0]
        raise DataError(f"not valid YAML ({reason})", Place(path), hint="Correct it.") from None
