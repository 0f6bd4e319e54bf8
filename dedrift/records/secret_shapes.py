"""Secrets that their own shape gives away.

The shapes are facts from the rules of gitleaks (github.com/gitleaks/gitleaks, MIT), with Google's
OAuth and Replicate from those of Kingfisher (github.com/mongodb/kingfisher), and a few AI services
that we added. Lengths are floors, so that a longer or a cut token is known too.
"""

import re
from collections.abc import Iterator
from functools import cache

Extent = tuple[int, int]

_ALNUM, _HEX, _BASE64 = "[A-Za-z0-9]", "[0-9a-fA-F]", r"(?:[\w+/=-]|\\/)"
# How a token begins. The rest of its word is part of it.
_TOKENS = {
    "1Password": rf"ops_eyJ{_BASE64}+|A3-[A-Z0-9]{{6}}-[A-Z0-9-]{{29}}",
    "Adobe": rf"p8e-{_ALNUM}{{32}}",
    "age": r"AGE-SECRET-KEY-1",
    "Airtable": rf"pat{_ALNUM}{{14}}\.{_HEX}{{32}}",
    "Alibaba": rf"LTAI{_ALNUM}{{16}}",
    "Artifactory": rf"(?:AKCp|cmVmd){_ALNUM}{{50}}",
    "Atlassian": rf"ATATT3{_BASE64}{{20,}}",
    "AWS": r"A(?:KIA|SIA|BIA|CCA)[A-Z0-9]{16}\b",
    "AWS Bedrock": rf"(?:ABSK|bedrock-api-key-){_BASE64}{{40,}}",
    "Azure AD": r"[\w~.]{3}\dQ~[\w~.-]{31,34}",
    "Brevo": rf"xkeysib-{_HEX}{{32}}",
    "Databricks": rf"dapi{_HEX}{{32}}",
    "DigitalOcean": rf"do[opr]_v1_{_HEX}{{32}}",
    "Discord": r"[MNO][\w-]{22,27}\.[\w-]{6}\.(?=[\w-]*\d)[\w-]{27}",
    "Docker": r"dckr_[op]at_[\w-]{20}",
    "Doppler": rf"dp\.(?:pt|st|sa|ct)\.(?:[\w-]+\.)?{_ALNUM}{{40}}",
    "Dropbox": r"sl\.(?:u\.)?[\w=-]{100,}",
    "Dynatrace": rf"dt0c01\.{_ALNUM}{{24}}\.",
    "Facebook, Square": rf"EAA[ACM]{_ALNUM}{{56}}|sq0(?:atp|csp)-[\w-]{{22}}",
    "Fly.io": rf"(?:fo1|fm1[ar]|fm2)_{_BASE64}{{40,}}",
    "GitHub": rf"gh[pousr]_{_ALNUM}{{30}}|github_pat_[\w-]{{16}}",
    "GitLab": r"gl(?:pat|dt|rt|ptt|cbt|ft|ffct|imt|agent|oas|soat)-[\w-]{20,}(?:\.\w{2,9}\b)*",
    "Google": r"AIza[\w-]{16}|GOCSPX-[\w-]{20}|ya29\.(?:\w\.)?[\w-]{20}|1//0[\w-]{40}",
    "Grafana": rf"(?:glc_|glsa_|eyJrIjoi){_BASE64}{{32,}}",
    "Groq, xAI": r"(?:gsk_|xai-)[\w-]{16}",
    "HashiCorp": rf"hv[sbr]\.[\w-]{{24}}|{_ALNUM}{{14}}\.atlasv1\.",
    "Heroku": r"HRKU-[\w-]{30}",
    "Hugging Face": rf"(?:hf|api_org)_{_ALNUM}{{30}}",
    "JSON Web Token": r"eyJ[\w-]{8,}\.[\w-]{8,}\.",
    "LangSmith": rf"lsv2_(?:pt|sk)_{_ALNUM}{{20}}",
    "Linear": rf"lin_api_{_ALNUM}{{30}}",
    "Mailchimp, Mailgun": rf"{_HEX}{{32}}-us\d|key-{_HEX}{{32}}",
    "New Relic": rf"NR(?:AK|II|JS)-{_ALNUM}{{19}}",
    "Notion": rf"(?:ntn|secret)_{_ALNUM}{{40}}",
    "npm": rf"npm_{_ALNUM}{{30}}",
    "NVIDIA": r"nvapi-[\w-]{30}",
    "OpenAI, Anthropic and others": r"sk-[\w-]{16}",
    "OpenShift": r"sha256~[\w-]{43}",
    "Perplexity": rf"pplx-{_ALNUM}{{30}}",
    "Pinecone": r"pcsk_\w{30}",
    "PlanetScale": r"pscale_(?:tkn|oauth|pw)_[\w=.-]{31,}\w",
    "Postman": rf"PMAK-{_HEX}{{24}}",
    "Prefect, Pulumi": rf"(?:pnu_|pul-){_ALNUM}{{36}}",
    "PyPI": r"pypi-AgE[\w-]{30}",
    "Replicate": rf"r8_{_ALNUM}{{30}}",
    "RubyGems": rf"rubygems_{_HEX}{{32}}",
    "SendGrid": r"SG\.[\w-]{16,}\.[\w-]{16}",
    "Sentry": rf"sntry[su]_{_BASE64}{{30,}}",
    "Shopify": rf"shp(?:at|ca|pa|ss)_{_ALNUM}{{32}}",
    "Slack": r"(?:xoxe\.)?xox[a-z]-[\w-]{16}|xapp-\d-[\w-]{16}",
    "Sonar, Sourcegraph": rf"s(?:q[uap]|gp)_{_ALNUM}{{16}}\w{{24}}",
    "Stripe": rf"[sr]k_(?:live|test|prod)_[\w-]{{16}}|whsec_{_BASE64}{{24,}}",
    "Supabase": rf"sbp_{_ALNUM}{{40}}|sb_secret_[\w-]{{20}}",
    "Tavily": rf"tvly-(?:\w+-)?{_ALNUM}{{20}}",
    "Telegram": r"(?:bot)?\d{5,16}:A[\w-]{34}",
    "Twilio": rf"SK{_HEX}{{32}}",
}
_AFTER = (r"\\[nrt]", "%[0-9A-F]{2}", r"\\u[0-9a-f]{4}", r"[\[;]\d[A-Za-z]", r"[\[;]\d\d[A-Za-z]")
_TOKEN_START = rf"(?:(?<![A-Za-z0-9-])|{'|'.join(f'(?<={escape})' for escape in _AFTER)})"
_IN_A_TOKEN = bytes(b"x"[0] if re.match(rb"[\w+/=.:~\\-]", bytes([n])) else 32 for n in range(256))
_SHORTEST_TOKEN = b"x" * 19

_PEM_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\\"]*"
# What only its surroundings show to be a secret: a sign of them, then a pattern with one group.
_SURROUNDED = (
    ("earer ", r"[Bb]earer ([\w.~+/=-]{16,}|(?=[\w.~+/-]*\d)[\w.~+/=-]{8,})"),
    ("Basic ", r"Basic (?=[A-Za-z0-9+/]+?[a-z0-9][A-Z0-9=])((?:[A-Za-z0-9+/=]{4}){3,})(?![\w+/=])"),
    ("@", r'://([^\s/@:"]{0,200}:(?!\d+\?)[^\s/"]{1,500}|[\w-]{16,200})@'),
    ("@", r':\\?/\\?/([\w.%+-]{0,200}:(?!\d+\\?[/?])[^\s"@]{1,500})@'),
    (".slack.com/", r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]+)"),
    ("/webhook", r"/(?:api/webhooks|webhookb2)/(\d+/[\w-]+|[\w-]+@[\w/-]+)"),
    ("-u", r"""(?s)curl\b.{0,500}?\s(?:-u|--user)[ =]?\\*["']?([\w.@/+-]*:[^\s"'\\`$<]*)"""),
    ("-p", r"""(?:mysql.{0,99}? -p|(?:sshpass|docker login.{0,99}?) -p )["']?([^\s"'\\`$<]{4,})"""),
    (
        "PRIVATE KEY",  # format 2 masked an encrypted key only as far as its first header
        rf"((?:-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|\[secret\]-Type: 4,ENCRYPTED)"
        rf"(?:{_PEM_HEADER}|[\w\s+/=\\])*(?:-----END [A-Z0-9 ]*-----)?)",
    ),
)


@cache
def _token() -> re.Pattern[str]:
    """Compiled when first needed, which for most commands is never."""
    return re.compile(rf"{_TOKEN_START}(?:{'|'.join(_TOKENS.values())})[\w-]*")


def shaped(text: str) -> Iterator[Extent]:
    """The patterns are slow, so they are tried only on long words, or where their sign stands."""
    words, end = text.encode("ascii", "replace").translate(_IN_A_TOKEN) + b" ", 0
    while (start := words.find(_SHORTEST_TOKEN, end)) >= 0:
        end = words.find(b" ", start)
        yield from (found.span() for found in _token().finditer(text, start, end))
    for sign, pattern in _SURROUNDED:
        if sign[0] in text and sign in text:  # one character is found much sooner than several
            yield from (found.span(1) for found in re.finditer(pattern, text))
