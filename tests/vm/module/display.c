/* With refresh_hz, one more timer is a display, whose vblanks go through DRM's own handler. */
#include <drm/drm_crtc.h>
#include <drm/drm_drv.h>
#include <drm/drm_vblank.h>
#include <linux/module.h>

#include "tests/vm/module/gpu.h"

static unsigned int refresh_hz;
module_param(refresh_hz, uint, 0444);
MODULE_PARM_DESC(refresh_hz, "The display's rate, from 20 to 1000; by default there is no display");

static struct {
	struct drm_device *device;
	struct drm_crtc crtc;
	struct hrtimer timer;
	bool is_on;
} display;

static enum hrtimer_restart display_interrupt(struct hrtimer *timer)
{
	drm_crtc_handle_vblank(&display.crtc);
	hrtimer_forward_now(timer, NSEC_PER_SEC / refresh_hz);
	return HRTIMER_RESTART;
}

static int display_enable_vblank(struct drm_crtc *crtc)
{
	return 0;
}

int display_init(struct device *parent)
{
	static const struct drm_driver driver = { .driver_features = DRIVER_MODESET,
						  .name = GPU_NAME };
	static const struct drm_crtc_funcs crtc_ops = { .destroy = drm_crtc_cleanup,
							.enable_vblank = display_enable_vblank };

	if (!refresh_hz)
		return 0;
	if (refresh_hz < 20 || refresh_hz > 1000)
		return -EINVAL;

	struct drm_device *device = drm_dev_alloc(&driver, parent);

	if (IS_ERR(device))
		return PTR_ERR(device);
	display.device = device;

	int error = drmm_mode_config_init(device);

	if (!error)
		error = drm_crtc_init_with_planes(device, &display.crtc, NULL, NULL, &crtc_ops,
						  NULL);
	if (!error)
		error = drm_vblank_init(device, 1) ?: drm_crtc_vblank_get(&display.crtc);
	if (error)
		return error;
	hrtimer_setup(&display.timer, display_interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	hrtimer_start(&display.timer, 0, HRTIMER_MODE_REL);
	display.is_on = true;
	return 0;
}

void display_deinit(void)
{
	if (display.is_on) {
		hrtimer_cancel(&display.timer);
		drm_crtc_vblank_put(&display.crtc);
		drm_crtc_vblank_off(&display.crtc);
	}
	drm_dev_put(display.device);
}

long display_wait(void)
{
	if (!display.is_on)
		return -ENODEV;
	drm_crtc_wait_one_vblank(&display.crtc);
	return 0;
}
