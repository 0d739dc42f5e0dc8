/* Sources in the table `notes` that mean more than a remark. Reports and gates look for these. */
#pragma once

/* One of the analyzer's own limits changed a result, so no gate on the run may pass. */
#define NOTE_LIMIT "limit"
/* A note of that source that begins like this concerns no other metrics, and spares their gates. */
#define LIMIT_OF_SPAN_METRICS "span metrics"
/* GPU events occurred in a form that was not understood, so jobs may be missing. */
#define NOTE_GPU_EVENTS "gpu_events"
/* From the hook or its source in the recorder, such as why no present may have been seen. */
#define NOTE_HOOK "hook"
/* The input holds only samples of frames, so most figures about frames are unknown. */
#define NOTE_FRAME_SAMPLES "frame_samples"
