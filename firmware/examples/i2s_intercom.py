"""One end of an intercom: an I2S microphone, an I2S amplifier, and a UART to the other end.

The canceller needs the echo to come a fixed number of samples after x. So both streams have one
rate and one word length, and so one divider of one clock; each turn writes one block and reads one;
and x is what was really played, silence included.

For a Pico, where WS must be the pin after SCK. On an ESP32, whose flash has 6 to 11, 16 and 17:
MICROPHONE_PINS, SPEAKER_PINS, LINK_PINS = (32, 25, 33), (26, 27, 22), (18, 19)
"""

import time
from array import array

from machine import I2S, UART, Pin

from adaptfir import EchoCanceller, from_i2s, to_i2s

MICROPHONE_PINS, SPEAKER_PINS = (16, 17, 18), (10, 11, 12)  # SCK, WS and SD
LINK_PINS = (4, 5)  # TX and RX
RATE_HZ = 16000
BLOCK = 128  # the canceller's hop, so that every turn takes the same time
QUEUED = 3 * BLOCK  # samples that wait for the loudspeaker, so that it never runs dry


def stream(number: int, pins: "tuple[int, int, int]", mode: int) -> I2S:
    sck, ws, sd = map(Pin, pins)
    return I2S(
        number, sck=sck, ws=ws, sd=sd, mode=mode, bits=32, format=I2S.MONO, rate=RATE_HZ, ibuf=8192
    )


canceller = EchoCanceller(2048, delay=QUEUED)
frames, packet, silence = bytearray(4 * BLOCK), bytearray(2 * BLOCK), bytes(2 * BLOCK)
far, near = array("h", packet), array("h", packet)

tx, rx = map(Pin, LINK_PINS)
link = UART(1, 921600, tx=tx, rx=rx, rxbuf=8 * len(packet), txbuf=2 * len(packet))
while link.read():  # waits for a gap, so that it starts with a whole packet
    time.sleep(0.001)

# The microphone starts first, so the echo comes a little more than QUEUED samples late, never less.
microphone = stream(0, MICROPHONE_PINS, I2S.RX)
speaker = stream(1, SPEAKER_PINS, I2S.TX)
speaker.write(bytes(4 * QUEUED))

while True:
    if link.any() >= 4 * len(packet):  # the other end's clock is faster
        link.readinto(packet)
    has_packet = link.any() >= len(packet) and link.readinto(packet)
    from_i2s(packet if has_packet else silence, far)
    to_i2s(frames, far, bits=32)
    speaker.write(frames)

    if microphone.readinto(frames) != len(frames):
        break
    from_i2s(frames, near, bits=32, gain_q8=16 * 256)  # 24-bit microphones are quiet
    canceller.process(far, near, near)
    link.write(near)
