"""A PDF is judged by its cross-reference table too, and qpdf shows what a viewer finds through it."""

import subprocess
import zlib

import pytest

HEAD = b"%PDF-1.7\n"
PAGES = {
    1: b"<< /Type /Catalog /Pages 2 0 R /OpenAction 5 0 R >>",
    2: b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
    3: b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 9 9] >>",
}
MOVE = b"<< /S /GoTo /D [3 0 R /Fit] >>"
PRINT = b"<< /S /Named /N /Print >>"


def stream(data, keys=b"", length=None):
    return b"<< %s /Length %s >>\nstream\n%s\nendstream" % (keys, length or b"%d" % len(data), data)


def object_stream(index, objects):
    return stream(zlib.compress(index + objects), b"/Type /ObjStm /Filter /FlateDecode /N %d /First %d" % (len(index.split()) // 2, len(index)))


class Pdf:
    """An entry of `places` is an offset, or an object stream and an index in it."""

    def __init__(self, objects):
        self.bytes, self.places, self.section = HEAD, {}, None
        self.add(objects)

    def add(self, objects):
        for number, body in objects.items():
            self.places[number] = len(self.bytes)
            self.bytes += b"%d 0 obj\n%s\nendobj\n" % (number, body)
        return self

    def point(self, number, text):
        self.places[number] = self.bytes.rindex(text)
        return self

    def table(self, keys, places):
        rows = b"".join(b"%d 1\n%010d 00000 n \n" % entry for entry in places.items())
        self.bytes += b"xref\n0 1\n0000000000 65535 f \n%strailer\n<< %s >>\n" % (rows, keys)

    def table_stream(self, keys, places, encode=bytes):
        places = dict(sorted(places.items()))
        fields = [(1, place, 0) if isinstance(place, int) else (2, *place) for place in places.values()]
        rows = b"".join(bytes([kind]) + place.to_bytes(2, "big") + bytes([index]) for kind, place, index in fields)
        index = b" ".join(b"%d 1" % number for number in places)
        self.add({99: stream(encode(rows), b"/Type /XRef /W [1 2 1] /Index [%s] %s" % (index, keys))})

    def close(self, form="classic"):
        """Ends a revision."""
        keys = b"/Size 100 /Root 1 0 R" + (b" /Prev %d" % self.section if self.section else b"")
        places, self.section = dict(self.places), len(self.bytes)
        if form == "hybrid":
            self.table_stream(b"/Size 100", {5: places.pop(5)})
            keys, self.section = keys + b" /XRefStm %d" % self.section, len(self.bytes)
        (self.table_stream if form == "stream" else self.table)(keys, places)
        self.bytes += b"startxref\n%d\n%%%%EOF\n" % self.section
        self.places = {}
        return self


def predicted(pdf):
    """Ends the file with a table whose rows each give their difference from the one above."""

    def encode(rows):
        differences = bytes((byte - above) % 256 for byte, above in zip(rows, bytes(4) + rows))
        return zlib.compress(b"".join(b"\2" + differences[at : at + 4] for at in range(0, len(rows), 4)), 0)

    start = len(pdf.bytes)
    keys = b"/Size 100 /Root 1 0 R /Filter /FlateDecode /DecodeParms << /Predictor 12 /Columns 4 >>"
    pdf.table_stream(keys, pdf.places, encode)
    pdf.bytes += b"startxref\n%d\n%%%%EOF\n" % start
    return pdf


forms = pytest.mark.parametrize("form", ["classic", "stream", "hybrid"])


@pytest.fixture
def shown(tmp_path):
    """The action that runs on opening, as qpdf finds it."""

    def show(pdf):
        (tmp_path / "in.pdf").write_bytes(pdf.bytes)
        return subprocess.run(["qpdf", "--show-object=5", tmp_path / "in.pdf"], capture_output=True).stdout

    return show


@forms
def test_sound_tables_and_updates_pass(judge, shown, form):
    pdf = Pdf({**PAGES, 4: stream(b"(endstream 7 0 obj) Tj"), 5: MOVE}).close(form)
    assert judge(pdf.bytes, "pdf") == ""
    pdf.add({5: b"[3 0 R /FitH 1]"}).close(form)
    assert b"/FitH" in shown(pdf)
    assert judge(pdf.bytes, "pdf") == ""
    assert "on opening" in judge(pdf.add({5: PRINT}).close(form).bytes, "pdf")


@forms
@pytest.mark.parametrize("updated", [False, True])
@pytest.mark.parametrize(
    "hiding",
    [
        {15: PRINT},
        {4: stream(b"15 0 obj " + PRINT + b" endobj")},
        {4: stream(b"5 0 %7 0\nobj " + PRINT + b" endobj")},
        {4: b"(15 0 obj " + PRINT + b" endobj)"},
        {4: b"null %15 0 obj " + PRINT + b" endobj"},
    ],
    ids=["number", "stream", "header", "string", "comment"],
)
def test_an_action_that_only_the_table_leads_to_is_rejected(judge, shown, form, updated, hiding):
    pdf = Pdf({**PAGES, 5: MOVE})
    if updated:
        pdf.close()
    pdf.add(hiding).point(5, b"5 0 ").close(form)
    assert b"/Print" in shown(pdf)
    assert "object 5 does not start at" in judge(pdf.bytes, "pdf")


def test_a_table_behind_a_predictor_is_read(judge, shown):
    assert judge(predicted(Pdf({**PAGES, 5: MOVE})).bytes, "pdf") == ""
    pdf = predicted(Pdf({**PAGES, 5: MOVE, 15: PRINT}).point(5, b"5 0 "))
    assert b"/Print" in shown(pdf)
    assert "object 5 does not start at" in judge(pdf.bytes, "pdf")


@pytest.mark.parametrize("ending", [b"", b"startxref\n0\n"])
def test_a_file_without_a_table_is_read_from_its_start(judge, ending):
    ending = b"trailer << /Root 1 0 R >>\n" + ending + b"%%EOF"
    assert judge(Pdf({**PAGES, 5: MOVE}).bytes + ending, "pdf") == ""
    assert "on opening" in judge(Pdf({**PAGES, 5: PRINT}).bytes + ending, "pdf")


def test_what_is_named_as_a_pdf_is_judged_as_one(judge, shown):
    pdf = Pdf({**PAGES, 5: PRINT}).close()
    pdf.bytes = b"\0" + pdf.bytes
    assert b"/Print" in shown(pdf)
    assert "it is not pdf" in judge(pdf.bytes, "binary", name="a.PDF")
    assert judge(pdf.bytes, "binary", name="a.pdf", permits=["active_content"]) == ""
    assert judge(Pdf({**PAGES, 5: MOVE}).close().bytes, "binary", name="a.pdf") == ""


def test_a_script_inside_a_stream_is_named(judge):
    pdf = Pdf({**PAGES, 4: stream(b"5 0 obj << /S /JavaScript /JS (1) >> endobj")}).point(5, b"5 0 obj").close()
    assert "JavaScript" in judge(pdf.bytes, "pdf")


def test_an_action_that_only_a_repair_finds_is_rejected(judge):
    pdf = Pdf({**PAGES, 5: MOVE, 4: stream(b"\n5 0 %7 0\nobj " + PRINT)}).close()
    assert "on opening" in judge(pdf.bytes, "pdf")


@pytest.mark.parametrize("form", ["stream", "hybrid"])
@pytest.mark.parametrize(
    "index, objects, place, said",
    [
        (b"5 0 6 40 ", MOVE.ljust(40) + PRINT, 0, ""),
        (b"5 0 6 40 ", MOVE.ljust(40) + PRINT, 1, "does not match the stream of object 5"),
        (b"5 40 ", PRINT.ljust(40) + MOVE, 0, "two ways"),
        (b"6 0 5 3 ", b"1 %" + MOVE + b"\n" + PRINT, 1, "two ways"),
    ],
)
def test_an_object_stream_has_one_reading(judge, form, index, objects, place, said):
    pdf = Pdf({**PAGES, 4: object_stream(index, objects)})
    pdf.places[5] = (4, place)
    found = judge(pdf.close(form).bytes, "pdf")
    assert said in found and bool(said) == bool(found)


def test_a_file_that_reads_in_two_ways_is_rejected(judge):
    def base():
        return Pdf({**PAGES, 5: MOVE})

    sound = base().close()
    repeated = base().add({3: b"<< /Type /Page >>"}).point(3, b"3 0 obj\n" + PAGES[3]).close()
    orphan = base().close()
    orphan.section = None
    inner = b"endstream endobj\n7 0 obj <<>> stream\n"
    cases = {
        "defined again": repeated.bytes,
        "nothing leads to": orphan.add({**PAGES, 5: MOVE}).close().bytes,
        "`startxref` is hidden": sound.bytes + b"%startxref 9\n%%EOF",
        "no further section": sound.bytes.replace(b"/Size", b"/Prev %d /Size" % sound.section),
        "lists object 1 twice": sound.bytes.replace(b"\n2 1\n", b"\n1 1\n"),
        "holds `endstream`": base().add({4: stream(inner, length=b"6 0 R"), 6: b"%d" % len(inner)}).close().bytes,
        "outside its table": base().add({4: stream(b"7 0 obj " + stream(b"", b"/W [1 1 1]"))}).close().bytes,
    }
    for said, content in cases.items():
        assert said in judge(content, "pdf")
        assert judge(content, "pdf", permits=["active_content"]) == ""
