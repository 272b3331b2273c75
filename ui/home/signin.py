"""How people sign in, and who may: `sign-in.toml` in the home folder, or the environment.

It is read at every click, so a change to the lists holds at once. A setup that is begun but not
finished is an error, never an open door.
"""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from agent import StepglassError

FILE = "sign-in.toml"
LISTS = ("members", "admins")
SHORTEST_COOKIE_SECRET = 32
DISCOVERY = "/.well-known/openid-configuration"


class SignIn(Struct, frozen=True, forbid_unknown_fields=True):
    public_url: str
    oidc_issuer: str
    oidc_client_id: str
    oidc_client_secret: str
    cookie_secret: str
    admins: tuple[str, ...]
    members: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"https?://[\w.:\[\]-]+/?", self.public_url, re.ASCII | re.I):
            raise ValueError("public_url must be like https://stepglass.example.com, with no path")
        if not self.oidc_issuer.startswith(("https://", "http://")):
            raise ValueError("oidc_issuer must begin with https://")
        if not (self.oidc_client_id and self.oidc_client_secret):
            raise ValueError("oidc_client_id and oidc_client_secret must not be empty")
        if len(self.cookie_secret) < SHORTEST_COOKIE_SECRET:
            raise ValueError(f"cookie_secret needs {SHORTEST_COOKIE_SECRET} random characters")
        if not self.admins:
            raise ValueError("admins must name someone")
        for entry in (*self.admins, *self.members):
            if not re.fullmatch(r"[^@\s*]*@[^@\s*,]+", entry):
                raise ValueError(f"{entry!r} is neither an address nor an @domain")

    @property
    def origin(self) -> str:
        """The public URL as a browser writes it."""
        url = urlsplit(self.public_url.lower())
        usual_port = ":443" if url.scheme == "https" else ":80"
        return f"{url.scheme}://{url.netloc.removesuffix(usual_port)}"

    def admit(self, claims: Mapping[str, Any]) -> str:
        """The name of the person whom the provider vouches for, if they may enter."""
        if not (email := _folded(str(claims.get("email") or ""))):
            raise StepglassError("Your sign-in provider gave no e-mail address for this account.")
        if claims.get("email_verified") not in (True, "true"):
            raise StepglassError(f"Your sign-in provider has not verified {email}.")
        if not _listed(email, (*self.admins, *self.members)):
            raise StepglassError(f"{email} is not on the list. Ask an administrator to add it.")
        return email

    def is_admin(self, user: str) -> bool:
        return _listed(user, self.admins)

    def for_streamlit(self) -> dict[str, str]:
        """The `auth` table of its secrets."""
        return {
            "redirect_uri": f"{self.origin}/oauth2callback",
            "cookie_secret": self.cookie_secret,
            "client_id": self.oidc_client_id,
            "client_secret": self.oidc_client_secret,
            "server_metadata_url": self.oidc_issuer.removesuffix(DISCOVERY).rstrip("/") + DISCOVERY,
        }


def read(folder: Path) -> SignIn | None:
    """None if nothing is set up. `STEPGLASS_<KEY>` takes the place of the file's `key`."""
    variables = tuple(
        (key, value)
        for key in SignIn.__struct_fields__
        if (value := os.environ.get(f"STEPGLASS_{key.upper()}", "").strip())
    )
    path = folder / FILE
    try:
        if path.exists():
            return _parsed(path.read_text("utf-8-sig"), variables)
        return _parsed("", variables) if variables else None
    except (OSError, ValueError) as error:
        raise StepglassError(
            f"Sign-in is not set up rightly: {error}. Mend {path} or its STEPGLASS_ variable."
        ) from None


@lru_cache(1)
def _parsed(content: str, variables: tuple[tuple[str, str], ...]) -> SignIn:
    values = tomllib.loads(content) | dict(variables)
    for key in LISTS:
        if isinstance(values.get(key), str):
            values[key] = values[key].replace(",", " ").split()
    return msgspec.convert(values, SignIn)


def _listed(email: str, entries: tuple[str, ...]) -> bool:
    name, _, domain = email.rpartition("@")
    return bool(name) and any(_folded(entry) in (email, f"@{domain}") for entry in entries)


def _folded(address: str) -> str:
    """ASCII letters only: `str.lower` would make the Kelvin sign a k, and two people one."""
    return address.encode().lower().decode()
