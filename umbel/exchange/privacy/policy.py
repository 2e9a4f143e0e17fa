"""What a site allows to leave it. The site sets this, and no run can loosen it."""

from pydantic import Field

from umbel.options import Options
from umbel.settings import PathText

USUAL_EPSILON_LIMIT = 10.0


class Policy(Options):
    min_class_count: int = Field(3, ge=1, description="Withhold a class with fewer labelled nodes.")
    share_extras: bool = Field(
        False, description="Allow unmasked uploads beyond prototypes and counts, such as ridge's moments."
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
