/* What the recorder and the analyzer both know about DRM's displays. */
#pragma once

/* The ioctls that end in a drm_vblank_event_delivered and have no event of their own. */
#define DRM_COMMAND_ATOMIC 0xc03864bc
#define DRM_COMMAND_PAGE_FLIP 0xc01864b0
#define DRM_COMMAND_QUEUE_SEQUENCE 0xc018643c

/* The key of an INFO record: the card that has every display connector, if there is only one. */
#define INFO_DISPLAY_DEVICE "display_device"
