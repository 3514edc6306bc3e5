"""Pages on A4, read back with Poppler's pdftotext."""

import base64
import json
import shutil
import socket
import subprocess
import time

import msgspec
import numpy as np
import pandas as pd
import pytest

from sepgpu.report import page, schema

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("pdftotext"), reason="there is no pdftotext"),
]

QUIET_FIREFOX = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.startup.page": 0,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


def firefox_pdfs(paths, profile):
    """Print pages over Marionette, Firefox's own protocol, since Playwright needs a patched one."""
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("there is no firefox-esr on PATH")
    profile.mkdir()
    prefs = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in QUIET_FIREFOX.items())
    (profile / "user.js").write_text("".join(prefs))
    words = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + 90
            while not (port.exists() and port.read_text()):
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.skip("Firefox did not start")
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 90) as link:
                return list(print_each(link.makefile("rwb"), paths))
        finally:
            process.terminate()


def print_each(stream, paths):
    def receive():
        length = b"".join(iter(lambda: stream.read(1) or b":", b":"))
        return json.loads(stream.read(int(length)))

    def ask(name, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{name}", parameters]).encode()
        stream.write(b"%d:%s" % (len(message), message))
        stream.flush()
        _, _, error, result = receive()
        assert not error
        return result

    receive()
    ask("NewSession")
    for path in paths:
        ask("Navigate", url=path.as_uri())
        printed = ask("Print", page={"width": 21, "height": 29.7}, background=True)
        yield base64.b64decode(printed["value"])


def words_of(pdf):
    done = subprocess.run(["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True)
    return set(done.stdout.decode().split())


@pytest.fixture(scope="module")
def wide(checked):
    """A no on 14 columns with long names."""
    random = np.random.default_rng(0)
    names = [f"measurement_number_{j}" for j in range(14)]
    frame = pd.DataFrame(random.random((1600, 14)).round(3), columns=names)
    return checked(frame, random.choice(["kept", "lost"], 1600))


@pytest.mark.parametrize("program", ["chromium", "firefox"])
def test_no_number_or_word_is_broken_or_lost(program, wide, folder, saved, tmp_path, request):
    paths = [tmp_path / "wide.html", folder / "parts.html"]
    paths[0].write_text(page.render(msgspec.convert(wide, schema.Document)), "utf-8")
    if program == "firefox":
        pdfs = firefox_pdfs(paths, tmp_path / "profile")
    else:
        tabs = map(request.getfixturevalue("visit"), [wide, "parts"])
        pdfs = [tab.pdf(format="A4") for tab in tabs]
    check, parts = map(words_of, pdfs)

    shown = wide["problems"][0]["evidence"]
    assert len(shown["columns"]) == 14
    rows = [str(row) for side in shown["sides"] for row in side["rows"]]
    values = [value for column in shown["values"] for value in column]
    assert {*shown["columns"], *shown["mean"], *rows, *values} <= check
    for result in saved("parts")["results"]:  # all but the first class's are in folded sections
        numbers = [*result["correlations"], *result["weights"][1], *result["sweep"]["stability"]]
        assert {f"{number:z.3f}" for number in numbers} <= parts


def test_the_page_is_as_it_was_after_printing(visit, wide):
    tab = visit(wide)
    before = tab.inner_html("body")
    tab.pdf(format="A4")
    assert tab.inner_html("body") == before
