"""MicroPython modules that give the unix port an ADC, a timer and I2S, on a clock of its own.

Pin n reads 1000 n plus the number of earlier readings. Time passes only while the program waits.
"""

TIME = """
now_us = 0
def ticks_us():
    return now_us & 0x3FFFFFFF
def ticks_ms():
    return now_us // 1000
def ticks_diff(later, earlier):
    return ((later - earlier + 0x20000000) & 0x3FFFFFFF) - 0x20000000
"""

MACHINE = """
import struct, time
stall_at = None  # a tick that the timer misses
needs_timer_number = False
timers = []

def wait(microseconds):
    end = time.now_us + microseconds
    for timer in timers:
        while timer.due <= end:
            timer.ticks += 1
            time.now_us, timer.due = timer.due, timer.due + timer.period
            if timer.ticks != stall_at:
                timer.callback(timer)
    time.now_us = end

def idle():
    wait(200)

def Pin(number):
    if number == 99:
        raise ValueError("invalid pin")
    return number

class ADC:
    def __init__(self, pin):
        self.pin, self.count = pin, -1
    def read_u16(self):
        self.count += 1
        return (1000 * self.pin + self.count) & 65535

class Timer:
    PERIODIC = 1
    def __init__(self, number):
        if needs_timer_number and number < 0:
            raise ValueError("invalid Timer number")
    def init(self, mode, freq, callback):
        self.period, self.callback, self.ticks = 1000000 // freq, callback, 0
        self.due = time.now_us + self.period
        timers.append(self)
    def deinit(self):
        timers.remove(self)

class I2S:
    RX, TX, MONO, STEREO = 0, 1, 1, 2
    def __init__(self, number, format, rate, **settings):
        self.channels, self.rate, self.frame = format, rate, 0
    def readinto(self, frames):
        count = len(frames) // (4 * self.channels)
        for at in range(count * self.channels):
            number = (self.frame + at // self.channels) % 30000
            sample = -number if at % self.channels else number
            struct.pack_into("<i", frames, 4 * at, sample << 16)
        wait(count * 1000000 // self.rate)
        self.frame += count
        return len(frames)
    def deinit(self):
        pass
"""


def install(folder, **settings):
    (folder / "time.py").write_text(TIME)
    changed = "".join(f"\n{name} = {value}" for name, value in settings.items())
    (folder / "machine.py").write_text(MACHINE + changed)
