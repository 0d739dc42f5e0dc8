/*
 * Drives the first display of /dev/dri/card0. In turn it flips, waits for a vblank in each of DRM's
 * two ways, and flips while it waits. It prints what the kernel told it about each flip, as CSV.
 */
#include <err.h>
#include <fcntl.h>
#include <libdrm/drm.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ROUNDS 10

static void call(int card, unsigned long command, void *argument)
{
	if (ioctl(card, command, argument) < 0)
		err(1, "ioctl %#lx", command);
}

static uint32_t add_framebuffer(int card, const struct drm_mode_modeinfo *mode)
{
	struct drm_mode_create_dumb dumb = { mode->vdisplay, mode->hdisplay, .bpp = 32 };

	call(card, DRM_IOCTL_MODE_CREATE_DUMB, &dumb);

	struct drm_mode_fb_cmd fb = { .width = dumb.width,
				      .height = dumb.height,
				      .pitch = dumb.pitch,
				      .bpp = 32,
				      .depth = 24,
				      .handle = dumb.handle };

	call(card, DRM_IOCTL_MODE_ADDFB, &fb);
	return fb.fb_id;
}

/* Returns a request for a flip to the image that is shown. */
static struct drm_mode_crtc_page_flip set_mode(int card)
{
	uint32_t crtc = 0, connector = 0;
	struct drm_mode_card_res ids = { .crtc_id_ptr = (uintptr_t)&crtc,
					 .count_crtcs = 1,
					 .connector_id_ptr = (uintptr_t)&connector,
					 .count_connectors = 1 };
	const struct drm_mode_modeinfo vga = { 25175, 640, 656, 752, 800,	    0,
					       480,   490, 492, 525, .vrefresh = 60 };

	call(card, DRM_IOCTL_MODE_GETRESOURCES, &ids);

	struct drm_mode_crtc set = { .set_connectors_ptr = (uintptr_t)&connector,
				     .count_connectors = 1,
				     .crtc_id = crtc,
				     .fb_id = add_framebuffer(card, &vga),
				     .mode_valid = 1,
				     .mode = vga };

	call(card, DRM_IOCTL_MODE_SETCRTC, &set);
	return (struct drm_mode_crtc_page_flip){ crtc, set.fb_id,
						 .flags = DRM_MODE_PAGE_FLIP_EVENT };
}

/* Both kinds of event have the same size. */
static void read_event(int card)
{
	struct drm_event_vblank event;

	if (read(card, &event, sizeof(event)) != sizeof(event))
		err(1, "read");
	if (event.base.type == DRM_EVENT_FLIP_COMPLETE)
		printf("%u,%llu,%d\n", event.sequence,
		       event.tv_sec * 1000000000ULL + event.tv_usec * 1000ULL, getpid());
}

static void queue_wait(int card)
{
	union drm_wait_vblank wait = { .request = { _DRM_VBLANK_RELATIVE | _DRM_VBLANK_EVENT, 1 } };

	call(card, DRM_IOCTL_WAIT_VBLANK, &wait);
}

static void queue_sequence(int card, uint32_t crtc)
{
	struct drm_crtc_queue_sequence wait = { crtc, DRM_CRTC_SEQUENCE_RELATIVE, .sequence = 1 };

	call(card, DRM_IOCTL_CRTC_QUEUE_SEQUENCE, &wait);
}

int main(void)
{
	int card = open("/dev/dri/card0", O_RDWR | O_CLOEXEC);

	if (card < 0)
		err(1, "/dev/dri/card0");

	struct drm_mode_crtc_page_flip flip = set_mode(card);

	puts("seq,ts_ns,pid");
	for (int i = 0; i < ROUNDS; i++) {
		call(card, DRM_IOCTL_MODE_PAGE_FLIP, &flip);
		read_event(card);
		queue_wait(card);
		read_event(card);
		queue_sequence(card, flip.crtc_id);
		read_event(card);
		queue_sequence(card, flip.crtc_id);
		call(card, DRM_IOCTL_MODE_PAGE_FLIP, &flip);
		read_event(card);
		read_event(card);
	}
	return 0;
}
