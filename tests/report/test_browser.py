import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# The report allows no script, so a page around it does the measuring. A frame takes its width and
# its colour scheme from that page.
FRAMES = """<!DOCTYPE html><meta charset="utf-8"><pre id="seen"></pre>
<iframe style="width: 1200px; color-scheme: light" srcdoc="REPORT"></iframe>
<iframe style="width: 360px; color-scheme: dark" srcdoc="REPORT"></iframe>
<script>
onload = () => seen.textContent = JSON.stringify(Array.from(frames, frame => {
  const page = frame.document, root = page.documentElement;
  const charts = [...page.querySelectorAll("svg")].filter(chart => chart.checkVisibility());
  const labels = charts.flatMap(chart => [...chart.querySelectorAll("text")]);
  return {
    verdict: page.querySelector("#verdict h2").innerText,
    example: page.querySelector("blockquote.after").getBoundingClientRect().bottom,
    overflow: root.scrollWidth - root.clientWidth,
    sections: [...new Set(charts.map(chart => chart.closest("section").id))],
    smallestLabel: Math.min(...labels.map(label => label.getBoundingClientRect().height)),
    card: frame.getComputedStyle(page.querySelector(".card")).backgroundColor,
    ink: frame.getComputedStyle(page.body).color,
    label: frame.getComputedStyle(labels[0]).fill,
  };
}));
</script>"""


def contrast(*colours):
    """As WCAG 2 defines it."""

    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        r, g, b = (p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
def test_it_reads_on_a_light_desktop_and_a_dark_phone(dedrift, feed, watched, refuses, tmp_path):
    feed(range(10, 16), refuses)
    dedrift("check", "--inference", "anytime", code=2)
    dedrift("report", "--out", "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = tmp_path / "frames.html"
    page.write_text(FRAMES.replace("REPORT", html.escape(report)), encoding="utf-8")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    done = subprocess.run([*command, page.as_uri()], capture_output=True, check=True, timeout=120)
    desktop, phone = json.loads(re.search(rb'id="seen">(.*?)</pre>', done.stdout)[1])
    for seen in desktop, phone:
        assert seen["verdict"].startswith("DRIFT")
        assert seen["overflow"] == 0
        assert seen["sections"] == ["incidents", "canaries", "cycles", "trends", "details"]
        assert seen["smallestLabel"] >= 9
        assert contrast(seen["ink"], seen["card"]) >= 7
        assert contrast(seen["label"], seen["card"]) >= 4.5
    assert desktop["example"] < 700  # on the first screen
    assert contrast(desktop["card"], phone["card"]) > 10
