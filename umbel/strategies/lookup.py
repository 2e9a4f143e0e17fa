"""From `--strategy` to a rule. Built-in rules are found as plug-ins are."""

import inspect
from typing import ClassVar, get_origin

from pydantic import TypeAdapter, ValidationError

from umbel.errors import SettingsError
from umbel.files import parse_toml
from umbel.plugins import find_plugin
from umbel.settings import Method
from umbel.strategies.base import Rule
from umbel.strategies.pooled import Pooled
from umbel.strategies.ridge import Ridge
from umbel.strategies.robust import Robust
from umbel.strategies.spear import SpearRule

ONE_SHOT: tuple[type[Rule], ...] = (SpearRule, Pooled, Ridge, Robust)
BUILT_IN = {  # The baselines go by path, as they import torch.
    **{rule.name: f"{rule.__module__}:{rule.__name__}" for rule in ONE_SHOT},
    "fedavg": "umbel.baselines.fedavg:FedAvg",
    "fedprox": "umbel.baselines.fedprox:FedProx",
    "fedproto": "umbel.baselines.fedproto:FedProto",
    "fedgta": "umbel.baselines.fedgta:FedGta",
    "gcn": "umbel.baselines.centralised:Centralised",
}


def find_rule(method: Method) -> Rule:
    """Build the rule that `method` names, and check that it can do what `method` asks."""
    kind = rule_class(method.strategy)
    if method.epsilon:
        if not kind.under_noise:
            raise SettingsError(f"--epsilon covers class sums and counts, so not '{method.strategy}'.")
        kind, method = rule_class(kind.under_noise), method.model_copy(update={"strategy": kind.under_noise})
    rule = kind(method)
    if method.masked and not rule.additive:
        raise SettingsError(f"'{method.strategy}' looks at each site's upload, so it cannot run under masks.")
    if method.params:
        _set_params(rule, method.params)
    return rule


def rule_class(strategy: str) -> type[Rule]:
    return find_plugin(strategy, Rule, BUILT_IN, "umbel.strategies")


def strategy_for(**formats: str) -> str:
    """The first built-in strategy that declares these formats, or the default. A file never imports code."""
    matches = (rule for rule in ONE_SHOT if all(getattr(rule, k) == v for k, v in formats.items()))
    return next(matches, SpearRule).name


def parse_params(text: str) -> dict[str, object]:
    try:
        return parse_toml(f"params = {{{text}}}")["params"]
    except ValueError as error:
        raise SettingsError(f"""Write --params as in 'rounds=20, name="x"', not {text!r}.""") from error


def _set_params(rule: Rule, text: str) -> None:
    declared = {
        name: kind
        for ancestor in reversed(type(rule).__mro__)
        for name, kind in inspect.get_annotations(ancestor, eval_str=True).items()
        if get_origin(kind) is not ClassVar
    }
    for name, value in parse_params(text).items():
        if name not in declared:
            raise SettingsError(
                f"'{rule.method.strategy}' has no setting '{name}'. It has: {', '.join(declared) or 'none'}."
            )
        try:
            setattr(rule, name, TypeAdapter(declared[name]).validate_python(value))
        except ValidationError as error:
            raise SettingsError(f"--params {name}: {error.errors()[0]['msg']} (got {value!r}).") from None
