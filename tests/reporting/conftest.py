import html
import json
import os
import re
import shutil
import subprocess

import pytest

# The report allows no script, so a page around it looks inside and writes down what the browser made of it.
PROBE = """<!doctype html><pre></pre><script>
function look(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const outside = text => {
    const inner = text.getBoundingClientRect(), outer = text.closest("svg").getBoundingClientRect();
    return inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
  };
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    elements: all("*").map(element => element.localName),
    attributes: all("*").flatMap(element => element.getAttributeNames()),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    cut_off: all("svg text").filter(outside).map(text => text.textContent),
    rows: Object.fromEntries(all("section:has(h2)").map(section =>
      [section.querySelector("h2").textContent, section.querySelectorAll("tbody tr").length])),
    pictures: all("svg").map(svg => svg.getBoundingClientRect().height),
  });
}
</script><iframe src="{source}" width="1200" height="900" onload="look(this)"></iframe>"""
FLAGS = [
    *("--headless", "--disable-gpu", "--no-first-run", "--allow-file-access-from-files", "--dump-dom"),
    *("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    *["--no-sandbox"] * (os.geteuid() == 0),  # Chromium will not start as root without it.
]


@pytest.fixture
def browse(tmp_path):
    """Open a report in headless Chromium, check that it is inert and fits, and return what was seen."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")

    def look(report):
        (tmp_path / "probe.html").write_text(PROBE.replace("{source}", report.as_uri()))
        command = [
            chromium,
            *FLAGS,
            f"--user-data-dir={tmp_path / 'profile'}",
            (tmp_path / "probe.html").as_uri(),
        ]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
        seen = json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
        assert not {"script", "img", "link", "iframe", "a", "marquee"} & set(seen["elements"])
        assert not [name for name in seen["attributes"] if name.startswith("on") or name in ("src", "href")]
        assert seen["overflow"] == 0 and seen["cut_off"] == []
        assert all(height > 200 for height in seen["pictures"])
        return seen

    return look
