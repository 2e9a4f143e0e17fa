"""Names in another party's file are text, whatever they hold."""

from dataclasses import replace

import pytest

import umbel

NAME = "x\x1b[2J\x9b1m\u202e\r"


@pytest.fixture
def foreign(organisations):
    upload = umbel.summarize("north", "north.upload")
    protocol, content = upload.protocol, upload.content
    space = replace(protocol.space, columns=((NAME, NAME),), encoder=NAME)
    protocol = replace(protocol, space=space, roster=(NAME,), roster_fingerprint=NAME)
    content = replace(content, classes=(NAME, *content.classes[1:]))
    replace(upload, site=NAME, protocol=protocol, content=content).write("odd.upload")
    replace(umbel.aggregate([upload]), protocol=protocol, sites=(NAME,), strategy=NAME).write("odd.model")


@pytest.mark.parametrize(
    ("command", "fails"),
    [
        ("inspect odd.upload", False),
        ("inspect odd.model", False),
        ("aggregate north.upload odd.upload --out m", True),
        ("aggregate north.upload odd.upload --out m --quorum 2", True),
        ("predict --model odd.model --data north", True),
    ],
)
def test_they_reach_the_terminal_escaped(command, fails, foreign, cli):
    done = cli(*command.split(), fails=fails)
    printed = done.stdout + done.stderr
    assert "odd" in printed or r"\x1b" in printed
    assert printed.replace("\n", "").isprintable()
