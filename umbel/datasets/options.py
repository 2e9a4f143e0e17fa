"""The options that say how to read a graph."""

from typing import ClassVar, Literal, TypedDict

from pydantic import Field

from umbel.options import Options


class DataOptions(Options):
    quantities: ClassVar[bool] = (
        False  # Whether labels may be a regression's target, each named by its value.
    )

    nodes: str | None = Field(None, description="The node table, where the folder leaves doubt.")
    edges: str | None = Field(None, description="The edge list, where the folder leaves doubt.")
    id: str | None = Field(None, description="The column of node ids.")
    label: str | None = Field(None, description="The column of classes.")
    text: str | None = Field(None, description="Columns to read as text or categories, separated by commas.")
    features: str | None = Field(None, description="Feature columns separated by commas, or a matrix file.")
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, where a number such as 1,234 leaves doubt."
    )
    unknown_nodes: Literal["skip", "add"] | None = Field(
        None, description="Accept edges to nodes that the node table lacks: skip the edges, or add the nodes."
    )
    as_stored: bool = Field(False, description="Keep edge directions, duplicates and self-loops.")


class DataKeywords(TypedDict, total=False):
    """`DataOptions`, as an editor and a type checker see them."""

    nodes: str | None
    edges: str | None
    id: str | None
    label: str | None
    text: str | None
    features: str | None
    decimal: Literal["point", "comma"] | None
    unknown_nodes: Literal["skip", "add"] | None
    as_stored: bool
