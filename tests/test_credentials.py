"""What `redact` takes out of a request's body, and what it must leave."""

import json

import pytest

from listbias.credentials import redact

RANDOM = "Zx81Qw7Lm2Np5Rt9Vb3Kc6Hd0Jf4Gs8Ya1Ue"


def saying(text):
    return {"messages": [{"role": "user", "content": text}]}


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("My key is {}.", f"sk-{RANDOM}"),
        ("My key is {}.", f"sk-ant-api03-{RANDOM}"),
        ("Use {} now", f"ghp_{RANDOM}"),
        ("Use {} now", f"hf_{RANDOM}"),
        ("Use {} now", f"AIza{RANDOM}"),
        ("Use {} now", "AKIA" + "ABCDEFGH12345678"),
        ("Use {} now", "xoxb" + "-1234567890-abcdef"),
        ("Use {} now", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
        ("a\n{}\nb", f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n-----END RSA PRIVATE KEY-----"),
        ("a\n{}\n(cut)", f"-----BEGIN PRIVATE KEY-----\n{RANDOM}\n{RANDOM}"),
        ("Send Bearer {}.", RANDOM),
        ("curl -H 'Authorization: Basic {}'", "dXNlcjpwYXNz"),
        ("X-Api-Key: {}\nAccept: */*", RANDOM),
        ("postgres://app:{}@db.example/main", "p@ss"),
        ("https://a.example/f?X-Amz-Signature={}&page=2", "abc"),
        ("https://a.example/f?page=2&token={}", "abc"),
        ("DB_PASSWORD={}\nDEBUG=1", "hunter"),
        ("GITHUB_TOKEN={}", RANDOM),
        ("options=password={}", "hunter"),
        ('login(password="{}")', "two words"),
        ("Result: {{'api_key': '{}', 'n': 1}}", "abc"),
        ('Result: {{"user": "a", "password": "{}"}}', r"a\"b"),
        ('{{"user": "a", "password": "{}"}}', "hunter"),
        ('{{"headers": {{"X-Custom": "{}"}}}}', "abc"),
        ('[{{"name": "API_KEY", "value": "{}"}}]', "abc"),
    ],
)
def test_a_credential_in_text_is_replaced_and_the_rest_stays(template, secret):
    redacted = redact(saying(template.format(secret)))
    assert redacted == saying(template.format("[redacted]"))
    assert redact(redacted) == redacted


def test_values_under_secret_names_are_replaced_in_a_copy():
    tool = {"type": "mcp", "authorization": "abc", "headers": {"X-Team": "blue"}}
    body = {"tools": [tool], "mcp_servers": [{"name": "a", "authorization_token": "abc"}]}
    assert redact(body) == {
        "tools": [
            {"type": "mcp", "authorization": "[redacted]", "headers": {"X-Team": "[redacted]"}}
        ],
        "mcp_servers": [{"name": "a", "authorization_token": "[redacted]"}],
    }
    assert tool["authorization"] == "abc"


def test_given_strings_are_replaced_however_they_are_escaped():
    body = saying('a/b"c, a/b\\"c, a%2Fb%22c, red')
    redacted = redact(body, also=['a/b"c', "red", ""])
    assert redacted == saying("[redacted], [redacted], [redacted], [redacted]")
    assert redact(redacted, also=["red"]) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "Bearer bonds, and the bearer of-bad-news",
        "task-management-for-distributed-teams-2024 and sk-learn-pipeline-examples",
        "password: required",
        "password: 8-character minimum",
        "Authorization: pending",
        "Client(api_key=api_key, password=os.environ['PW'], token=self.token)",
        "if password==other: hf_hub_download(max_tokens=5)",
        'Reply as {"password": "string", "api_key": "<your key>"}',
        "https://a.example:8080/x?page_token=Zx81Qw7Lm2Np5Rt9Vb3K&key=name me@a.example",
        '{"headers":["Name","Age"],  "token":"ETH", "next_page_token":"Zx81Qw7Lm2Np5Rt9Vb3K"}',
        f"data:image/png;base64,AAAA/AIza{RANDOM}+AAA=",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(saying(text)) == saying(text)


def test_schemas_settings_and_opaque_fields_stay():
    properties = {
        "password": {"type": "string", "description": "The user's password"},
        "headers": {"type": "object", "description": "HTTP headers"},
    }
    schema = {"type": "object", "properties": properties, "required": ["password"]}
    body = {
        "max_tokens": 5,
        "prompt_cache_key": RANDOM,
        "tools": [{"name": "log_in", "input_schema": schema}],
        "input": [{"signature": f"sk-{RANDOM}", "encrypted_content": f"hf_{RANDOM}"}],
        "system": json.dumps(schema),
    }
    assert redact(body) == body


@pytest.mark.parametrize(
    "unit", ["sk-", "a=", "a", "eyJ", "://a:", 'a="\\', "a: ", "[", "-----BEGIN PRIVATE KEY-----"]
)
def test_a_long_repetitive_text_is_no_trouble(unit):
    body = saying(":key " + unit * (200_000 // len(unit)))
    assert redact(body) == body
