import gzip
import io
import sys

import pytest

from tfrtool import DataError, TfrtoolWarning, UsageError
from tfrtool.textio.text_file import MAX_LIST_LINE, TextFile


@pytest.fixture
def saved(tmp_path):
    def save(data, *arguments, **options):
        (tmp_path / "a.txt").write_bytes(data)
        return TextFile(str(tmp_path / "a.txt"), *arguments, **options)

    return save


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_unicode_is_read_with_any_line_ending(saved, encoding, ending):
    lines = ["猫 one", "", "café two"]
    assert list(saved(ending.join(lines).encode(encoding)).lines()) == lines


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        ("小狗/二.jpg 0", "gbk", "GBK"),
        ("a.jpg 狗", "gbk", "GBK"),
        ("crème.jpg ação", "cp1252", "Windows-1252"),
        ("a.jpg Größe", "cp1252", "Windows-1252"),
    ],
)
def test_a_legacy_encoding_is_guessed_aloud(saved, text, encoding, name):
    with pytest.warns(TfrtoolWarning, match=f"read as {name}"):
        assert saved(text.encode(encoding)).read() == text


def test_the_judge_overrules_the_guess(saved):
    with pytest.warns(TfrtoolWarning, match="Windows-1251"):
        assert saved("кошка".encode("cp1251"), judge=lambda x: x.count("кошка")).read() == "кошка"


def test_the_judge_finds_gbk_that_is_also_valid_utf8(saved):
    with pytest.warns(TfrtoolWarning, match="GBK"):
        assert saved("猫".encode("gbk"), judge=lambda lines: lines.count("猫")).read() == "猫"


def test_a_foreign_byte_far_into_the_file_counts(saved):
    with pytest.warns(TfrtoolWarning):
        lines = list(saved(b"plain line\r\n" * 50_000 + b"caf\xe9").lines())
    assert lines == ["plain line"] * 50_000 + ["café"]


def test_a_spoilt_line_in_utf8_is_named(saved):
    with pytest.raises(DataError, match="line 3: not valid utf-8"):
        saved("é\nü\n".encode() + b"caf\xe9\n").read()


def test_a_named_encoding_is_used_or_refused(saved):
    assert saved("ねこ".encode("cp932"), "shift_jis").read() == "ねこ"
    with pytest.raises(UsageError, match="unknown encoding"):
        saved(b"a", "klingon")


def test_gzipped_text_is_read_unless_it_is_cut(saved):
    assert saved(gzip.compress(b"a\nb\n")).read() == "a\nb\n"
    with pytest.raises(DataError, match="truncated"):
        saved(gzip.compress(b"a\nb\n")[:-4])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"PK\x03\x04\0\0[Content_Types].xml", "spreadsheet"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "a PNG image"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_other_files_are_named(saved, data, message):
    with pytest.raises(DataError, match=message):
        saved(data)


@pytest.mark.parametrize(("once", "again"), [(False, ["a", "b"]), (True, [])])
def test_a_pipe_is_kept_unless_it_is_to_stream(monkeypatch, once, again):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\nb\n")))
    text = TextFile("-", once=once)
    assert (list(text.lines()), list(text.lines())) == (["a", "b"], again)


def test_a_line_past_the_limit_is_named(saved):
    longest = b"a" * MAX_LIST_LINE
    assert list(saved(b"b\n" + longest).lines()) == ["b", longest.decode()]
    with pytest.raises(DataError, match="line 2: the line is longer than 1,048,576"):
        list(saved(b"b\n" + longest + b"a\nc\n").lines())


def test_a_document_on_one_long_line_is_read_whole(saved):
    text = '"猫猫猫猫猫",' * (MAX_LIST_LINE // 4)
    assert saved(text.encode()).read() == text


@pytest.mark.parametrize("line", [2, 100_000])
def test_a_nul_is_named_with_its_line(saved, line):
    with pytest.raises(DataError, match=f"line {line:,}: it holds a NUL".replace(",", ",?")):
        saved(b"a,b\n" * (line - 1) + b"1,x\0y\n").read()
