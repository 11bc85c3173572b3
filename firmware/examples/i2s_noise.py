"""Two I2S microphones: the left hears only the noise, and the right a voice in that noise.

For a Pico, where WS must be the pin after SCK. On an ESP32, whose flash has 6 to 11, 16 and 17:
MICROPHONE_PINS, SPEAKER_PINS = (32, 25, 33), (26, 27, 22)
"""

from array import array

from machine import I2S, Pin

from adaptfir import NLMS, Canceller, from_i2s, to_i2s

MICROPHONE_PINS, SPEAKER_PINS = (16, 17, 18), (10, 11, 12)  # SCK, WS and SD
RATE_HZ = 16000
BLOCK = 128

microphones = I2S(
    0,
    sck=Pin(MICROPHONE_PINS[0]),
    ws=Pin(MICROPHONE_PINS[1]),
    sd=Pin(MICROPHONE_PINS[2]),
    mode=I2S.RX,
    bits=32,
    format=I2S.STEREO,
    rate=RATE_HZ,
    ibuf=8192,
)
speaker = I2S(
    1,
    sck=Pin(SPEAKER_PINS[0]),
    ws=Pin(SPEAKER_PINS[1]),
    sd=Pin(SPEAKER_PINS[2]),
    mode=I2S.TX,
    bits=16,
    format=I2S.MONO,
    rate=RATE_HZ,
    ibuf=4096,
)

heard, played = bytearray(8 * BLOCK), bytearray(2 * BLOCK)
noise, voice = array("h", played), array("h", played)
canceller = Canceller(NLMS(32))

while microphones.readinto(heard) == len(heard):
    from_i2s(heard, noise, voice, bits=32, gain_q8=16 * 256)  # 24-bit microphones are quiet
    canceller.process(noise, voice, voice)
    to_i2s(played, voice)
    speaker.write(played)
