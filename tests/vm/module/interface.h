/* What programs ask of the simulated GPU. */
#pragma once

#include <linux/ioctl.h>
#include <linux/types.h>

#define GPU_NAME "simulated-gpu" /* in /dev for requests, and in /proc for the record of jobs */
#define GPU_MAX_DEVICES 2
#define GPU_RING_NAMES                             \
	{                                          \
		"gfx_0.0.0", "comp_1.0.0", "sdma0" \
	}
#define GPU_RINGS 3

/* A slot holds the job that was last put there, for any process to depend on or wait for. */
#define GPU_SLOTS 32
#define GPU_NO_SLOT GPU_SLOTS

#define GPU_JOB_KERNEL 1 /* on the driver's own context, and without amdgpu_cs_ioctl */
#define GPU_JOB_HANG 2	 /* stops its ring until the module is unloaded */
/* The scheduler learns of after_slot only when the job is next. */
#define GPU_JOB_LATE_DEPENDENCY 4

struct gpu_request {
	__u64 duration_ns;
	__u32 device;
	__u32 ring;
	__u32 flags;
	__u32 slot;
	__u32 after_slot;
};

#define GPU_SUBMIT _IOW('F', 0, struct gpu_request)
#define GPU_WAIT _IO('F', 1) /* the argument is a slot */
#define GPU_WAIT_VBLANK _IO('F', 2)
