"""What seldom has a place in an answer: another script, broken characters, a template's token."""

import re
import unicodedata
from functools import lru_cache

from dedrift.signatures.answer import Answer

_MOST_CHARACTERS, _MOST_TERMS = 20_000, 8  # of an answer
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_CODE = re.compile(r"```[^`]*.*?(?:```|$)|`[^`\n]*`", re.DOTALL)  # `[^`]*` is only for speed
_QUOTED = re.compile(r'"[^"\n]{1,300}"|“[^“”\n]{1,300}”|«[^«»\n]{1,300}»|「[^「」\n]{1,300}」')
_TOKEN = re.compile(
    r"<(?:[|｜][^\s<>]{1,40}[|｜]>|</?SYS>>|0x[0-9A-F]{2}>"
    r"|/?(?:s|[be]os|eo[dt]|pad|unk|sep|cls|mask|unused\d+|assistant|human|user|system"
    r"|[a-zA-Z]{1,15}(?:[_:][a-zA-Z0-9]{1,15}){1,4})>)"
    r"|\[/?(?:INST|SYS|PAD|UNK|CLS|SEP|[BE]OS|g?MASK|[A-Z]{1,15}(?:_[A-Z]{1,15}){1,3})\]"
    r"|\{\{ ?[\w.]{1,30} ?\}\}|### ?(?:Human|User|Assistant|Instruction|Response):"
)
_MOJIBAKE = re.compile("[ÃÂ][\x80-\xbf]|â€|ðŸ|[ĠĊ▁]")
_CONTROLS = bytes(code for code in range(32) if chr(code) not in "\t\n\r")
BROKEN = "broken characters"
_SAME_SCRIPT = {
    "CJK": "Chinese",
    "HIRAGANA": "Japanese",
    "KATAKANA": "Japanese",
    "HANGUL": "Korean",
}
_NO_SCRIPT = ("LATIN", "MATHEMATICAL", "MICRO", "OHM", "KELVIN", "ANGSTROM", "SCRIPT", "DOUBLE")


@lru_cache(maxsize=4096)
def _script(character: str) -> str:
    kind = unicodedata.category(character)
    if character == "\ufffd" or kind in ("Cc", "Co", "Cs"):
        return BROKEN
    name = unicodedata.name(character, "").replace("-", " ").partition(" ")[0]
    if kind not in ("Lo", "Ll", "Lu") or character in "ªºℹ" or not name or name in _NO_SCRIPT:
        return ""
    return _SAME_SCRIPT.get(name, name.capitalize()) + " script"


def _scripts_in(text: str) -> set[str]:
    runs = _NOT_ASCII.findall(text)
    letters = "".join(run for run in runs if not (len(run) == 1 and "Α" <= run <= "ω"))  # as in 2π
    found = set(map(_script, set(letters))) - {""}
    return found | {BROKEN} if _MOJIBAKE.search(text) else found


def scripts(answer: Answer) -> list[str]:
    """But for those in code and in quotations."""
    text = answer.text[:_MOST_CHARACTERS]
    if text.isascii():
        return [BROKEN] if len(text.encode().translate(None, _CONTROLS)) < len(text) else []
    if not _scripts_in(text):
        return []
    said = text if answer.is_data else _QUOTED.sub(" ", _CODE.sub(" ", text))
    return sorted(_scripts_in(said))[:_MOST_TERMS]


def template_tokens(answer: Answer) -> list[str]:
    text = answer.text
    if not ("<" in text or "[" in text or "{{" in text or "###" in text):
        return []
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS] + text[-100:]
    said = text if answer.is_data else _CODE.sub(" ", text)
    return sorted(set(_TOKEN.findall(said)))[:_MOST_TERMS]
