/* The benchmark's echo baseline: SpeexDSP's canceller and suppressor, with 2,048 taps at 16 kHz.
 * `entry` comes first in the image. With a null `x` it starts them, and returns the heap they take. */
#include <stddef.h>
#include <string.h>

#include "speex/speex_echo.h"
#include "speex/speex_preprocess.h"

enum { HOP = 128, TAPS = 2048 };

static char heap[66000] __attribute__((aligned(8)));
static size_t used;
static SpeexEchoState *canceller;
static SpeexPreprocessState *suppressor;

void *take(size_t size) {
    void *block = memset(heap + used, 0, size);
    used += (size + 3) & ~3u;
    return block;
}

__attribute__((section(".entry"))) int entry(short *x, short *d, short *e) {
    if (x) {
        speex_echo_cancellation(canceller, d, x, e);
        return speex_preprocess_run(suppressor, e);
    }
    int rate = 16000, noise_suppression_db = 0;
    used = 0;
    canceller = speex_echo_state_init(HOP, TAPS);
    suppressor = speex_preprocess_state_init(HOP, rate);
    speex_echo_ctl(canceller, SPEEX_ECHO_SET_SAMPLING_RATE, &rate);
    speex_preprocess_ctl(suppressor, SPEEX_PREPROCESS_SET_ECHO_STATE, canceller);
    speex_preprocess_ctl(suppressor, SPEEX_PREPROCESS_SET_NOISE_SUPPRESS, &noise_suppression_db);
    return used;
}
