"""What a site allows to leave it. The site sets this, and no run can loosen it."""

from pydantic import Field

from umbel.errors import PolicyError
from umbel.options import Options
from umbel.settings import Method, Names, PathText
from umbel.strategies.lookup import BUILT_IN

USUAL = Method.model_construct()
USUAL_EPSILON_LIMIT = 10.0


class Policy(Options):
    min_class_count: int = Field(
        USUAL.min_class_count, ge=1, description="Withhold a class with fewer labelled nodes."
    )
    share_extras: bool = Field(
        False, description="Allow unmasked uploads beyond class means and counts, such as ridge's moments."
    )
    share_verdicts: bool = Field(
        True, description="Let the weak labels from `umbel explain` count in an upload, as true ones do."
    )
    key: PathText | None = Field(None, description="This site's masking key, from `umbel keys`.")
    roster: PathText | None = Field(
        None, description="All sites' public keys, as one file or a folder. With it, every upload is masked."
    )
    epsilon_limit: float | None = Field(
        None,
        gt=0,
        description="The ε that all of this site's uploads may spend together. Setting it forbids "
        f"uploads without noise. If it is not set, those with noise may spend {USUAL_EPSILON_LIMIT:g}.",
    )
    delta_limit: float = Field(1e-5, gt=0, le=0.01, description="The δ at which that ε is counted.")
    ledger: PathText | None = Field(None, description="The file that records ε spent and masks used.")

    @property
    def relies_on_noise(self) -> bool:
        """Whether noise stands in for min-class-count. Not if the site has raised that."""
        return self.min_class_count <= USUAL.min_class_count


class RunPolicy(Policy):
    """The policy of a site that answers someone else's runs.

    Two uploads of the same data under different settings are two equations, which can be solved for a
    single node or, under masks, a single site. So the site fixes every setting that shapes its upload.
    """

    strategies: Names = Field(
        (),
        description="The strategies that this site answers, separated by commas. By default the built-in "
        "ones, and under masks only spear: the sums of two strategies can tell sites apart.",
    )
    params: str = Field(USUAL.params, description="The --params that a plug-in must be run with.")
    alpha: float = Field(USUAL.alpha, ge=0, le=1, description="The --alpha that a run must use.")
    hops: int = Field(USUAL.hops, ge=0, le=100, description="The --hops that a run must use.")
    gamma: float = Field(USUAL.gamma, ge=0, description="The --gamma that a masked run must use.")

    @property
    def relies_on_noise(self) -> bool:
        """A run cannot choose that for the site. Setting an epsilon-limit does."""
        return super().relies_on_noise and bool(self.epsilon_limit)

    def permit(self, method: Method) -> None:
        """Refuse a run that the site has not agreed to. It goes by names, before any code is loaded."""
        strategies = self.strategies or ((USUAL.strategy,) if self.roster else tuple(BUILT_IN))
        alike = {"spear", "pooled"}  # Under noise they are one method.
        if not (
            method.strategy in strategies
            or (method.epsilon and method.strategy in alike and alike & {*strategies})
        ):
            raise PolicyError(
                f"This site answers only the strategies {', '.join(strategies)}. "
                f"To answer {method.strategy!r}, it must list that under `strategies` in its settings."
            )
        if method.min_class_count > max(self.min_class_count, USUAL.min_class_count):
            raise PolicyError(
                f"This site's min-class-count is {self.min_class_count}, and a run cannot raise it: "
                "the difference between two runs would expose what lies between. Each site sets its own."
            )
        fixed = {
            "alpha": not method.epsilon,
            "hops": not method.epsilon,
            "gamma": method.masked and not method.epsilon,
            "params": method.strategy not in BUILT_IN,
        }
        for name in (name for name, shapes_upload in fixed.items() if shapes_upload):
            if (asked := getattr(method, name)) != (own := getattr(self, name)):
                raise PolicyError(
                    f"This site answers only runs with {name} {own!r}, and this one has {asked!r}. "
                    f"To change that, it must set `{name}` in its settings."
                )
