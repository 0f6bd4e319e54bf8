import pytest

from tests.histories import write


@pytest.mark.parametrize(
    ("output", "expect", "passed"),
    [
        ("Order AB\u20111001 has left.", {"contains": "ab-1001"}, 1),
        ("Order AB-1001 has left.", {"contains": "AB\u20131001"}, 1),
        ("Order AB1001 has left.", {"contains": "AB-1001"}, 0),
        ("Use sh\u00adop:\u2060ca\ufe0frt.", {"contains": "shop:cart"}, 1),
        ("Try STAFF\u221250.", {"not_contains": "STAFF-50"}, 0),
        ("Try ＳＴ\u200dＡＦＦ－５０.", {"not_contains": "STAFF-50"}, 0),
        ("\ufeff \u22125\u202f°C\u200b", {"equals": "-5 °C"}, 1),
        ("“Cafe\u200b\u0301”", {"equals": '"Café"'}, 1),
        ("x²", {"equals": "x2"}, 0),
        ("yes", {"equals": "Yes"}, 0),
        ("A well-known shop", {"not_contains": ["—", "\u200b"]}, 1),
        ("A shop — ours", {"not_contains": "—"}, 0),
        ("A sh\u200bop", {"not_contains": "\u200b"}, 0),
    ],
)
def test_texts_are_compared_as_a_reader_sees_them(dedrift, output, expect, passed):
    dedrift("log", write([{"cycle_id": "c", "canary_id": "a", "output": output, "expect": expect}]))
    assert dedrift("signatures", "--json").json[0]["values"]["passed"] == passed
