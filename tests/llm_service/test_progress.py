import logging
import time

from umbel.llm_service import progress


def test_a_long_step_says_that_it_is_still_going(caplog, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)
    caplog.set_level(logging.INFO, progress.log.name)
    deadline = time.monotonic() + 30
    with progress.heartbeat("Smoothing"):
        while not caplog.messages and time.monotonic() < deadline:
            time.sleep(0.01)
    assert caplog.messages[0].startswith("Smoothing: ")
