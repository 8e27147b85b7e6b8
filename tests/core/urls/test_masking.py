from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrapy_linknorm.core.urls.masking import masked

SECRET_NAMES = """api_key apikey apiKey API-KEY token access_token authToken csrfmiddlewaretoken key
client_secret signature sig X-Amz-Signature X-Amz-Credential AWSAccessKeyId sessionid session_id
PHPSESSID ASPSESSIONIDQACRT sid consumerkey authcode
auth jwt appid""".split()
PLACES = [
    "https://example.com/?{}={}",
    "/a?x=1&{}={}&y=2#z",
    "/a;{}={}?x=1",
    "/a?x=1;{}={};y=2",
    "/a#{}={}",
    "See <a href='/a?x=1&amp;{}={}'>this</a>",
    '{{"next": "/a?x=1\\u0026{}={}"}}',
    "https://proxy.example/?url=https://example.com/?{}={}",
]


@pytest.mark.parametrize("name", SECRET_NAMES)
def test_secret_goes_and_two_urls_stay_two(name):
    for place in PLACES:
        one, other = (place.format(name, value) for value in ("hush1", "hush2"))
        for _ in range(3):
            assert "hush" not in masked(one) and masked(one) != masked(other)
            one, other = (f"/?url={quote(url, safe='')}&z=1" for url in (one, other))


@pytest.mark.parametrize(
    "url",
    [
        "https://ann:hush@example.com/",
        "https://ann:h@sh:hush@example.com/",
        "https://hush@example.com/",
        "http://hush:@proxy.example:8011",
        "redis://:hush@127.0.0.1",
        "/?url=https%3A%2F%2Fann%3Ahush%40example.com",
        "/?password=a'hush",
        "/?user%5Bpassword%5D=hush&pwd=hush",
        "/(A(x)S(hush)F(hush))/a.aspx",
    ],
)
def test_secret_outside_a_parameter(url):
    assert "hush" not in masked(url)


@pytest.mark.parametrize(
    "text",
    [
        "/?keyword=a&monkey=b&author=c&design=d&passenger=e&side=f&secretary=g&sort_key=h&token=",
        "Visit http://shop.example:8080 or mail ann@example.com",
        "https://example.com/@ann?mail=ann@example.com&next=%2Fa%3Fb%3Dc",
        "mailto:ann@example.com",
        "See https://example.com or ask ann@example.com",
    ],
)
def test_all_else_stays(text):
    assert masked(text) == text


def test_password_gets_no_digest_and_a_path_goes_on():
    assert masked("/a;jsessionid=1/b?password=2") == "/a;jsessionid=***6b86b273/b?password=***"


PARTS = "https:// a : @ ? & ; # key = x %3D %3F %25 %40 (S( ) * , \ud83d".split()


@given(st.lists(st.sampled_from([*PARTS, " "]), max_size=14).map("".join))
def test_masking_again_changes_nothing(text):
    assert masked(masked(text)) == masked(text)
