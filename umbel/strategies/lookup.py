"""From `--strategy` to a rule. Built-in rules come through the same door as plug-ins."""

import inspect
import tomllib

from pydantic import TypeAdapter, ValidationError

from umbel.errors import SettingsError
from umbel.plugins import find_plugin
from umbel.settings import Method
from umbel.strategies.base import AdditiveRule, Rule

BUILT_IN = {
    "spear": "umbel.strategies.spear:Shrinkage",
    "pooled": "umbel.strategies.pooled:Pooled",
    "ridge": "umbel.strategies.ridge:Ridge",
    "robust": "umbel.strategies.robust:Robust",
    "fedavg": "umbel.baselines.fedavg:FedAvg",
    "fedprox": "umbel.baselines.fedprox:FedProx",
    "fedproto": "umbel.baselines.fedproto:FedProto",
    "fedgta": "umbel.baselines.fedgta:FedGta",
    "gcn": "umbel.baselines.centralised:Centralised",
}


def find_rule(method: Method) -> Rule:
    """Build the rule that `method` names, and check that it can do what `method` asks."""
    if method.epsilon:
        if method.strategy not in ("spear", "pooled"):
            raise SettingsError(f"--epsilon covers class sums and counts, so not '{method.strategy}'.")
        # Shrinkage is not linear in a site's data, so noise goes on the sums that it would shrink.
        method = method.model_copy(update={"strategy": "pooled"})
    rule = find_plugin(method.strategy, Rule, BUILT_IN, "umbel.strategies")(method)
    if method.masked and not isinstance(rule, AdditiveRule):
        raise SettingsError(f"'{method.strategy}' looks at each site's upload, so it cannot run under masks.")
    if method.params:
        _set_params(rule, method.params)
    return rule


def _set_params(rule: Rule, text: str) -> None:
    try:
        params = tomllib.loads(f"params = {{{text}}}")["params"]
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"""Write --params as in 'rounds=20, name="x"', not {text!r}.""") from error
    declared = {
        name: kind
        for ancestor in reversed(type(rule).__mro__)
        for name, kind in inspect.get_annotations(ancestor, eval_str=True).items()
    }
    for name, value in params.items():
        if name not in declared:
            raise SettingsError(
                f"'{rule.method.strategy}' has no setting '{name}'. It has: {', '.join(declared) or 'none'}."
            )
        try:
            setattr(rule, name, TypeAdapter(declared[name]).validate_python(value))
        except ValidationError as error:
            raise SettingsError(f"--params {name}: {error.errors()[0]['msg']} (got {value!r}).") from None
