"""The TOML task file. docs/relational.md describes it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from umbel.errors import DataError
from umbel.files import parse_toml


def _in_utc(value: object) -> datetime:
    """Only a TOML date or ISO text. Left to pydantic, the year 2016 would be a count of seconds."""
    moment = datetime.fromisoformat(str(value))
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, BeforeValidator(_in_utc)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class TableSection(Section):
    file: str | None = None
    implied: bool = False  # It has no file: its rows are the keys that links to it mention.
    key: str | None = None
    time: str | None = None
    time_format: str | None = None
    links: dict[str, str] = {}
    numbers: list[str] = []
    categories: list[str] = []
    text: list[str] = []


class TargetSection(Section):
    entity: str
    table: str
    link: str | None = None
    aggregate: Literal["count", "sum", "mean"] = "count"
    column: str | None = None
    where: dict[str, str | list[str]] = {}
    days: float = Field(gt=0, le=36_500)
    active_days: float | None = Field(None, gt=0, le=36_500)
    about: str = ""


class CutoffSection(Section):
    train: list[Moment] = Field(min_length=1)
    validation: Moment
    test: Moment | None = None
    predict: Moment | None = None

    @property
    def last(self) -> datetime:
        if (last := self.test or self.predict) is None or (self.test and self.predict):
            raise ValueError("cutoffs needs either test, to score the past, or predict, for the future")
        return last


class TaskFile(Section):
    format: Literal[1] = 1
    target: TargetSection
    cutoffs: CutoffSection
    tables: dict[str, TableSection]

    @property
    def target_links(self) -> list[str]:
        """The columns that could join the target's table to the entity. A valid file has one."""
        links = self.tables[self.target.table].links
        return [
            c for c, parent in links.items() if parent == self.target.entity and self.target.link in (None, c)
        ]

    @model_validator(mode="after")
    def _tables_fit(self) -> Self:
        target, used = self.target, {"target.entity": self.target.entity, "target.table": self.target.table}
        links = {
            f"tables.{name}.links.{c}": to for name, t in self.tables.items() for c, to in t.links.items()
        }
        for place, name in (used | links).items():
            if name not in self.tables:
                raise ValueError(f"{place} names the table '{name}', but there is no [tables.{name}]")
            if place in links and not (self.tables[name].key or self.tables[name].implied):
                raise ValueError(f"{place} points at '{name}', which therefore needs a key")
        for name, table in self.tables.items():
            if table.implied and (table.model_fields_set != {"implied"} or name not in links.values()):
                raise ValueError(
                    f"tables.{name} is implied, so it takes no other setting, and needs a link to it"
                )
        if not self.tables[target.table].time:
            raise ValueError(f"tables.{target.table} holds the target, so it needs a time column")
        if len(self.target_links) != 1:
            raise ValueError(
                f"target.link must name one of the links from '{target.table}' to '{target.entity}'"
            )
        if (target.aggregate == "count") == bool(target.column):
            raise ValueError("target.column goes with the aggregate sum or mean, and each of those needs it")
        return self

    @model_validator(mode="after")
    def _windows_end_in_time(self) -> Self:
        cutoffs = self.cutoffs
        for earlier, later in [(max(cutoffs.train), cutoffs.validation), (cutoffs.validation, cutoffs.last)]:
            if earlier + timedelta(self.target.days) > later:
                raise ValueError(
                    f"the {self.target.days:g}-day window from {earlier:%Y-%m-%d} ends after the cut-off "
                    f"{later:%Y-%m-%d}, so its targets would leak that cut-off's future"
                )
        return self


def read_task_file(path: Path) -> TaskFile:
    try:
        return TaskFile.model_validate(parse_toml(path.read_text("utf-8-sig")))
    except ValidationError as error:
        problems = [
            [str(path), ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")]
            for problem in error.errors()
        ]
        raise DataError("\n".join(": ".join(filter(None, problem)) for problem in problems)) from None
    except (ValueError, OSError) as error:
        raise DataError(f"Cannot read {path}: {error}") from None
