/* A stand-in for NVIDIA's libcuda and libnvidia-ml. It computes on the CPU, and opens the devices as the driver does: a
   few times to start, and once more for each piece of memory that a context maps.
   CUDA numbers the fastest GPU first, which here is the last device. On the device -DBROKEN=N, the arithmetic is wrong. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <glob.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST = 8, NO_DEVICE = 100, INVALID_DEVICE = 101, UNKNOWN = 999 };
static int minors[MOST], devices, current;

static int open_gpu(int minor) {
    char path[32];
    sprintf(path, "/dev/nvidia%d", minor);
    return open(path, O_RDWR);
}

/* An entry is an index, or the start of exactly one UUID. */
static int find_entry(const char *entry, const int *found, int count) {
    int match = -1, matches = 0;
    char uuid[48], *end;
    if (strncmp(entry, "GPU-", 4)) {
        long index = strtol(entry, &end, 10);
        return end == entry || index < 0 || index >= count ? -1 : found[index];
    }
    for (int i = 0; i < count; i++) {
        sprintf(uuid, "GPU-a%d32f937-d72c-4106-c12f-20bd9faed9f6", found[i]);
        if (!strncmp(uuid, entry, strlen(entry))) match = found[i], matches++;
    }
    return matches == 1 ? match : -1;
}

int cuInit(unsigned flags) {
    int found[MOST], count = 0;
    const char *order = getenv("CUDA_DEVICE_ORDER"), *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (open("/dev/nvidiactl", O_RDWR) < 0) return NO_DEVICE;
    for (int i = 0; i < MOST; i++) {
        int minor = order && !strcmp(order, "PCI_BUS_ID") ? i : MOST - 1 - i;
        if (open_gpu(minor) >= 0) found[count++] = minor;
    }
    devices = visible ? 0 : count;
    memcpy(minors, found, sizeof found);
    /* The list ends at its first invalid entry. */
    for (char *entry = visible ? strtok(strdup(visible), ",") : NULL; entry; entry = strtok(NULL, ",")) {
        int minor = find_entry(entry, found, count);
        if (minor < 0) break;
        for (int i = 0; i < devices; i++)
            if (minors[i] == minor) return INVALID_DEVICE;
        minors[devices++] = minor;
    }
    if (!devices) return NO_DEVICE;
    if (open("/dev/nvidia-uvm", O_RDWR) < 0) return UNKNOWN;
    for (int i = 0; i < devices; i++) open_gpu(minors[i]), open_gpu(minors[i]);
    return 0;
}
int cuGetErrorName(int code, const char **name) {
    *name = code == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_UNKNOWN";
    return 0;
}
int cuDeviceGetCount(int *count) { *count = devices; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, "Stand-in GPU", size); return 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { snprintf(id, size, "0000:1%d:00.0", minors[device]); return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) {
    current = minors[device];
    for (int i = 0; i < 6; i++) open("/dev/nvidiactl", O_RDWR), open_gpu(current), open_gpu(current);
    return 0;
}
int cuCtxSetCurrent(void *context) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuModuleLoadData(void **module, const char *text) { *module = strdup(text); return 0; }
int cuModuleGetFunction(void **function, char *module, const char *name) { return strstr(module, name) ? 0 : 500; }
/* A GPU's memory is an empty file of that size, which NVML finds among the descriptors of the process. */
int cuMemAlloc_v2(uint64_t *memory, size_t size) {
    char name[32];
    sprintf(name, "stand-in-gpu%d", current);
    *memory = (uint64_t)calloc(1, size);
    return ftruncate(memfd_create(name, 0), size);
}
int cuMemcpyDtoH_v2(void *host, uint64_t memory, size_t size) { memcpy(host, (void *)memory, size); return 0; }

int cuLaunchKernel(void *function, unsigned blocks, unsigned by, unsigned bz, unsigned threads, unsigned ty,
                   unsigned tz, unsigned shared, void *stream, void **arguments, void **extra) {
    uint32_t *results = *(uint32_t **)arguments[0];
    for (uint32_t i = 0; i < blocks * threads; i++) results[i] = i * i + (i == 7 && current == BROKEN);
    return 0;
}

int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, intptr_t *handle) { *handle = id[6]; return 0; }
int nvmlDeviceGetMinorNumber(intptr_t handle, unsigned *minor) { *minor = handle - '0'; return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = MOST; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, intptr_t *handle) { *handle = '0' + index; return 0; }

struct process { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; };

int nvmlDeviceGetComputeRunningProcesses_v3(intptr_t handle, unsigned *count, struct process *processes) {
    char wanted[32], link[32];
    struct stat file;
    glob_t found;
    size_t length = sprintf(wanted, "/memfd:stand-in-gpu%c", (char)handle);
    *count = 0;
    if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &found)) return 0;
    for (char **path = found.gl_pathv; *path; path++) {
        unsigned pid = atoi(*path + strlen("/proc/"));
        if (readlink(*path, link, length) != length || strncmp(link, wanted, length) || stat(*path, &file)) continue;
        if (!*count || processes[*count - 1].pid != pid) processes[(*count)++] = (struct process){pid};
        processes[*count - 1].used += file.st_size;
    }
    globfree(&found);
    return 0;
}
