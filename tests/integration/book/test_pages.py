"""Every page of the built book, opened from disk on a phone-sized screen in the dark theme."""

import functools
import io
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname, urlopen

import numpy as np
import pytest
import yaml
from PIL import Image
from playwright.sync_api import expect

ROOT = Path(__file__).parents[3]
HTML = ROOT / "_build" / "html"
TOC = yaml.safe_load((ROOT / "_toc.yml").read_text())
PAGES = [TOC["root"], *(page["file"] for part in TOC["parts"] for page in part["chapters"])]
PHONE = {"width": 390, "height": 844}

UNFOLD = """() => {
    document.querySelectorAll('article details').forEach(fold => { fold.open = true; });
    document.querySelectorAll('.toggle-hidden').forEach(f => f.classList.remove('toggle-hidden'));
}"""

# The theme clips the article, so a page can lose its right edge without being scrollable.
TOO_WIDE = """() => {
    const article = document.querySelector('article');
    const edge = document.documentElement.clientWidth;
    const scrolls = box => box !== article
        && (/auto|scroll/.test(getComputedStyle(box).overflowX) || scrolls(box.parentElement));
    return [...article.querySelectorAll('*')]
        .filter(e => e.getBoundingClientRect().right > edge + 1 && !scrolls(e.parentElement))
        .filter(e => !e.closest('mjx-assistive-mml, .headerlink'))
        .map(e => e.outerHTML.slice(0, 120)).slice(0, 5);
}"""

SCROLLING = """selector => [...document.querySelector('article').querySelectorAll(selector)]
    .filter(e => /auto|scroll/.test(getComputedStyle(e).overflowX))
    .filter(e => e.scrollWidth > e.clientWidth + 1)
    .map(e => ({text: e.innerText.slice(0, 60), fades: getComputedStyle(e).maskImage != 'none'}))"""

UNPARSED = r"""() => {
    const copy = document.querySelector('article').cloneNode(true);
    copy.querySelectorAll('pre, code, .math, style').forEach(e => e.remove());
    return copy.textContent.match(/\$\$|\$[^$\n]*[\\_^][^$\n]*\$|\{[a-z:-]+\}|:[a-z]+:`/g) || [];
}"""

# The contrast ratio of the Web Content Accessibility Guidelines, which ask for 4.5.
FAINT_TEXT = r"""() => {
    const channels = colour => colour.match(/[\d.]+/g).map(Number);
    const linear = v => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4;
    const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b);
    const behind = e => {
        const colour = channels(getComputedStyle(e).backgroundColor);
        return colour[3] < 0.5 && e.parentElement ? behind(e.parentElement) : colour;
    };
    return [...document.querySelectorAll('article :is(p, td, th, label, .cell_output pre)')]
        .filter(e => {
            const [a, b] = [channels(getComputedStyle(e).color), behind(e)].map(light);
            return (Math.max(a, b) + 0.05) / (Math.min(a, b) + 0.05) < 4.5;
        }).map(e => e.outerHTML.slice(0, 120)).slice(0, 5);
}"""


def open_page(browser, url):
    """Load a page, noting its errors, and refusing any request that leaves the book."""
    assert (HTML / "index.html").exists(), "run `make book` first"
    page = browser.new_page(viewport=PHONE, color_scheme="dark", reduced_motion="reduce")
    visit = SimpleNamespace(page=page, errors=[], outside=[])
    page.on("pageerror", lambda error: visit.errors.append(str(error)))
    page.on("console", lambda line: line.type == "error" and visit.errors.append(line.text))

    def refuse(route):
        visit.outside.append(route.request.url)
        route.abort()

    page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), refuse)
    page.goto(url, timeout=120_000)
    page.evaluate("async () => { await window.MathJax?.startup?.promise; }")
    return visit


@pytest.fixture(scope="module", params=PAGES)
def visit(request, browser):
    visit = open_page(browser, (HTML / f"{request.param}.html").as_uri())
    visit.page.evaluate(UNFOLD)
    visit.name = request.param
    yield visit
    visit.page.close()


@functools.cache
def anchors(path):
    return set(re.findall(r'\bid="([^"]+)"', path.read_text(encoding="utf-8")))


def test_no_script_error_and_no_outside_request(visit):
    assert visit.errors == []
    assert visit.outside == []


def test_no_broken_link(visit):
    links = visit.page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    local = [link for link in map(urlsplit, set(links)) if link.scheme == "file"]
    assert len(local) >= len(PAGES)
    for link in local:
        target = Path(url2pathname(link.path))
        assert target.is_file(), link.geturl()
        assert target.is_relative_to(HTML), link.geturl()
        assert not link.fragment or unquote(link.fragment) in anchors(target), link.geturl()


def test_equations_and_directives_are_rendered(visit):
    page = visit.page
    assert page.locator("article .math:not(:has(mjx-container))").all_text_contents() == []
    # MathJax sets an unknown command in red, and does not call it an error.
    assert page.locator('mjx-merror, mjx-container [mathcolor="red"]').all_text_contents() == []
    assert page.evaluate(UNPARSED) == []


def test_figures_load_and_have_alternative_text(visit):
    images = visit.page.eval_on_selector_all(
        "article img", "all => all.map(image => [image.alt, image.naturalWidth])"
    )
    assert images or not re.match(r"notebooks/\d", visit.name)
    for alt, width in images:
        assert width > 0, alt
        assert len(alt.split()) >= 3, alt  # Sphinx's default is the file's name


def test_nothing_is_wider_than_a_phone(visit):
    assert visit.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert visit.page.evaluate(TOO_WIDE) == []


def test_a_phone_cuts_no_equation_and_shows_where_a_box_scrolls(visit):
    assert visit.page.evaluate(SCROLLING, ".math, .math *") == []
    boxes = "pre, .output, .pst-scrollable-table-container"
    assert all(box["fades"] for box in visit.page.evaluate(SCROLLING, boxes))


def test_nothing_scrolls_sideways_on_a_laptop(visit):
    visit.page.set_viewport_size({"width": 1280, "height": 800})
    try:
        assert visit.page.evaluate(SCROLLING, "*") == []
        assert visit.page.evaluate(TOO_WIDE) == []
    finally:
        visit.page.set_viewport_size(PHONE)


def test_text_in_figures_can_be_read_on_a_phone(visit):
    for image in visit.page.locator("article img:visible").all():
        image.scroll_into_view_if_needed()
        visit.page.wait_for_function("image => image.complete", arg=image.element_handle())
        address, width = image.evaluate("image => [image.currentSrc, image.clientWidth]")
        with urlopen(address) as file:  # a file of the book, or data
            kind, content = file.headers.get_content_type(), file.read()
        if kind == "image/svg+xml":  # its unit is the point, and glyphs are drawn at 100
            svg = content.decode()
            points = float(re.search(r'width="([\d.]+)pt"', svg)[1])
            sizes = [100 * float(size) for size in re.findall(r"scale\(([\d.]+) -\1\)", svg)]
            sizes += map(float, re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", svg))  # as text
            assert min(sizes) * width / points >= 8.5, image.get_attribute("alt")
        else:
            height_over_width = image.evaluate("image => image.naturalHeight / image.naturalWidth")
            assert height_over_width > 0.8, image.get_attribute("alt")  # no panels side by side


def test_each_function_that_a_chapter_names_links_to_its_entry(visit):
    if visit.name.startswith("notebooks/"):
        named = visit.page.locator("article code.literal:not(a *)").all_text_contents()
        assert [name for name in named if name.startswith("cpc.")] == []
        code = visit.page.locator("article .cell_input pre")
        called = set(re.findall(r"(?<![\w.])(cpc\.[\w.]+)\(", "".join(code.all_text_contents())))
        assert called <= set(code.locator('a[href*="reference/"]').all_text_contents())


def test_a_solutions_title_works_that_solution_alone(visit):
    page, folded = visit.page, visit.page.locator(".solution.toggle-hidden")
    for solution in page.locator(".solution").all():
        solution.locator(".admonition-title a").first.click()
        assert folded.count() == 0
        assert page.locator(":target").get_attribute("class").startswith("exercise")
        solution.locator("button.toggle-button").click()
        assert folded.count() == 1
        solution.locator(".admonition-title a").first.click()
        assert folded.count() == 0
    assert visit.errors == []


def test_text_and_figures_are_legible_in_the_dark(visit):
    assert visit.page.evaluate("document.documentElement.dataset.theme") == "dark"
    assert visit.page.evaluate(FAINT_TEXT) == []
    for figure in visit.page.locator("article img:visible").all():
        grey = np.asarray(Image.open(io.BytesIO(figure.screenshot())).convert("L"))
        assert (grey > 240).mean() > 0.1, f"no white paper: {figure.get_attribute('alt')}"
        assert grey[3:-3, 3:-3].min() < 150, f"no dark ink: {figure.get_attribute('alt')}"


def test_each_slider_changes_its_picture(visit):
    for explorer in visit.page.locator(".cpc-explorer").all():
        frame = explorer.locator("img:visible")
        for slider in explorer.locator("input").all():
            before = frame.get_attribute("src")
            slider.press("End" if slider.input_value() == "0" else "Home")
            changed = frame.get_attribute("src") != before
            assert changed, frame.get_attribute("alt")
            reading = slider.locator("xpath=following-sibling::span").inner_text()
            assert f"= {reading}" in frame.get_attribute("alt")


def test_solutions_are_folded_until_asked_for(browser):
    page = open_page(browser, (HTML / f"{PAGES[1]}.html").as_uri()).page
    solution = page.locator(".solution").first
    folded = solution.bounding_box()["height"]
    assert folded < 100
    solution.locator("button.toggle-button").click()
    page.wait_for_function(
        "height => document.querySelector('.solution').offsetHeight > height + 20", arg=folded
    )
    page.close()


def test_the_front_door_and_the_phone_menu_lead_to_chapter_one(browser):
    page = browser.new_page(viewport=PHONE)
    page.goto((HTML / "index.html").as_uri())
    page.wait_for_url(f"**/{PAGES[0]}.html")
    page.locator(".primary-toggle:visible").click()
    page.locator(f'.bd-sidebar-primary a[href$="{PAGES[1]}.html"]').click()
    page.wait_for_url(f"**/{PAGES[1]}.html")
    page.close()


@pytest.fixture(scope="module")
def search(browser):
    # Served, as on the web: from disk, a browser will not let search fetch its excerpts.
    handler = functools.partial(SimpleHTTPRequestHandler, directory=HTML)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def results(query):
            visit = open_page(
                browser, f"http://127.0.0.1:{server.server_port}/search.html?q={query}"
            )
            expect(visit.page.locator(".search-summary")).to_contain_text("found", timeout=60_000)
            visit.page.wait_for_selector("#search-results li:first-child .context")
            assert visit.outside == visit.errors == []
            links = visit.page.locator("#search-results li > a").all()
            found = [link.get_attribute("href") for link in links]
            visit.page.close()
            return found

        yield results
        server.shutdown()


def test_search_finds_lemma_1(search):
    assert any("02-from-classes-to-pairs" in link for link in search("Lemma+1"))


@pytest.mark.parametrize(
    ("query", "term"),
    [
        ("temperature", "Temperature scaling"),
        ("BEC", "BEC"),
        ("ece", "ECE"),
        ("KL", "KL divergence"),
        ("overconfident", "Overconfidence"),
        ("noise+floor", "Noise floor"),
        ("expected+calibration+error", "ECE"),
    ],
)
def test_search_puts_the_definition_first(search, query, term):
    page, anchor = search(query)[0].split("#")
    assert page == "book/notation.html"
    after = (HTML / page).read_text("utf-8").partition(f'id="{anchor}"')[2]
    assert re.search(r"<h3>(.*?)<", after)[1] == term
