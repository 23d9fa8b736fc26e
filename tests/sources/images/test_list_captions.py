from pathlib import Path

import pytest

import tfrtool
from tests.pictures import build, records_in, save, save_images
from tfrtool import DataError, UsageError

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

CAPTIONS = ['A dog,  wet; the "big" one # 1 | 2', "'007'", '"Stop" it says']


def read(text, **options):
    save_images("a.jpg", "b.jpg", "c.jpg")
    save("list.txt", text)
    return build("list.txt", size=2, label_type="text", **options)


def lines(pattern):
    rows = zip("abc", CAPTIONS, strict=True)
    return "".join(
        pattern.format(stem=stem, text=text, quoted='"' + text.replace('"', '""') + '"') + "\n"
        for stem, text in rows
    )


SAME_CAPTIONS = {
    "spaces": lines("{stem}.jpg {text}"),
    "spaces and no extension": lines("{stem} {text}"),
    "spaces and a header": "image caption\n" + lines("{stem}.jpg {text}"),
    "tabs": lines("{stem}.jpg\t{text}"),
    "numbered paths": lines("{stem}.jpg#0\t{text}"),
    "tabs and the caption first": lines("{text}\t{stem}.jpg"),
    "tabs and a score": lines("{stem}.jpg\t0.5\t{text}"),
    "CSV": "image,caption\n" + lines("{stem}.jpg,{quoted}"),
    "CSV without quotes": "image,caption\n" + lines("{stem}.jpg,{text}"),
    "CSV without a header": lines("{stem}.jpg,{text}"),
    "CSV with more columns": "label,text,file\n" + lines("1,{quoted},{stem}.jpg"),
    "bars": "image_name| comment_number| comment\n" + lines("{stem}.jpg| 0| {text}"),
}


@pytest.mark.parametrize("form", SAME_CAPTIONS)
def test_a_caption_is_stored_as_it_was_written(form):
    records, _ = read(SAME_CAPTIONS[form])
    assert [record["caption"] for record in records] == [[text.encode()] for text in CAPTIONS]
    assert "label_text" not in records[0]
    assert not Path("out.classes.txt").exists()


def test_a_quoted_caption_keeps_its_line_breaks_and_padding():
    (record,), _ = read('image,caption\na.jpg," one\ntwo "\n')
    assert record["caption"] == [b" one\ntwo "]


def test_stray_quotes_do_not_swallow_lines():
    with pytest.raises(DataError, match="line 1: a quote is not closed"):
        read('a.jpg\t"One\nb.jpg\tTwo\nc.jpg\tA 3" nail\n')


def test_several_captions_of_a_picture_are_no_conflict():
    records, said = read("a.jpg One\na.jpg Two\nb.jpg One\nc.jpg One\nc.jpg One\n")
    assert len(records) == 5
    assert said == "list.txt has 1 repeated path, all kept: c.jpg (lines 4 and 5)."


@pytest.mark.parametrize("seed", range(3))
def test_a_split_shares_out_pictures_with_all_their_captions(seed):
    names = [f"{number}.jpg" for number in range(10)]
    save_images(*names)
    save("list.txt", "".join(f"{name} View {n} of {name[0]}\n" for name in names for n in (1, 2)))
    options = {"label_type": "text", "split": "a=0.5,b=0.5", "size": 2, "seed": seed}
    tfrtool.create("images", "list.txt", "{split}.tfrecord", **options)
    a, b = ({r["filename"][0] for r in records_in(f"{name}.tfrecord")} for name in "ab")
    assert (len(a), len(b), a & b) == (5, 5, set())


def test_captions_take_no_separator():
    with pytest.raises(UsageError, match="--label-separator"):
        read("a.jpg One\n", label_separator=",")


def test_a_caption_may_end_in_a_line_break():
    records, _ = read('image,caption\na.jpg,"A dog.\n"\nb.jpg,A cat.\n')
    assert [record["caption"] for record in records] == [[b"A dog.\n"], [b"A cat."]]


def test_a_caption_may_start_its_line_with_a_comment_mark():
    records, _ = read("# scraped\n#1 dad mug\ta.jpg\nA cat.\tb.jpg\n")
    assert [record["caption"] for record in records] == [[b"#1 dad mug"], [b"A cat."]]


def test_a_folder_of_captions_is_not_read_as_boxes():
    save_images("a.jpg")
    save("texts/a.txt", "A cat")
    with pytest.raises(UsageError, match="beside its image"):
        build("texts", label_type="text")
