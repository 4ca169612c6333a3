// Clocks a core, offering input and taking output on every clock. See compiled.py.
#include <string.h>
#include "design.h"

struct Job {
    const uint8_t *input;   // the requests' bytes, end to end
    const int64_t *ends;    // the byte offset at which each request ends
    int64_t packets;
    int64_t *started, *finished, *reply_ends;  // these five have room for one entry a clock
    uint8_t *output, *samples;
    int64_t clock, offset, sent;
    int64_t owed;                     // replies still to come
    int64_t begun, received, filled;  // in this call: requests begun, replies ended, and bytes
    int64_t sampled;                  // and samples of the probes
};

constexpr int JUNK = 0x7B;  // in the bytes that are not kept: a large key in any format
constexpr size_t IN_BYTES = s_axis_tdata_BITS / 8, OUT_BYTES = m_axis_tdata_BITS / 8;
#ifdef probes_BITS
extern "C" const int sample_bytes = sizeof(Top::probes);
#endif

extern "C" Top *create() {
    Top *top = new Top;
    top->tick();
    top->aresetn = top->m_axis_tready = 1;
    return top;
}

extern "C" void destroy(Top *top) { delete top; }

extern "C" void run(Top *top, Job *job, int64_t clocks) {
    job->begun = job->received = job->filled = job->sampled = 0;
    for (; clocks-- && job->owed; job->clock++) {
        const bool offer = job->sent < job->packets;
        const size_t left = offer ? job->ends[job->sent] - job->offset : 0;
        const size_t bytes = left < IN_BYTES ? left : IN_BYTES;
        const bool last = offer && left == bytes;
        if (bytes == IN_BYTES) {
            memcpy(&top->s_axis_tdata, job->input + job->offset, IN_BYTES);
        } else if (offer) {
            memset(&top->s_axis_tdata, JUNK, IN_BYTES);
            memcpy(&top->s_axis_tdata, job->input + job->offset, bytes);
        }
#ifdef s_axis_tkeep_BITS
        for (size_t at = 0; at < IN_BYTES; at += 64)
            ((Word *)&top->s_axis_tkeep)[at / 64] = bytes > at ? ~shift_left(~0ull, bytes - at) : 0;
#endif
        top->s_axis_tvalid = offer;
        top->s_axis_tlast = last;
        top->tick();
#ifdef probes_BITS
        if (*(Word *)&top->probes & 1)  // the first probe is the strobe
            memcpy(job->samples + sample_bytes * job->sampled++, &top->probes, sample_bytes);
#endif
        if (offer && top->s_axis_tready) {
            if (job->offset == (job->sent ? job->ends[job->sent - 1] : 0))
                job->started[job->begun++] = job->clock;
            job->offset += bytes;
            job->sent += last;
        }
        if (top->m_axis_tvalid) {
            memcpy(job->output + job->filled, &top->m_axis_tdata, OUT_BYTES);
            job->filled += OUT_BYTES;
            if (top->m_axis_tlast) {
                job->finished[job->received] = job->clock + 1;
                job->reply_ends[job->received++] = job->filled;
                job->owed--;
            }
        }
    }
}
