"""ECC's profiles and modules, of which ecc ships one module."""

from ecc_state.errors import EccError
from ecc_state.installs import MODULE

PROFILES = ("developer", "full")  # those of ECC's that hold our module


def check_selection(profile: str | None, modules: str | None) -> None:
    hint = f"ecc ships only the {MODULE} module: use --modules {MODULE}, or --profile {' or '.join(PROFILES)}"
    if profile is not None and profile not in PROFILES:
        raise EccError(f'cannot install the profile "{profile}"', hint)
    for module in filter(None, map(str.strip, (modules or "").split(","))):
        if module != MODULE:
            raise EccError(f'cannot install the module "{module}"', hint)
