/* The benchmark's baselines: CMSIS-DSP's Q15 filters, and a float32 RLS to set beside AMFA.
 * `entry` comes first in the image. It starts a filter when `x` is null, and otherwise runs it. */
#include "dsp/filtering_functions.h"

enum { LMS, LMS_NORM, RLS };
enum { MOST_TAPS = 512, MOST_BLOCK = 256, MOST_RLS_TAPS = 64 };

static int kind, taps;
static arm_lms_instance_q15 lms;
static arm_lms_norm_instance_q15 lms_norm;
static q15_t weights[MOST_TAPS], line[MOST_TAPS + MOST_BLOCK], outputs[MOST_BLOCK];
static float inverse[MOST_RLS_TAPS][MOST_RLS_TAPS], w[MOST_RLS_TAPS], u[MOST_RLS_TAPS], z[MOST_RLS_TAPS];

/* It updates one triangle of the symmetric matrix, and mirrors it. */
static q15_t rls(q15_t x, q15_t d) {
    const float forgetting = 0.99f;
    memmove(u + 1, u, (taps - 1) * sizeof *u);
    u[0] = x / 32768.0f;
    float error = d / 32768.0f, denominator = forgetting;
    for (int i = 0; i < taps; i++) {
        error -= w[i] * u[i];
        z[i] = 0;
        for (int j = 0; j < taps; j++) z[i] += inverse[i][j] * u[j];
        denominator += z[i] * u[i];
    }
    const float scale = 1 / denominator;
    for (int i = 0; i < taps; i++) {
        const float gain = z[i] * scale;
        w[i] += gain * error;
        for (int j = 0; j <= i; j++)
            inverse[j][i] = inverse[i][j] = (inverse[i][j] - gain * z[j]) * (1 / forgetting);
    }
    return (q15_t)(error * 32768.0f);
}

static void start(int new_kind, int new_taps) {
    kind = new_kind;
    taps = new_taps;
    memset(weights, 0, sizeof weights);
    if (kind == LMS) arm_lms_init_q15(&lms, taps, weights, line, 32767 / taps, MOST_BLOCK, 0);
    if (kind == LMS_NORM) arm_lms_norm_init_q15(&lms_norm, taps, weights, line, 8192, MOST_BLOCK, 0);
    for (int i = 0; kind == RLS && i < taps; i++) {
        w[i] = u[i] = 0;
        for (int j = 0; j < taps; j++) inverse[i][j] = i == j ? 100 : 0;
    }
}

#ifdef __XTENSA__  /* where a function's literals stand before it */
__asm__(".pushsection .entry, \"ax\"\n j entry\n.popsection");
#else
__attribute__((section(".entry")))
#endif
void entry(q15_t *x, q15_t *d, q15_t *e, int count) {
    if (!x) start((int)d, count);
    else if (kind == LMS) arm_lms_q15(&lms, x, d, outputs, e, count);
    else if (kind == LMS_NORM) arm_lms_norm_q15(&lms_norm, x, d, outputs, e, count);
#ifndef WITHOUT_RLS  /* which needs a library for floats */
    else for (int k = 0; k < count; k++) e[k] = rls(x[k], d[k]);
#endif
}
