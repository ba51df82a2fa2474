import pytest

from tools.readers.formats import read

URL = "https://help.example.com/refunds?a=1#top"
BODY = "\n# How long\n\nFive days.\n"


@pytest.mark.parametrize(
    "block",
    [
        f"---\ntitle: 'Refunds: café'\nurl: {URL}\ntags: [a, b]\n---",
        f"---\ntitle: Refunds: café\nurl: {URL}\n---",
        f'--- \n\n# Note\nTitle: >\n  Refunds:\n  café\npermalink: /refunds\ncanonical_url: "{URL}"\n...',
        f'+++\ntitle = "Refunds: café"\nurl = "{URL}"\n+++',
    ],
)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_the_title_and_url_are_read_however_they_are_written(block, encoding, newline):
    content = read("markdown", (block + BODY).replace("\n", newline).encode(encoding))
    assert (content.title, content.url) == ("Refunds: café", URL)
    assert [(each.title, content.text[each.start :]) for each in content.outline] == [("How long", BODY[1:])]


@pytest.mark.parametrize(
    "url",
    ["javascript:alert(1)", "data:text/html,a", "//example.com", "/refunds", "https://a@b.com", "[a, b]"],
)
def test_only_a_web_address_is_a_url(url):
    assert read("markdown", f"---\nurl: {url}\n---{BODY}".encode()).url is None


def test_a_rule_above_prose_opens_no_front_matter():
    content = read("markdown", b"---\nDear all,\ntitle: none\n\n---\n# Later\n")
    assert (content.title, [each.title for each in content.outline]) == (None, ["Later"])
