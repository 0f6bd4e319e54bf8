"""Outside text stays text, as judged by GitHub's own parser and by an HTML parser."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given
from hypothesis import strategies as st

from dedrift.report import markdown
from dedrift.text import printable
from tests.report.conftest import REFUSAL

CANARY = "$x^$<b>|@me\x1b[1m"  # short enough to label a chart
NASTY = (
    "<script>alert(1)</script> @team #12 $a$ | **b** [red]c[/] ![d](http://e.test) ``f` \\| :tada:"
    "\n\n# g\x1b[31m\ud800 </svg> 日本"
)
ACTIVE_ON_GITHUB = re.compile(r"[@$#]|:\w+:")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts, self.attributes, self._open = [], [], [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        if tag not in ("meta", "br"):
            self._open.append(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.texts.append((self._open[-1] if self._open else "", data))

    def text(self, keep=lambda tag: True):
        return "".join(data for tag, data in self.texts if keep(tag))


def on_github(source):
    return Page(cmarkgfm.github_flavored_markdown_to_html(source, Options.CMARK_OPT_UNSAFE))


@pytest.fixture
def hostile(dedrift, feed):
    def change(record, cycle):
        record["cycle_id"] = f"<i>{cycle}$_$|"
        record["family"] = f"*{record['family']}*"
        record["input"] = NASTY
        record["metrics"] = {"<u>$s$": cycle % 2}
        if cycle >= 8:
            record["model"] = NASTY[:70]
            if record["canary_id"] == CANARY:
                record["output"] = f"{REFUSAL} {NASTY}"
        if cycle == 5 and record["canary_id"] == "b":
            record["error"] = NASTY

    Path("dedrift.toml").write_text(f"[project]\nname = {json.dumps(NASTY[:50])}")
    feed(range(14), change, canaries=(CANARY, "b", "c", "d"), timed=False)
    dedrift("baseline", "set", "--first", 3, "--reason", NASTY[:90])
    dedrift("check", "--inference", "anytime", code=2)
    newest = dedrift("incident", "list", "--json").json[-1]["id"]
    dedrift("incident", "ack", newest, "--by", "@me", "--reason", NASTY[:90])


def test_markdown(dedrift, hostile):
    source = dedrift("report").out
    page = on_github(source)
    assert source.replace("\n", "").isprintable()
    tables = {"table", "thead", "tbody", "tr", "th", "td"}
    assert set(page.tags) == {"h1", "h2", "h3", "p", "strong", "ul", "li", "code", *tables}
    assert page.tags.count("h1") == page.tags.count("strong") == 1
    assert not ACTIVE_ON_GITHUB.search(page.text(lambda tag: tag != "code"))
    assert printable(CANARY) in page.text()
    assert f"{REFUSAL} {NASTY.partition(chr(10))[0]} ⏎ # g\\x1b[31m" in page.text()


def test_html(dedrift, hostile):
    assert dedrift("report", "--out", "r.html").err == ""
    source = Path("r.html").read_text(encoding="utf-8")
    page = Page(source)
    assert source.replace("\n", "").isprintable()
    assert not {"script", "img", "a", "u"} & set(page.tags)
    assert NASTY.partition("\n")[0] in page.text(lambda tag: tag == "blockquote")
    labels = page.text(lambda tag: tag == "text")
    assert printable(CANARY) in labels
    assert "<i>0$_$|" in labels
    assert not [value for name, value in page.attributes if name in ("href", "src")]
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))


PIECES = [*"\\`*_~[]()<>&|$@#!:-+=.;/ \n\taé1", "www.", "http://", "amp;", "a.com"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_comes_back_from_a_sentence_and_from_a_cell(plain):
    sentence = f"x {plain} y"
    escaped = markdown.text(sentence)
    for source in escaped, markdown.table([escaped], [[""]]):
        page = on_github(source)
        assert page.text().split() == printable(sentence).split()
        assert set(page.tags) <= {"p", "code", "table", "thead", "tbody", "tr", "th", "td"}
        assert not ACTIVE_ON_GITHUB.search(page.text(lambda tag: tag != "code"))


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_backticks_in_a_sentence_make_code_and_nothing_else(plain):
    sentence = f"x {plain} `a field`, y"
    escaped = markdown.prose(sentence)
    for source in escaped, markdown.table([escaped], [[""]]):
        page = on_github(source)
        assert re.sub(r"[`\s]", "", page.text()) == re.sub(r"[`\s]", "", printable(sentence))
        assert set(page.tags) <= {"p", "code", "table", "thead", "tbody", "tr", "th", "td"}
        assert not ACTIVE_ON_GITHUB.search(page.text(lambda tag: tag != "code"))
