/*
 * Stands in for libnvidia-ml.so.1, with one GPU at 0000:cb:00.0 and two processes on it. Like a
 * real H200, it gives the reason "idle" at full load. It writes structures by their offsets on a
 * 64-bit machine, so that it shares no declaration with the recorder.
 *
 *   NVML_CALLS     a file to which each call is added, with "main" or "worker" for its thread
 *   NVML_INIT      what initializing returns
 *   NVML_INIT_MS   how long that takes
 *   NVML_REASONS   the reasons for the clock
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	SUCCESS,
	INVALID_ARGUMENT = 2,
	NOT_SUPPORTED,
	NO_PERMISSION,
	INSUFFICIENT_SIZE = 7
};

static char gpu;

static unsigned long setting(const char *name, unsigned long otherwise)
{
	const char *text = getenv(name);

	return text ? strtoul(text, NULL, 0) : otherwise;
}

static int called(const char *name, const void *device)
{
	const char *path = getenv("NVML_CALLS");
	FILE *file = path ? fopen(path, "ae") : NULL;

	if (file) {
		(void)fprintf(file, "%s %s\n", name, gettid() == getpid() ? "main" : "worker");
		(void)fclose(file);
	}
	return device == &gpu ? SUCCESS : INVALID_ARGUMENT;
}

static void put32(char *base, size_t offset, uint32_t value)
{
	memcpy(base + offset, &value, sizeof(value));
}

static void put64(char *base, size_t offset, uint64_t value)
{
	memcpy(base + offset, &value, sizeof(value));
}

int nvmlInit_v2(void)
{
	called(__func__, NULL);
	usleep((useconds_t)setting("NVML_INIT_MS", 0) * 1000);
	return (int)setting("NVML_INIT", SUCCESS);
}

const char *nvmlErrorString(int status)
{
	return status == 9 ? "Driver Not Loaded" : "Unknown Error";
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **ret)
{
	called(__func__, NULL);
	*ret = &gpu;
	return strcasecmp(address, "0000:CB:00.0") == 0 ? SUCCESS : NO_PERMISSION;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned int index, void **ret)
{
	called(__func__, NULL);
	*ret = &gpu;
	return index ? INVALID_ARGUMENT : SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(void *device, char *ret)
{
	memset(ret, 0, 68);
	memcpy(ret, "0000:CB:00.0", sizeof("0000:CB:00.0"));
	put32(ret, 20, 0xcb);
	memcpy(ret + 36, "00000000:CB:00.0", sizeof("00000000:CB:00.0"));
	return called(__func__, device);
}

int nvmlDeviceGetUtilizationRates(void *device, char *ret)
{
	put32(ret, 0, 100);
	put32(ret, 4, 3);
	return called(__func__, device);
}

int nvmlDeviceGetClockInfo(void *device, int type, unsigned int *ret)
{
	*ret = type == 0 ? 1980 : type == 2 ? 3201 : 1;
	return called(__func__, device);
}

int nvmlDeviceGetPowerUsage(void *device, unsigned int *ret)
{
	*ret = 312500;
	return called(__func__, device);
}

int nvmlDeviceGetTemperature(void *device, int sensor, unsigned int *ret)
{
	*ret = 41;
	return sensor ? NOT_SUPPORTED : called(__func__, device);
}

int nvmlDeviceGetMemoryInfo(void *device, char *ret)
{
	put64(ret, 0, 150000000000);
	put64(ret, 8, 141000000000);
	put64(ret, 16, 9000000000);
	return called(__func__, device);
}

/* Drivers from before its renaming have only this name. */
int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, unsigned long long *ret)
{
	*ret = setting("NVML_REASONS", 1);
	return called(__func__, device);
}

static int list(unsigned int *count, char *ret, unsigned int processes)
{
	unsigned int room = *count;

	*count = processes;
	if (room < processes)
		return INSUFFICIENT_SIZE;
	for (size_t i = 0; i < processes; i++) {
		put32(ret, 24 * i, 4000001 + (uint32_t)i);
		put64(ret, 24 * i + 8, i ? UINT64_MAX : 5000000000);
		put64(ret, 24 * i + 16, UINT64_MAX);
	}
	return SUCCESS;
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(void *device, unsigned int *count, char *ret)
{
	return called(__func__, device) ?: list(count, ret, 1);
}

int nvmlDeviceGetComputeRunningProcesses_v2(void *device, unsigned int *count, char *ret)
{
	return called(__func__, device) ?: list(count, ret, 2);
}
