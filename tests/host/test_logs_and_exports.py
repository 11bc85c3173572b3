"""The same two signals as monitors and instruments save them; their clocks; their outliers."""

import edfio
import numpy as np
import pytest
import soundfile
from scipy.io import savemat

from adaptfir_host import InputError
from adaptfir_host.recordings import read_recording
from support import NO_PICO, cli

X = np.random.default_rng(0).integers(300, 700, 200)
D = X // 2 + np.roll(X, 1) // 5 + 150
BANNER = "ets Jun  8 2016 00:22:57\nrst:0x1 (POWERON_RESET),boot:0x13\nMPY: soft reboot\n"
BROKEN_OFF = (
    'Traceback (most recent call last):\n  File "main.py", line 12, in <module>\n'
    "KeyboardInterrupt:\nMicroPython v1.25.0 on 2025-04-15; Raspberry Pi Pico\n>>> "
)
LABVIEW = (
    "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n\t\nChannels\t2\t\t\n"
    "Samples\t200\t200\t\nDate\t2020/01/01\t2020/01/01\t\nDelta_X\t0.001\t0.001\t\n"
    "***End_of_Header***\t\t\t\nX_Value\tref\tsig\tComment\n"
)


def rows(form, x=X, d=D):
    return "".join(
        form.format(x=x[i], d=d[i], i=i, s=i / 250, ms=4 * i, clock=f"12:00:{i / 250:06.3f}") + "\n"
        for i in range(len(x))
    )


def read(tmp_path, text, **options):
    (tmp_path / "log.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_recording(tmp_path / "log.txt", **options)


def signals(recording):
    return recording.xs[0].values.tolist(), recording.ds[0].values.tolist()


TEXTS = {
    "three digits between spaces": rows("{x} {d}"),
    "those under a header": "x d\n" + rows("{x} {d}"),
    "time stamps": rows("{clock} -> {x},{d}"),
    "time stamps and spaces": rows("[{clock}] {x}, {d}"),
    "a stamped header": "11:59:59.999 -> d,x\n" + rows("{clock} -> {d},{x}"),
    "dates": rows("2027-01-02T{clock} {x} {d}"),
    "labels": rows("d:{d},x:{x}"),
    "labels and units": rows("ref = {x} mV, mic = {d}mV"),
    "labels with digits": rows("A0: {x}\tA1: {d}"),
    "a line for each label": rows(">x:{x}\n>d:{d}"),
    "tuples": rows("({x}, {d})"),
    "lists": rows("[{x}, {d}]"),
    "dictionaries": rows("{{'t': {ms}, 'x': {x}, 'd': {d}}}"),
    "colours": rows("\x1b[0;32mI ({ms}) adc: {x} {d}\x1b[0m"),
    "a start in mid-line": "7\n" + rows("{x} {d}"),
    "a start in mid-tuple": "7)\n" + rows("({x}, {d})"),
    "an end in mid-line": rows("{x},{d}") + "31",
    "a boot and a traceback": BANNER + rows("{x} {d}") + BROKEN_OFF,
    "those around tuples": BANNER + rows("({x}, {d})") + BROKEN_OFF,
    "a message among labels": rows("x={x} d={d}").replace("\n", "\nWiFi joined\n", 1),
    "noise from a wrong baud rate": b"\xfe\x81\x9d\xf0\n" + rows("{x},{d}").encode(),
    "a time called X": "X,CH1,CH2,\nSecond,Volt,Volt,\n" + rows("{s:e},{x},{d},"),
    "a scope's settings": "X,CH1,CH2,Start,Increment\nSequence,V,V,-6e-3,1e-5\n"
    + rows("{i},{x},{d},"),
    "pandas": "0,1\n" + rows("{x},{d}"),
    "pandas with its index": ",0,1\n" + rows("{i},{x},{d}"),
    "LabVIEW": LABVIEW + rows("\t{x}\t{d}"),
    "LabVIEW with times": LABVIEW + rows("{s:.6f}\t{x}\t{d}"),
    "a column of names": "probe,x,d\n" + rows("probe 3,{x},{d}"),
}


@pytest.mark.parametrize("form", TEXTS)
def test_each_gives_the_clean_files_values(tmp_path, form):
    assert signals(read(tmp_path, TEXTS[form])) == (X.tolist(), D.tolist())


def test_samples_that_happen_to_start_as_pandas_does_are_kept(tmp_path):
    x, d = np.rint(50 * np.sin(np.arange(200) / 20)), np.rint(1 + 9 * np.sin(np.arange(200) / 9))
    assert signals(read(tmp_path, rows("{x:.0f},{d:.0f}", x, d))) == (x.tolist(), d.tolist())


def test_thousands_under_one_name_are_one_signal(tmp_path):
    recording = read(tmp_path, "pressure\n" + rows("{x} {d}"), needs_x=False)
    assert np.array_equal(recording.ds[0].values, 1000 * X + D)


def test_arrays(tmp_path):
    pair = np.column_stack([X, D])
    np.save(tmp_path / "a.npy", pair.astype(">u2"))
    np.save(tmp_path / "b.npy", np.array([np.arange(200) / 250, X, D]))
    np.savez(tmp_path / "c.npz", d=D, x=X, fs=250)
    savemat(tmp_path / "d.mat", {"sig": pair.T, "note": "text"})
    savemat(tmp_path / "e.mat", {"run": {"d": D, "x": X, "Fs": 250.0}})
    for name, rate in zip(sorted(tmp_path.iterdir()), (None, 250, 250, None, 250), strict=True):
        recording = read_recording(name)
        assert (*signals(recording), recording.rate) == (X.tolist(), D.tolist(), rate), name


def test_edf(tmp_path):
    ranges = {"physical_range": (-32768, 32767)}
    named = (("ECG I", X, 100), ("Resp", D[:20], 10), ("ECG II", D, 100))
    channels = [edfio.EdfSignal(1.0 * v, rate, label=n, **ranges) for n, v, rate in named]
    edfio.Edf(channels).write(tmp_path / "a.edf")
    recording = read_recording(tmp_path / "a.edf", x=["ecg i"], d=["3"])
    assert (*signals(recording), recording.rate) == (X.tolist(), D.tolist(), 100)
    with pytest.raises(InputError, match="Resp at 10 Hz"):
        read_recording(tmp_path / "a.edf", x=["1"], d=["Resp"])


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".edf"])
@pytest.mark.parametrize("content", [b"junk" * 200, b"\x93NUMPY\x01", b"PK\x03\x04" + bytes(300)])
def test_a_damaged_file_is_named(tmp_path, suffix, content):
    (path := tmp_path / f"bad{suffix}").write_bytes(content)
    with pytest.raises(InputError, match="bad"):
        read_recording(path)


def test_a_pickle_is_not_run(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, []], object))
    with pytest.raises(InputError, match="arrays of numbers"):
        read_recording(tmp_path / "a.npy")


def test_a_sound_file_that_is_cut_short_says_so(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.column_stack([X, D]).astype(np.int16), 8000)
    assert not read_recording(path).notes
    path.write_bytes(path.read_bytes()[:-202])
    assert "promises 200 samples, and it has 149" in read_recording(path).notes[0]


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("time,x,d\n" + rows("{s},{x},{d}"), 250),
        ("x,d,t_ms\n" + rows("{x},{d},{ms}"), 250),
        ("millis,x,d\n" + rows("{ms},{x},{d}"), 250),
        ("Time,x,d\nus,V,V\n" + rows("{ms},{x},{d}"), 250_000),
        (rows("{clock} -> {x},{d}"), 250),
        ("time,x,d\n" + rows("{ms},{x},{d}"), None),  # whole numbers of what?
    ],
)
def test_the_rate_comes_from_a_time_column(tmp_path, text, rate):
    recording = read(tmp_path, text)
    assert (recording.rate, recording.lost) == (rate, None)


def test_an_oscilloscopes_rate_is_too_high_for_sound(tmp_path, unix_platform):
    (path := tmp_path / "scope.csv").write_text("time_ns,x,d\n" + rows("{s},{x},{d}"))
    assert "write a .csv" in cli("run", path, "--out", tmp_path / "e.wav", status=2)
    cli("run", path, "--taps", 2, "--report", tmp_path / "page.html", **NO_PICO)
    assert "<audio " not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("rate", [360, 800, 980])
def test_rounded_times_are_no_lost_rows(tmp_path, rate):
    text = "".join(f"{i / rate:.3f},{X[i % 200]}\n" for i in range(3000))
    recording = read(tmp_path, "time,d\n" + text, needs_x=False)
    assert (recording.rate, recording.lost) == (pytest.approx(rate, rel=1e-3), None)


def test_lost_rows_are_named_and_a_late_stamp_is_not(tmp_path):
    lines = rows("{s},{x},{d}").replace("\n0.2,", "\n0.2025,").splitlines(keepends=True)
    recording = read(tmp_path, "t,x,d\n" + "".join(lines[:100] + lines[103:]))
    assert recording.rate == 250
    assert "3 rows were lost from log.txt, after row 101." in recording.notes[-1]


@pytest.mark.parametrize("places", [[7], [7, 8, 90]])
def test_outliers_set_no_scale_and_stay_in_the_output(tmp_path, places):
    x, d = X.copy(), D.copy()
    x[places] = d[places] = -99999
    recording = read(tmp_path, "x,d\n" + rows("{x},{d}", x, d))
    for channel in (*recording.xs, *recording.ds):
        assert np.abs(np.delete(channel.samples, places)).max() > 16200
    assert all("row 9" in note for note in recording.notes)
    assert np.array_equal(recording.ds[0].cleaned(recording.ds[0].samples), d)


def test_a_pulse_that_both_signals_have_is_no_outlier(tmp_path):
    pulse = 50000 * (np.arange(200) == 40)
    recording = read(tmp_path, "x,d\n" + rows("{x},{d}", X + pulse, D + np.roll(pulse, 3) // 2))
    assert not recording.notes
    assert recording.xs[0].samples.max() <= 16383


@pytest.mark.parametrize("negative", ["({})", "{}-"])
def test_a_spreadsheets_other_minus_signs_are_not_dropped(tmp_path, negative):
    values = np.random.default_rng(0).integers(-999, 999, (300, 2))
    cells = [[negative.format(-v) if v < 0 else str(v) for v in row] for row in values]
    (tmp_path / "in.csv").write_text("x,d\n" + "".join(",".join(row) + "\n" for row in cells))
    with pytest.raises(InputError, match=r"row \d+"):
        read_recording(tmp_path / "in.csv")
