"""The options that say how to read a graph."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, TypedDict

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr

from umbel.options import Options


def _words(value: Any) -> Any:
    """A list may come as text with commas, and pairs as a dict."""
    if isinstance(value, Mapping):
        return [f"{old}={new}" for old, new in value.items()]
    items = str(value).split(",") if isinstance(value, str | int) else value
    return [str(item).strip() for item in items] if isinstance(items, list | tuple | set) else value


def _never_empty(words: tuple[str, ...]) -> tuple[str, ...]:
    """No word at all is kept as a space, since Flower's run config takes '' for an option not given."""
    return tuple(filter(None, words)) or (" ",)


def _pairs(items: tuple[str, ...]) -> tuple[str, ...]:
    if not all(old.strip() and new.strip() for old, _, new in (item.rpartition("=") for item in items)):
        raise ValueError("write it as OLD=NEW,OLD=NEW")
    return items


def _codec(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("no such encoding is known. Excel writes cp1252 or utf-16") from None
    return name


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


class DataOptions(Options):
    # Whether labels may be a regression's target, each named by its value.
    quantities: ClassVar[bool] = False

    nodes: str | None = Field(None, description="The node table, where the folder leaves doubt.")
    edges: str | None = Field(None, description="The edge list, where the folder leaves doubt.")
    id: str | None = Field(None, description="The column of node ids.")
    label: str | None = Field(None, description="The column of classes.")
    unlabelled: Annotated[Words, AfterValidator(_never_empty)] | None = Field(
        None, description="The words that mean no label, in place of NA, None, null, #N/A and their like."
    )
    rename: Annotated[Words, AfterValidator(_pairs)] | None = Field(
        None, description="OLD=NEW,...: the agreed names for this site's classes or columns."
    )
    source: str | None = Field(None, description="The edge list's column of sources, by name or from 1.")
    target_column: str | None = Field(None, description="The edge list's column of targets.")
    weight: str | None = Field(None, description="The edge list's column of weights. Without it, each is 1.")
    text: str | None = Field(None, description="Columns to read as text or categories, separated by commas.")
    features: str | None = Field(None, description="Feature columns separated by commas, or a matrix file.")
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, where a number such as 1,234 leaves doubt."
    )
    dates: Literal["day-first", "month-first"] | None = Field(
        None, description="The order of day and month, where dates such as 03/04/2024 leave doubt."
    )
    encoding: Annotated[str, AfterValidator(_codec)] | None = Field(
        None, description="The text files' encoding, if not UTF-8: cp1252 or utf-16 from Excel."
    )
    unknown_nodes: Literal["skip", "add"] | None = Field(
        None, description="Accept edges to nodes that the node table lacks: skip the edges, or add the nodes."
    )
    as_stored: bool = Field(False, description="Keep edge directions, duplicates and self-loops.")

    _label_may_be_absent: bool = PrivateAttr(False)
    _own_columns: frozenset[str] = PrivateAttr(frozenset())
    _public_classes: tuple[str, ...] = PrivateAttr(())

    def pinned_to(self, classes: Iterable[str]) -> Self:
        """Read for an upload with noise, of these public classes: so that no row sways how another is read."""
        options = self.model_copy()
        options._public_classes = tuple(classes)
        return options

    @property
    def public_classes(self) -> tuple[str, ...]:
        """Empty unless the reading is pinned."""
        return self._public_classes

    @property
    def meanings(self) -> dict[str, Any]:
        """The options given that say what cells mean. Later data must be read with them too."""
        return self.model_dump(
            mode="json", include={"dates", "decimal", "rename", "unlabelled", "weight"}, exclude_none=True
        )

    def remembering(self, meanings: Mapping[str, Any]) -> Self:
        """With earlier `meanings`, wherever no other is given."""
        earlier = {name: value for name, value in meanings.items() if getattr(self, name) is None}
        return self.model_copy(update={k: tuple(v) if isinstance(v, list) else v for k, v in earlier.items()})

    def with_own_columns(self, names: Iterable[str]) -> Self:
        """Beside a model's columns, read those of these that the table has."""
        options = self.model_copy()
        options._own_columns = frozenset(names)
        return options

    @property
    def own_columns(self) -> frozenset[str]:
        return self._own_columns

    def expecting_label(self, column: str) -> Self:
        """Unless `label` is set, take the labels from this column if there is one, and from no other."""
        if self.label or not column:
            return self
        options = self.model_copy(update={"label": column})
        options._label_may_be_absent = True
        return options

    @property
    def label_may_be_absent(self) -> bool:
        return self._label_may_be_absent

    @property
    def new_names(self) -> dict[str, str]:
        return {
            old.strip(): new.strip() for old, _, new in (pair.rpartition("=") for pair in self.rename or ())
        }


class DataKeywords(TypedDict, total=False):
    """`DataOptions`, as an editor and a type checker see them."""

    nodes: str | None
    edges: str | None
    id: str | None
    label: str | None
    unlabelled: str | Sequence[str] | None
    rename: str | Sequence[str] | Mapping[str, str] | None
    source: str | None
    target_column: str | None
    weight: str | None
    text: str | None
    features: str | None
    decimal: Literal["point", "comma"] | None
    dates: Literal["day-first", "month-first"] | None
    encoding: str | None
    unknown_nodes: Literal["skip", "add"] | None
    as_stored: bool
