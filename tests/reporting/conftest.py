import html
import json
import os
import re
import shutil
import subprocess

import pytest

# The report allows no script, so a page around it looks inside and writes down what the browser made of it.
PROBE = """<!doctype html><pre></pre><script>
const seen = {};
function look(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const style = element => frame.contentWindow.getComputedStyle(element);
  seen[frame.width] = {
    text: page.body.innerText,
    elements: all("*").map(element => element.localName),
    attributes: all("*").flatMap(element => element.getAttributeNames()),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    cut_off: all("td").filter(cell => cell.scrollWidth > cell.clientWidth + 1).map(cell => cell.textContent),
    smallest: Math.min(...all("main *").map(element => parseFloat(style(element).fontSize))),
    rows: Object.fromEntries(all("section:has(h2)").map(section =>
      [section.querySelector("h2").textContent, section.querySelectorAll("tbody tr").length])),
  };
  document.querySelector("pre").textContent = JSON.stringify(seen);
}
</script>"""
FRAME = '<iframe src="{}" width="{}" height="900" onload="look(this)"></iframe>'
WIDTHS = ("390", "700", "1200")  # A phone, a printed page and a desk.
FLAGS = [
    *("--headless", "--disable-gpu", "--no-first-run", "--allow-file-access-from-files", "--dump-dom"),
    *("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    *["--no-sandbox"] * (os.geteuid() == 0),  # Chromium will not start as root without it.
]


@pytest.fixture
def browse(tmp_path):
    """Open a report in headless Chromium, check that it is inert and fits each width, and return what was seen."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")

    def look(report):
        (tmp_path / "probe.html").write_text(
            PROBE + "".join(FRAME.format(report.as_uri(), w) for w in WIDTHS)
        )
        command = [
            chromium,
            *FLAGS,
            f"--user-data-dir={tmp_path / 'profile'}",
            (tmp_path / "probe.html").as_uri(),
        ]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
        by_width = json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
        for seen in map(by_width.get, WIDTHS):
            assert not {"script", "img", "link", "iframe", "a", "marquee"} & set(seen["elements"])
            assert not [
                name for name in seen["attributes"] if name.startswith("on") or name in ("src", "href")
            ]
            assert (seen["overflow"], seen["cut_off"]) == (0, []) and seen["smallest"] >= 12
        return seen

    return look
