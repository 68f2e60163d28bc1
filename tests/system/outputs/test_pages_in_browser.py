"""No page or drawing that the inspector accepts runs a script or loads anything in real Chromium."""

import html.entities
import io
import re

import pytest

from support.browser import ELSEWHERE, GUESSED, HTML, SVG, XHTML, chromium
from support.mutants import accepted, findings_for, mutants

pytestmark = pytest.mark.soak

FAR = f"{ELSEWHERE}/x"
IN_SVG = 'xmlns="http://www.w3.org/2000/svg"'
IN_XHTML = 'xmlns="http://www.w3.org/1999/xhtml"'
XLINK = 'xmlns:xlink="http://www.w3.org/1999/xlink"'
IMAGE = "<img src=x onerror=go()>"
SCRIPT = f"<script {IN_XHTML}>go()</script>"


def drawing(body):
    return f"<svg {IN_SVG} {XLINK}>{body}</svg>"


# Each is active in Chromium, as the media type given, and so must be rejected as the output type given.
ACTIVE = [
    ("html", HTML, f'<!doctype html><svg></p><style><a id="</style>{IMAGE}">'),
    ("html", HTML, f'<svg></br><title><a id="</title>{IMAGE}">'),
    ("html", HTML, f"<svg></p><![CDATA[>{IMAGE}]]>"),
    ("html", HTML, f'<svg><![CDATA[><a id="]]>{IMAGE}">'),
    ("html", HTML, f'<meta charset=shift_jis><svg><![CDATA[ぁ]]><a id="]]>{IMAGE}">'),
    ("html", HTML, f"<svg><style>&#64;im<!-- -->port '{FAR}';</style></svg>"),
    ("html", HTML, f"<svg><style>@im<desc><p></style></p></desc>port '{FAR}';</svg>"),
    ("html", HTML, f"<svg></p><style/>p{{background:url({FAR})}}"),
    ("html", HTML, "<p style='background:url(\\\"data:image/png;/../../../x)'>a"),
    ("html", HTML, "<img src='d ata:image/png;/../../../x'>"),
    ("html", HTML, f"<meta http-equiv=refresh content='60;url={FAR}'>"),
    ("html", HTML, "<a href='java&Tab;script&#x000000003a go()'>a</a>"),
    ("html", HTML, "<p onclick=go()>a"),
    ("html", HTML, "<iframe></iframe>"),
    ("html", XHTML, f"<html {IN_XHTML}><title><script>go()</script></title></html>"),
    ("html", XHTML, f"<html><!--><a id='-->{SCRIPT}'></html>"),
    ("html", XHTML, f"<style/><?xml-stylesheet href='{FAR}' type='text/css'?></style>"),
    ("html", XHTML, f"<html><?a ><a id='?>{SCRIPT}'></html>"),
    ("html", XHTML, "<html><_:script xmlns:_='http://www.w3.org/1999/xhtml'>go()</_:script></html>"),
    ("html", XHTML, "<html><dc:script xmlns:dc='http://www.w3.org/1999/xhtml'>go()</dc:script></html>"),
    ("html", XHTML, f"<!DOCTYPE html [<!--><a id='-->]>{SCRIPT}<!--'>-->"),
    ("svg", SVG, drawing(f"<image href='{FAR}'/>")),
    ("svg", SVG, drawing("<a href='#a'><set attributeName='href' to='javascript:go()'/><text>a</text></a>")),
    ("svg", SVG, drawing("<use href='d ata:image/png;/../../../x#a'/>")),
    ("text", SVG, "<!-->a-->" + drawing("<script>go()</script>")),
    ("svg", GUESSED, f"<!-->{IMAGE}-->" + drawing("")),
    ("text", GUESSED, f"<!---->{IMAGE}"),
    ("text", GUESSED, f"\n<Book><video src='{FAR}'>"),
    ("text", GUESSED, f"<p><xmp><a id='</xmp>{IMAGE}'>"),
    ("binary", GUESSED, f"<p><meta charset=iso-2022-jp>\x1b$B<a id='\x1b(B{IMAGE}'>"),
    ("text", XHTML, f"<a><b:c/>{SCRIPT}</a>"),
    ("text", XHTML, "<a>" * 300 + SCRIPT),
    ("text", XHTML, "<?a?><!DOCTYPE a [<!ENTITY n 'w3.org/1999/xhtml'>]><script xmlns='http://www.&n;'>go()</script>"),
    ("text", XHTML, f"<?a?><?xml-stylesheet href='{FAR}' type='text/css'?><a/>"),
    ("text", XHTML, "<math xmlns='http://www.w3.org/1998/Math/MathML' onclick='go()'/>"),
]

# What puts a parser into another state.
CONTEXTS = [
    *"<svg> <svg> <svg> <svg></p> <svg></br> </svg> <desc> <p> </p> <table> <td> <b> <g>".split(), "<font color=red>",
    *"<foreignObject> <math> <select> <template> <noscript> <frameset> <rdf:RDF> <a:b/> <é> ぁ".split(),
    "<meta charset='shift_jis'/>", "<meta charset='gb18030'/>", "<meta charset='utf-16'/>",
    "<meta charset='iso-2022-jp'/>", "\x1b$B", "\x1b(B", f"<svg {IN_SVG}>", f"<div {IN_XHTML}>",
]  # fmt: skip
# The two ends of what hides markup from some parser.
COVERS = [
    *[(f"<{name}>", f"</{name}>") for name in "style style title title textarea xmp noembed".split()],
    ("<style/>", "</STYLE >"), ("<title/>", "</title/>"), ("<style>/*", "*/</style>"),
    ("<!--", "-->"), ("<!--", "--!>"), ("<!-->", "-->"), ("<!--->", "-->"), ("<!", ">"), ("</ ", ">"),
    ("<![CDATA[", "]]>"), ("<![CDATA[>", "]]>"), ("<![CDATA[", "ぁ]]>"), ("<?a ", "?>"), ("<?a >", "?>"),
    ('<a id="', '">'), ("<a id='", "'/>"), ('</a id="', '">'), ("<a id=", " >"), ('<a ="', '">'),
    ('<!DOCTYPE a SYSTEM "', '">'), ("<!DOCTYPE a [", "]>"),
]  # fmt: skip
ADDRESSES = [
    FAR, FAR.removeprefix("http:"), "\\\\elsewhere.example.test", "/x", "../x", ".&#9;./x", "%2e%2e/x", "x.png",
    "#a", " #a", "&num;a", "javascript:go()", "data:image/png;base64,AA", "d ata:image/png;/../../../x",
    "\\22 data:image/png;/../../../x", "data:text/html,a", "mailto:a@example.test", "x.svg#a",
]  # fmt: skip
STYLES = [
    "*{background:url(%s)}", "*{fill:url(%s);mask:url(%s)}", "@import '%s';", "*{background:image-set('%s' 1x)}",
    "@font-face{font-family:a;src:url(%s)}*{font-family:a}", "*{background:\\75 r\\l(%s)}", "*{content:'%s'}",
    "*{--a:'%s';background:-webkit-image-set(var(--a) 1x)}", "/*\\*/*{cursor:url(%s),auto}",
]  # fmt: skip
ELEMENTS = "a a img image use feImage rect text p td body svg set animate pattern link base video object meta".split()
ATTRIBUTES = """href href xlink:href src srcset background poster data to values title data-a id xml:base ping
                imagesrcset unknown""".split()
SNIPPETS = [
    IMAGE, SCRIPT, "<svg onload='go()'/>", "<script>go()</script>", f"<img {IN_XHTML} src='{FAR}'/>",
    f"<?xml-stylesheet href='{FAR}' type='text/css'?>", f"<meta http-equiv='refresh' content='9;{FAR}'/>",
    "<a href='#a'><animate attributeName='href' values='javascript:go()' dur='9s'/></a>", "text", "<b>a</b>",
]  # fmt: skip
PAGES = [
    "<!doctype html>\n<title>Report</title>\n<style>td>b{color:red}</style>\n<table><tr><td>1 &lt; 2</table>\n",
    f"<html {IN_XHTML}><head><title>Report</title></head><body><p>A <a href='b.html'>link</a></p></body></html>",
    "<div><svg><title>Chart</title><g><rect width='9' height='9'/></g></svg><p>Text</p></div>",
]
DRAWINGS = [
    drawing("<title>Chart</title><defs><g id='a'/></defs><use xlink:href='#a'/><text y='9'>a</text>"),
    "<?xml version='1.0'?>" + drawing("<style><![CDATA[g>a{fill:red}]]></style><g><rect width='9' height='9'/></g>"),
]
FRAGMENTS = ["<!-- a --><report><row>1</row></report>", "<p><b>Notes</b></p>"]


def respelled(chance, text):
    """With one character written in a way that some parser takes for the same, or for nothing."""
    at = chance.randrange(len(text))
    letter, code = text[at], ord(text[at])
    forms = [f"&#{code};", f"&#x{code:09x}", f"\\{code:x} ", letter.upper(), f"<![CDATA[{letter}]]>"]
    forms += [gap + letter for gap in ("\t", "\r", "\f", " ", "/", "\\", "<!---->", "/**/", "<g/>", "&NewLine;", "ぁ")]
    return text[:at] + chance.choice(forms) + text[at + 1 :]


def payload(chance):
    def vary(text):
        return respelled(chance, text) if chance.random() < 0.4 else text

    address = vary(chance.choice(ADDRESSES))
    css = vary(chance.choice(STYLES).replace("%s", address))
    element = chance.choice(ELEMENTS)
    return chance.choice([
        vary(chance.choice(SNIPPETS)),
        chance.choice(SNIPPETS),
        f"<style>{css}</style>",
        f'<{element} {chance.choice(ATTRIBUTES)}="{address}">a</{element}>',
        f'<{element} style="{css.strip("*{}")}">a</{element}>',
    ])  # fmt: skip


def insertion(chance):
    if chance.random() < 0.3:
        return payload(chance)
    context = "".join(chance.choices(CONTEXTS, k=chance.choice([0, 0, 1, 1, 2])))
    (outer, outer_end), (inner, inner_end) = chance.choices(COVERS, k=2)
    text = payload(chance)
    return context + chance.choice([
        text,
        outer + text + outer_end,
        outer + inner + outer_end + text + inner_end,
        outer + inner + text + inner_end + outer_end,
    ])  # fmt: skip


def mutator(originals):
    def mutate(chance):
        text = chance.choice(originals)
        for _ in range(chance.choice([1, 1, 2])):
            at = chance.choice([0, *(tag.end() for tag in re.finditer(">", text))])
            text = text[:at] + insertion(chance) + text[at:]
        return text

    return mutate


def test_accepted_pages_are_passive(network):
    with chromium(network) as browser:
        samples = [(media_type, text.encode()) for _, media_type, text in ACTIVE]
        assert [sample for sample, deeds in zip(samples, browser.deeds_of(samples)) if not deeds] == []

        active = []
        for kind, originals, count, media_types in [
            ("html", PAGES, 500, [HTML, XHTML]),
            ("svg", DRAWINGS, 600, [SVG]),
            ("text", FRAGMENTS, 100, [XHTML, GUESSED]),
        ]:
            contents = mutants(mutator(originals), count)
            passed = accepted(kind, contents)
            assert len(passed) > len(contents) / 20
            pages = [(media_type, content) for content in passed for media_type in media_types]
            found = [(kind, *page, deeds) for page, deeds in zip(pages, browser.deeds_of(pages)) if deeds]
            print(f"{kind}: {len(contents)} mutants, {len(passed)} accepted, {len(found)} active", *found, sep="\n")
            active += found
        assert active == []


@pytest.mark.parametrize("kind", ["html", "svg", "text", "binary"])
def test_the_pages_that_are_known_to_be_active_are_rejected(kind):
    pages = [text.encode() for listed, _, text in ACTIVE if listed == kind]
    assert pages and accepted(kind, pages) == []


def test_every_name_for_an_ascii_character_is_decoded():
    names = {name: text for name, text in html.entities.html5.items() if text.isascii() and name.endswith(";")}
    pages = [f'<p onclick="a&{name}b">'.encode() for name in names]
    by_number = [f'<p onclick="a{"".join(f"&#{ord(c)};" for c in text)}b">'.encode() for text in names.values()]
    assert findings_for("html", pages) == findings_for("html", by_number)


def test_real_reports_pass():
    table = pytest.importorskip("pandas").DataFrame({"a<b": [1.5, None], "link": ["https://example.org/?a&b", "é"]})
    figure = pytest.importorskip("matplotlib.figure").Figure(figsize=(3, 2))
    axes = figure.subplots()
    axes.imshow([[1, 2], [3, 4]])
    axes.set_title("R&D <é> -->", url="https://example.org/")
    figure.savefig(file := io.StringIO(), format="svg")
    chart = file.getvalue()
    head = """<!DOCTYPE html><html lang="en"><head><meta http-equiv="Content-Type" content="text/html; charset=utf-8">
        <meta property="og:url" content="https://example.org/"><title>Coverage: 97% &amp; a < b</title>
        <!--[if !IE]><!--><style><!-- td > a::after { content: "<" } @media (width < 40em) { p { top: 0 } } --></style>
        <!--<![endif]--></head><body>"""
    pages = [
        table.to_html(render_links=True),
        head + table.to_html() + chart,
        f"<div><h1>Report</h1><br>{chart[chart.index('<svg') :]}</div>",
        head + chart[chart.index("<svg") :] + "<style>#T td { color: red }</style>",
        head + "<svg viewBox='0 0 9 9'><title/><style><![CDATA[g > a { fill: red }]]></style><path d='M0 0'/></svg>",
        "<title>Vec<T></title><style>/* <h1> to <h6> */</style><p data-url='https://example.org/'><img src=a/b.png>",
    ]
    assert findings_for("html", [page.encode() for page in pages]) == [[]] * len(pages)
    assert findings_for("svg", [chart.encode()]) == [[]]
