"""The options that say how to read a graph."""

from pydantic import Field

from umbel.options import Options


class DataOptions(Options):
    nodes: str | None = Field(None, description="The node table, where the folder leaves doubt.")
    edges: str | None = Field(None, description="The edge list, where the folder leaves doubt.")
    id: str | None = Field(None, description="The column of node ids.")
    label: str | None = Field(None, description="The column of classes.")
    text: str | None = Field(None, description="The columns of free text, separated by commas.")
    features: str | None = Field(None, description="Feature columns separated by commas, or a matrix file.")
    as_stored: bool = Field(False, description="Keep edge directions, duplicates and self-loops.")
