"""Callbacks, subclasses and wrong arguments never stop a board, in any build."""

import pytest

from adaptfir_host import open_target
from prelude import HELPERS

PRELUDE = (
    HELPERS
    + """
from adaptfir import *

def error_of(function, *arguments, **keywords):
    return raised(function, *arguments, **keywords).split(":")[0]

x = array("h", [2 * v for v in noise(24, 1)])
d = array("h", [v // 2 for v in x])
MAKERS = (
    lambda: NLMS(3, adaptive=True), lambda: SignDataNLMS(2), lambda: SignSign(3), lambda: AMFA(2),
    lambda: Canceller(NLMS(2), delay=2), lambda: HumCanceller(50, 250, settle_ms=20),
    lambda: EchoCanceller(2, delay=2),
)

def feed(f, count=24):
    e = array("h", d[:count])
    f.process(e, e) if isinstance(f, HumCanceller) else f.process(x[:count], e, e)
    return e
"""
)

STAR_AND_SELF = """
assert error_of(SignError.process, None, x, d, d) == "TypeError"  # before any has been made
assert FULL == 1 and isinstance(SignErrorNLMS(2), SignErrorNLMS) and LMS(2).step(0, 5) == 5
assert not isinstance(LMS(2), NLMS)
made = [make() for make in MAKERS[2:]]
for f in made:
    kind = type(f)
    strangers = [None, 50, 1 << 40, "text", x, [1], kind, feed] + [g for g in made if g is not f]
    for stranger in strangers:
        one = kind is HumCanceller
        assert error_of(kind.process, stranger, *(x, d, d)[one:]) == "TypeError", (kind, stranger)
        assert error_of(kind.step, stranger, *(1000, 1000)[one:]) == "TypeError", (kind, stranger)
        assert error_of(kind.reset, stranger) in ("TypeError", "AttributeError")
assert error_of(SignSign.process, LMS(2), x, d, array("h", d)) in ("TypeError", "nothing")
"""

BIG_NUMBERS = """
import adaptfir
for make in MAKERS:
    f = make()
    for big in (2**32 + 5, -(2**32) + 5, 2**64 + 5, 2**31, 2**30, 32768):
        pairs = [(big,)] if isinstance(f, HumCanceller) else [(0, big), (big, 0)]
        assert all(error_of(f.step, *pair) == "ValueError" for pair in pairs), big
assert LMS(2).step(True, (5 << 70) >> 70) == 5  # a small value in a big integer's body
counts, frames = array("H", range(24)), bytearray(48)
assert error_of(adaptfir.from_adc, counts, d, gain_q8=2**32 + 256) == "ValueError"
assert error_of(adaptfir.from_adc, counts, d, zero=2**32) == "ValueError"
assert error_of(adaptfir.from_i2s, frames, d, bits=2**32 + 16) == "ValueError"
assert error_of(adaptfir.to_i2s, frames, d, bits=2**32 + 16) == "ValueError"
"""

SUBCLASSES = """
for base, arguments in ((SignData, (3,)), (AMFA, (2,)), (Canceller, ()), (HumCanceller, (50, 250))):
    class Mine(base):
        def __init__(self, *arguments):
            self._state = "idle"
            super().__init__(*arguments)
            self._x = self._d = self._line = self._kind = self._run = self._rate_hz = 5
            self._state = "ready"
    f, plain = [kind(*arguments or [NLMS(2)]) for kind in (Mine, base)]
    for name in list(f.__dict__) + ["taps", "filter", "harmonics"]:
        assert error_of(setattr, f, name, 9999) in ("nothing", "AttributeError")
    inputs = (7, 9)[base is HumCanceller:]
    mine, theirs = [(feed(g), g.step(*inputs), g.weights) for g in (f, plain)]
    assert mine == theirs
    assert isinstance(f, base)
class Louder(LMS):
    def step(self, x, d):
        return 2 * super().step(x, d)
f = Louder(2)
assert f.step(0, 5) == 10 and error_of(setattr, f, "step", 5) == "AttributeError"
f.step = max
assert f.step(3, 4) == 4
assert {error_of(setattr, f, "taps", 99) for f in (NLMS(2), AMFA(2))} == {"AttributeError"}
"""

# The callback counts the chances that it gets, and strikes at each of them in turn.
CALLBACKS = """
chances, action, errors = -1, None, []

def callback(_):
    global chances
    chances -= 1
    if chances > 0:
        micropython.schedule(callback, 0)
    elif chances == 0:
        errors.append(error_of(action))

for make in MAKERS:
    f = make()
    feed(f)
    methods = {"process": lambda: feed(f, 2), "reset": f.reset, "read": lambda: f.weights}
    if not isinstance(f, HumCanceller):
        methods["set"] = lambda: setattr(f, "weights", [8000] * len(f.weights))
    if FILES:
        f.save("state")
        methods["load"] = lambda: f.load("state")
    for name, other in [(name, "process") for name in methods] + [("process", "reset")]:
        action, turn = methods[other], 0
        while chances <= 0:
            f.reset()
            feed(f, 7)
            turn += 1 + turn // STRIDE
            chances = turn
            micropython.schedule(callback, 0)
            methods[name]()
            missed, chances = chances > 0, -1
            feed(f, 9)
            if missed:
                break
        assert set(errors) <= {"nothing"}, (name, other, f, errors)
    f.reset()
    assert feed(f) == feed(make())
assert len(errors) > 50
"""

SCRIPTS = {"self": STAR_AND_SELF, "big": BIG_NUMBERS, "subclass": SUBCLASSES, "callback": CALLBACKS}


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("build", ["viper", "source", "plain"])
def test_on_the_unix_port(micropython, build, script):
    text = f"FILES, STRIDE = True, 400\n{PRELUDE}{SCRIPTS[script]}print('done')"
    assert micropython(text, build) == "done"


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("build", ["native", "viper", "source", "plain"])
def test_on_a_32_bit_board(qemu_image, monkeypatch, build, script):
    monkeypatch.setenv("ADAPTFIR_TIMEOUT", "100")
    with open_target("qemu", build) as device, device.prompt() as repl:
        repl.evaluate("0", f"FILES, STRIDE = False, 20\n{PRELUDE}")
        assert repl.evaluate("len(x)", SCRIPTS[script]) == 24


def test_star_gives_the_converters_where_micropython_reads_all(micropython):
    assert (
        micropython("from adaptfir import *\nprint(from_adc, to_i2s, from_i2s)").count("func") == 3
    )
