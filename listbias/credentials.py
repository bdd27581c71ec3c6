"""Take the credentials out of a request's body, before it is saved.

A changed body is no longer the user's request, so each rule asks for good evidence. Each pattern
either starts where a word does or has a bounded length, which keeps the time linear.
"""

import json
import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from listbias.records import Json

REDACTED = "[redacted]"

# How a secret's name ends, in lower case and without separators.
_SECRET_NAMES = tuple(
    "authorization authorizationtoken apikey apitoken apisecret password passwd passphrase "
    "accesstoken refreshtoken authtoken bearertoken sessiontoken securitytoken privatetoken "
    "bottoken adtoken idtoken clientsecret secretkey accesskey privatekey accountkey "
    "subscriptionkey signingsecret webhooksecret setcookie".split()
)
# These also name ordinary things, so the value must look random as well.
_AMBIGUOUS_NAMES = ("token", "secret", "cookie", "credential", "credentials", "auth")
_ORDINARY_TOKENS = tuple(
    f"{kind}token"
    for kind in "page next continuation pagination cursor sync idempotency client resume".split()
)
_SIGNED_PARAMETERS = frozenset({"sig", "signature", "xamzsignature", "xgoogsignature"})
_SCHEMA_MAPS = frozenset({"properties", "patternProperties", "$defs", "definitions"})
_OPAQUE_KEYS = frozenset({"signature", "thought_signature", "encrypted_content", "encrypted_index"})

_BASE64 = re.compile(r"(?:data:[\w/+.-]++;base64,[A-Za-z0-9+/]*+|[A-Za-z0-9+/]{200,}+)=*+")
_PLACEHOLDER = re.compile(
    r"|\[redacted\]|<.*>|\$?\{.*\}|\$[A-Z_]+|[*.x]+|(?i:string|str|none|null|true|false)"
)
_TOKEN = re.compile(
    r"""(?<![\w-])(?:
        sk-(?=[\w-]*?[A-Za-z0-9]{16})(?=[\w-]*?[0-9A-Z])[\w-]++
      | sk-(?:proj|ant|svcacct|admin|or|live|test)-[\w-]{12,}+
      | (?:[sr]k_(?:live|test)_|gh[pousr]_|hf_|gsk_|xai-|npm_|whsec_)[A-Za-z0-9]{20,}+
      | (?:github_pat_|glpat-|ya29\.)[\w-]{20,}+
      | xox[a-z]-[A-Za-z0-9-]{10,}+
      | A[KS]IA[A-Z0-9]{16}\b
      | AIza[\w-]{30,}+
      | eyJ[\w-]{8,}+\.eyJ[\w-]++\.[\w-]*+
    )
    | -----BEGIN[A-Z ]{0,20}\ PRIVATE\ KEY(?:\ BLOCK)?-----
      (?:(?:(?!-----)[\s\S])*+-----END[A-Z ]{1,40}-----|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)++)
    """,
    re.VERBOSE | re.ASCII,
)
_BEARER = re.compile(r"\b[Bb]earer ++(?P<value>[\w~+/-]++(?:\.[\w~+/-]++)*+=*+)", re.ASCII)
_AUTHORIZATION = re.compile(
    r"(?i:authorization: *+(?:basic|bearer|token) ++)(?P<value>[\w.~+/=-]{8,}+)"
)
_URL_PASSWORD = re.compile(r"://[^\s/:@\"']*+:(?P<value>[^\s/\"'?#]{1,256})@")
_QUERY = re.compile(r"[?&](?:amp;)?(?P<name>[\w-]++)=(?P<value>[^\s&#\"'<>\\)]++)")
_NAME = r"(?<![\w-])(?P<name>[\w-]++)"
_QUOTED = re.compile(
    _NAME
    + r"""(?:\\?["']\s*+:|\ ?=|:)\s*+(?P<quote>\\?["'])
    (?=(?P<value>(?:(?!(?P=quote))(?:\\.|[^\\\n])){1,4096}+)(?P=quote))""",
    re.VERBOSE,
)
_ASSIGNED = re.compile(_NAME + r"=(?=(?P<value>[^\s&,;\"'`\\)]{1,512}+))")
_LABELLED = re.compile(_NAME + r": (?=(?P<value>[^\s,;\"'`\\]{8,}+))")
_CODE = re.compile(r"[=\[{]|[A-Za-z_][\w.]*+[(\[]|[A-Za-z_]++(?:\.[A-Za-z_]++)++$")
# A text without a pattern's clues has no match, and they are much faster to look for.
_ANY_CLUE = re.compile(r"[-_=:]|earer |A[KS]IA|AIza|eyJ|ya29")
_TOKEN_CLUES = "sk- k_live k_test ghp_ gho_ ghu_ ghs_ ghr_ hf_ gsk_ xai- npm_ whsec_".split()
_TOKEN_CLUES += "github_pat_ glpat- ya29. xox akia asia aiza eyj -----begin".split()
_NAME_CLUES = "auth key token secret pass cookie credential sig".split()


def redact(body: Json, also: Collection[str] = ()) -> Json:
    """A copy of the body with each credential, and each string of `also`, as "[redacted]"."""
    spellings = {
        spelling
        for secret in also
        if secret
        for spelling in (secret, json.dumps(secret)[1:-1], quote(secret, "", errors="replace"))
    }
    redacted: Json = _redact_value(body, "", sorted(spellings, key=len, reverse=True))
    return redacted


def _redact_value(value: Any, key: str, known: Sequence[str], in_headers: bool = False) -> Any:
    if isinstance(value, str):
        if value and (in_headers or _is_secret(key, value)):
            return REDACTED
        value = _redact_known(value, known)
        return value if key in _OPAQUE_KEYS else _redact_text(value, known)
    if isinstance(value, list):
        return [_redact_value(entry, key, known, in_headers) for entry in value]
    if not isinstance(value, dict):
        return value
    redacted = {}
    for name, entry in value.items():
        holds_headers = (
            isinstance(entry, dict) and name.lower().endswith("headers") and key not in _SCHEMA_MAPS
        )
        # A list of headers or variables has entries such as {"name": "API_KEY", "value": ...}.
        label = str(value.get("name", name)) if name == "value" else name
        redacted[_redact_known(name, known)] = _redact_value(
            entry, label, known, in_headers or holds_headers
        )
    return redacted


def _redact_known(text: str, known: Sequence[str]) -> str:
    for secret in known:
        if secret in text:
            text = REDACTED.join(part.replace(secret, REDACTED) for part in text.split(REDACTED))
    return text


def _redact_text(text: str, known: Sequence[str]) -> str:
    if not _ANY_CLUE.search(text) or _BASE64.fullmatch(text):
        return text
    if text.lstrip().startswith(("{", "[")):
        try:
            held = json.loads(text)
            redacted = _redact_value(held, "", known)
        except (ValueError, RecursionError):
            pass
        else:
            return text if redacted == held else json.dumps(redacted, ensure_ascii=False)
    has_clue = text.lower().__contains__
    if any(map(has_clue, _TOKEN_CLUES)):
        text = _TOKEN.sub(REDACTED, text)
    spans = []
    for clues, pattern, is_credential in _RULES:
        if any(map(has_clue, clues)):
            spans += [
                match.span("value") for match in filter(is_credential, pattern.finditer(text))
            ]
    return _redact_spans(text, spans)


def _redact_spans(text: str, spans: list[tuple[int, int]]) -> str:
    """Spans that overlap become one."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join(parts) + text[done:]


@lru_cache(maxsize=4096)
def _normalize(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


def _is_secret(name: str, value: str) -> bool:
    name = _normalize(name[-64:])
    if name.endswith(_SECRET_NAMES):
        return not _PLACEHOLDER.fullmatch(value)
    is_ambiguous = name.endswith(_AMBIGUOUS_NAMES) and not name.endswith(_ORDINARY_TOKENS)
    return is_ambiguous and _looks_random(value, 16)


def _looks_random(value: str, shortest: int) -> bool:
    has_both = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return len(value) >= shortest and has_both


def _is_bearer_token(match: re.Match[str]) -> bool:
    return _looks_random(match["value"], 12) or len(match["value"]) >= 32


def _is_url_password(match: re.Match[str]) -> bool:
    return not _PLACEHOLDER.fullmatch(match["value"])


def _is_secret_parameter(match: re.Match[str]) -> bool:
    name, value = _normalize(match["name"][-64:]), match["value"]
    if name in _SIGNED_PARAMETERS or name == "token":
        return not _PLACEHOLDER.fullmatch(value)
    return _is_secret(name, value) or (name == "key" and _looks_random(value, 16))


def _is_quoted_secret(match: re.Match[str]) -> bool:
    return _is_secret(match["name"], match["value"])


def _is_assigned_secret(match: re.Match[str]) -> bool:
    """Not in code, such as `api_key=api_key` or `password=input()`."""
    name, value = match["name"], match["value"]
    return _is_secret(name, value) and value.lower() != name.lower() and not _CODE.match(value)


def _is_labelled_secret(match: re.Match[str]) -> bool:
    """Not in prose, such as "password: required" or "password: 8-character minimum"."""
    value = match["value"]
    is_prose = re.fullmatch(r"\d+-[a-z]+", value)
    return _is_assigned_secret(match) and _looks_random(value, 8) and not is_prose


_RULES: list[tuple[list[str], re.Pattern[str], Callable[[re.Match[str]], bool]]] = [
    (["authorization:"], _AUTHORIZATION, bool),
    (["bearer "], _BEARER, _is_bearer_token),
    (["://"], _URL_PASSWORD, _is_url_password),
    (_NAME_CLUES, _QUERY, _is_secret_parameter),
    (_NAME_CLUES, _QUOTED, _is_quoted_secret),
    (_NAME_CLUES, _ASSIGNED, _is_assigned_secret),
    (_NAME_CLUES, _LABELLED, _is_labelled_secret),
]
