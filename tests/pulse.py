import numpy as np


def heart_rate_error(pulse, rate, true_bpm):
    """The mean error of the spectrum's peak from 1 to 3.2 Hz, in windows of 8 s, 2 s apart."""
    windows = np.lib.stride_tricks.sliding_window_view(pulse, 8 * rate)[:: 2 * rate][
        : len(true_bpm)
    ]
    spectra = np.abs(np.fft.rfft(windows - windows.mean(axis=1, keepdims=True), 8192))
    hertz = np.fft.rfftfreq(8192, 1 / rate)
    found = 60 * hertz[np.argmax(spectra * ((hertz >= 1) & (hertz <= 3.2)), axis=1)]
    return np.abs(found - true_bpm[: len(found)]).mean()
