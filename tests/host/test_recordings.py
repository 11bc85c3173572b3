import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from adaptfir_host import InputError
from adaptfir_host.recordings import read_recording
from adaptfir_host.recordings.scaling import Channel

X, D = [1.5, -2.25, 1200.5, 0.125, -7], [10, 30.5, -20, 15.75, 11]


def rows(form, comma=False):
    text = "".join(form.format(x=x, d=d, i=i) for i, (x, d) in enumerate(zip(X, D, strict=True)))
    return text.replace(".", ",") if comma else text


def values(channel):
    """What the 16-bit samples stand for."""
    restored = channel.in_units(channel.samples) + channel.at_rest()
    return pytest.approx(
        restored, abs=(0.51 / channel.gain + 0.5 * (channel.counts != 1)) / channel.counts
    )


def read(tmp_path, content, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_recording(path, **options)


TABLES = {
    "plain": "x,d\n" + rows("{x},{d}\n"),
    "no header": rows("{x},{d}\n"),
    "reversed names": "d,x\n" + rows("{d},{x}\n"),
    "semicolons and decimal commas": "x;d\n" + rows("{x};{d}\r\n", comma=True),
    "tabs and decimal commas": rows("{x}\t{d}\n", comma=True),
    "quoted decimal commas": "x,d\n" + rows('"{x}"|"{d}"\n', comma=True).replace("|", ","),
    "spaces and a time column": rows("  {i}   {x}  {d} \n"),
    "bars": rows("{x} | {d}\n"),
    "titles and units": "Bench run 4\nRate,1000\n\ntime,x,d\ns,V,V\n" + rows("{i},{x},{d}\n"),
    "comments": "# made today\n# d,x\n" + rows("{d},{x}\n% more\n"),
    "trailing separators": '"x";"d";\n' + rows("{x};{d};\n") + ";;\n",
    "text columns": "when,x,note,d\n"
    + rows('2027-01-02 10:00:0{i},{x},"a, b",{d}\n').replace("a, b", "a\nb", 1),
    "byte-order mark": ("x,d\n" + rows("{x},{d}\n")).encode("utf-8-sig"),
    "UTF-16": ("x\td\r\n" + rows("{x}\t{d}\r\n")).encode("utf-16"),
    "old Mac lines": "x,d\r" + rows("{x},{d}\r"),
    "thousands and minus signs": "x;d\n"
    + rows("{x:,.3f};{d}\n").replace(",", " ").replace("-", "\u2212"),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_as_users_save_them(tmp_path, form):
    recording = read(tmp_path, TABLES[form])
    assert (values(recording.xs[0]), values(recording.ds[0])) == (X, D)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_columns_by_name_or_number(tmp_path, encoding):
    recording = read(
        tmp_path,
        ("t;Fühler µV;Ref\n" + rows("{i};{d};{x}\n")).encode(encoding),
        x=["3"],
        d=["fühler µv"],
    )
    assert (values(recording.xs[0]), values(recording.ds[0])) == (X, D)


@pytest.mark.parametrize(
    "text", ["ecg\n" + rows("{d}\n", comma=True), rows("{d},\n"), "time,ecg\n" + rows("{i},{d}\n")]
)
def test_one_signal(tmp_path, text):
    assert values(read(tmp_path, text, needs_x=False).ds[0]) == D


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("x,d\n1,2\n3,\n5,6\n7,8\n", {}, r"row 3, column 2 \(d\): the cell is empty"),
        ("x,d\n1,oops\n3,4\n5,6\n", {}, "row 2, column 2 .*'oops' is not a number"),
        ("nan,2.5\n3,4.5\n5,6.5\n", {}, "row 1, column 1: 'nan'"),
        ("ecg\n#N/A\n2\n1\n", {"needs_x": False}, "row 2.*#N/A"),
        ("x,d\n1.5,2\n1e999,4\n5,6\n", {}, "row 3.*too large"),
        ("x,d\n1.5,2\n3,5,4\n5,6\n7.5,1\n2,2\n", {}, "row 3 has 3 cells"),
        ("1 2 9\n5 2\n3 4 1\n1 1 1\n", {"x": ["1"], "d": ["2"]}, "row 2 has 2 cells"),
        ('x,d,n\n1,2,"a\n3,4,b\n5,6,c\n1,1,d\n', {}, "quotation mark"),
        ("x;d\n1,234;2\n999;4\n5;6\n", {}, "thousands separator"),
        ("x,d\n1.173,2\n999,4\n5,6\n", {}, "thousands separator"),
        ("x,d\n" + "5,2\n6,1\n" * 600 + "1.173,2\n", {}, "thousands separator"),
        ("x:1,5 d:2,25\nx:3,5 d:1,5\nx:2,5 d:7,75\nx:0,5 d:3,5\n", {}, "decimal comma"),
        ("(3, 2)\n(1, 5)\n(nan, 7)\n(2, 9)\n(4, 1)\n", {}, "row 3, column 1: 'nan'"),
        ("x:3 d:1\n" + "x:1 d:5\nx:4 d:2\n" * 2 + "x:7\n" + "x:1 d:5\nx:4 d:2\n" * 9, {}, "row 6"),
        ("x,d\n1,2\n5,1\n3,4\n2,\n", {}, "row 5.*empty"),
        ("12,5\n13,25\n11,75\n", {"needs_x": False}, "decimal comma"),
        ("a,b,c\n3,2,1\n1,5,2\n", {}, "choose with --x and --d"),
        ("a,b\n3,2\n1,5\n", {"x": ["z"]}, r"no such column; it has 1 \(a\), 2 \(b\)"),
        ("a,b\n3,2\n1,5\n", {"x": ["0"]}, "no such column"),
        ("a,b\n3,2\n1,5\n", {"x": ["a"], "d": ["1"]}, "the same column"),
        ("a,a\n3,2\n1,5\n", {"x": ["a"]}, "2 such columns"),
        ("ecg\n3\n1\n2\n", {}, "(?s)reference.*adaptfir run REFERENCE.*--hum 50 --rate.*--notch"),
        ("x,d\n", {}, "no rows of numbers"),
        ("", {}, "empty"),
        (bytes(range(256)) * 40, {}, "neither a table"),
        (b"RIFF1234WAVEjunk", {}, "as sound"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, options, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text, **options)


@given(st.text('0123456789,.;:()\t "-e#x\n', max_size=60), st.booleans())
def test_any_text_is_read_or_refused_clearly(tmp_path, text, needs_x):
    try:
        assert len(read(tmp_path, text, needs_x=needs_x).ds[0].samples) >= 2
    except InputError as error:
        assert "table.csv" in str(error)


@given(st.floats(-12, 12), st.floats(-1e6, 1e6), st.booleans())
def test_any_unit_on_any_offset(exponent, offset, whole):
    raw = (np.sin(np.arange(50)) + offset) * 10**exponent
    raw = np.rint(raw) if whole else raw
    channel = Channel.fit(raw)
    assert 16200 < np.abs(channel.samples).max() <= 16383 or np.ptp(raw) == 0
    assert raw == values(channel)


@pytest.mark.filterwarnings("ignore:Chunk")
def test_every_wav_encoding(data):
    paths = sorted((data / "wav").iterdir())
    assert len(paths) == 14
    for path in paths:
        if "ulaw" in path.name:
            expected = (
                np.array([0, 20860, 29052, 20860, 0, -20860, -29052, -20860, 0])[:, None] / 32768
            )
        else:
            stored = wavfile.read(path)[1]
            expected = stored.reshape(len(stored), -1).astype(float)
            if stored.dtype.kind != "f":
                expected = expected / 2.0 ** (8 * stored.itemsize - 1) - (stored.dtype.kind == "u")
        for column in range(expected.shape[1]):
            assert expected[:, column] == values(
                read_recording(path, d=[str(column + 1)], needs_x=False).ds[0]
            ), path


@pytest.mark.parametrize("suffix", [".au", ".aiff", ".mp3", ".voc"])
def test_other_sound_formats(tmp_path, suffix):
    if suffix[1:].upper() not in soundfile.available_formats():
        pytest.skip(f"this libsndfile has no {suffix}")
    tone = np.sin(np.arange(4000) / 9) / 2
    soundfile.write(path := tmp_path / f"tone{suffix}", tone, 8000)
    recording = read_recording(path, needs_x=False)
    assert recording.rate == 8000
    assert recording.ds[0].values.std() == pytest.approx(tone.std(), rel=0.1)


def test_notes_say_what_was_chosen_and_skipped(tmp_path):
    notes = read(tmp_path, "millis,a,b\n0,1,2\n0,5,1\n,,\n1,2,7\n").notes
    assert "x is column 2 (a) and d is column 3 (b)" in notes[0]
    assert notes[1].startswith("Row 4 ")


def test_x_and_d_in_two_files(tmp_path):
    soundfile.write(tmp_path / "x.flac", [0.5, -0.5, 0.25], 8000)
    soundfile.write(tmp_path / "d.wav", [0.125, 0.25, -0.25, 0], 8000, "PCM_24")
    recording = read_recording(tmp_path / "x.flac", tmp_path / "d.wav")
    assert (recording.rate, len(recording.xs[0].samples)) == (8000, 4)
    assert values(recording.ds[0]) == [0.125, 0.25, -0.25, 0]
    assert "padded" in recording.notes[0]
    soundfile.write(tmp_path / "d.wav", [0.1, 0.2], 16000)
    with pytest.raises(InputError, match="resample"):
        read_recording(tmp_path / "x.flac", tmp_path / "d.wav")
